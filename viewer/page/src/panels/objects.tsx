// A list of objects beside the life of one.

import { useState } from "preact/hooks";
import { useAnswer } from "../api";
import { count } from "../format";
import { kindOf, objectInView, type Session } from "../session";
import type { Entry } from "../types";
import { Awaiting, Choice, Empty, Link } from "../widgets";
import { Lives } from "./lives";

/** As many as the server lists at a time. */
const PAGE = 100;
/** Which of a call's objects says most about it. */
const BY_INTEREST = [
  "mem",
  "svm",
  "kernel",
  "event",
  "program",
  "command_buffer",
  "semaphore",
  "sampler",
  "queue",
  "context",
  "device",
  "platform",
  "mutable_command",
  "accelerator",
];

export function ObjectsPanel(session: Session) {
  const { kinds } = session.status;
  const fallback = kinds.find(([kind]) => kind === "mem") ?? kinds[0];
  const object = objectInView(session, BY_INTEREST) ?? (fallback && `${fallback[0]}#1`);
  const [browsed, setBrowsed] = useState<{ from?: string; kind: string; page: number }>();
  const own = {
    kind: kindOf(object ?? ""),
    page: Math.floor((Number(object?.split("#")[1]) - 1) / PAGE),
  };
  const { kind, page } = browsed && browsed.from === object ? browsed : own;
  const list = useAnswer<Entry[]>(
    "objects",
    object ? { object: `${kind}#${page * PAGE + 1}` } : null,
    session.settled,
  );
  if (!object) return <Empty>The trace has no objects.</Empty>;
  const total = kinds.find((entry) => entry[0] === kind)?.[1] ?? 0;
  const browse = (kind: string, page: number) => setBrowsed({ from: object, kind, page });
  return (
    <div class="objects">
      <nav aria-label="Objects">
        <div class="toolbar">
          <Choice
            label="Kind"
            value={kind}
            options={kinds.map(([kind, total]) => [kind, `${kind} (${count(total)})`])}
            onChange={(kind) => browse(kind, 0)}
          />
          <button
            type="button"
            aria-label="Earlier objects"
            disabled={page === 0}
            onClick={() => browse(kind, page - 1)}
          >
            ‹
          </button>
          <button
            type="button"
            aria-label="Later objects"
            disabled={(page + 1) * PAGE >= total}
            onClick={() => browse(kind, page + 1)}
          >
            ›
          </button>
        </div>
        <div class="entries">
          {list.data?.map(({ id, summary }) => (
            <Link key={id} class={id === object ? "current" : ""} to={{ object: id }}>
              {id} <span class="dim">{summary}</span>
            </Link>
          )) ?? <Awaiting answer={list} />}
        </div>
      </nav>
      <Lives object={object} session={session} />
    </div>
  );
}
