// A program's source, its builds and their logs.

import { useLayoutEffect, useRef } from "preact/hooks";
import { useAnswer } from "../api";
import { jump } from "../selection";
import { objectInView, type Session } from "../session";
import type { ProgramSource } from "../types";
import { Awaiting, CallLink, Choice, Empty } from "../widgets";

const MAX_LISTED = 500;

function Listing({ text, kernel, log }: { text: string; kernel: string | null; log: string }) {
  const lines = text.split("\n");
  const blamed = new Set(
    [...log.matchAll(/:(\d+):\d+:/g)].slice(0, 200).map((match) => Number(match[1])),
  );
  const defines = (line: string) => /\bvoid\s+(\w+)\s*\(/.exec(line)?.[1] === kernel;
  const definition = lines.findIndex(defines) + 1;
  const focus = definition || [...blamed][0];
  const focused = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (text && focus) focused.current?.scrollIntoView({ block: "center" });
  }, [text, focus]);
  const band = (line: number, tone: string) =>
    line >= 1 &&
    line <= lines.length && (
      <div
        key={line}
        ref={line === focus ? focused : null}
        class={`band ${tone}`}
        style={{ top: `${(line - 1) * 1.5}em` }}
      />
    );
  return (
    <div class="listing">
      <div>
        {band(definition, "note")}
        {[...blamed].map((line) => band(line, "error"))}
        <pre class="numbers" aria-hidden="true">
          {lines.map((_, index) => index + 1).join("\n")}
        </pre>
        <pre>{text}</pre>
      </div>
    </div>
  );
}

export function SourcePanel(session: Session) {
  const programs = session.status.kinds.find(([kind]) => kind === "program")?.[1] ?? 0;
  const object = objectInView(session, ["kernel", "program"]) ?? (programs ? "program#1" : null);
  const answer = useAnswer<ProgramSource>("source", object ? { object } : null, session.settled);
  if (!object) return <Empty>The trace has no programs.</Empty>;
  const source = answer.data;
  const names = Array.from(
    { length: Math.min(programs, MAX_LISTED) },
    (_, n) => `program#${n + 1}`,
  );
  const log =
    source?.logs
      .filter(({ text }) => text.trim())
      .map(({ device, text }) => `${device}:\n${text.trim()}`)
      .join("\n\n") ?? "";
  return (
    <div class="source">
      <div class="toolbar">
        <Choice
          label="Program"
          value={source?.id ?? object}
          options={names.map((name) => [name, name])}
          onChange={(object) => jump({ object })}
        />
        <span class="dim">{source?.kernel && `kernel ${source.kernel}`}</span>
      </div>
      {!source && <Awaiting answer={answer} />}
      {source?.text === null && (
        <Empty>The trace has no source of it: it comes from {source.function}.</Empty>
      )}
      {source && source.text !== null && (
        <Listing text={source.text} kernel={source.kernel} log={log} />
      )}
      {source && (
        <section class="log" aria-label="Build log">
          <h3>Builds</h3>
          {source.builds.map((build) => (
            <p key={build.seq} class={build.failed ? "mono wrong" : "mono"}>
              <CallLink seq={build.seq} /> {build.text}
            </p>
          ))}
          {log ? (
            <pre>{log}</pre>
          ) : (
            <p class="dim">
              {source.builds.length ? "The build log is empty." : "It was not built."}
            </p>
          )}
        </section>
      )}
    </div>
  );
}
