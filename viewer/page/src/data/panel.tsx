// Two versions of a memory object, side by side.

import { useState } from "preact/hooks";
import { useAnswer } from "../api";
import { jump } from "../selection";
import { objectInView, type Session } from "../session";
import type { Captures } from "../types";
import { Awaiting, Choice, Empty } from "../widgets";
import { Buffers } from "./buffers";
import { Images } from "./images";
import { ReplayBar, replayed } from "./replay";
import { defaultPair, sourceOf } from "./sources";

export function DataPanel(session: Session) {
  const { status, selection, settled } = session;
  const wanted = objectInView(session, ["mem", "svm"]);
  const answer = useAnswer<Captures>("captures", { seq: selection.call, object: wanted }, settled);
  /** The user's choice holds until another call or object is selected. */
  const [choice, setChoice] = useState({ at: "", a: "", b: "" });
  const [isRaw, setRaw] = useState(false);
  if (!answer.data) return <Awaiting answer={answer} />;
  const { objects, object, pieces } = answer.data;
  if (!status.capture && objects.length === 0) {
    return (
      <Empty>
        This trace holds no pixels or bytes. To see them, and to replay, record with
        <code class="command">cltap run --capture -- {status.report?.command ?? "PROGRAM"}</code>
      </Empty>
    );
  }

  const captured = object ? pieces.map((piece) => sourceOf(object, piece)) : [];
  const sources = [...captured, ...replayed.filter((source) => source.object === object)];
  const at = `${selection.call} ${object}`;
  const byId = (id: string) => sources.find((source) => source.id === id);
  const [a, b] =
    choice.at === at
      ? [byId(choice.a), byId(choice.b)]
      : defaultPair(captured.length ? captured : sources, selection.call);
  const choose = (change: { a?: string; b?: string }) =>
    setChoice({ at, a: a?.id ?? "", b: b?.id ?? "", ...change });
  const options = sources.map((source) => [source.id, source.label] as const);
  const showResult = (id: string) => {
    const other = (b && b.seq <= selection.call ? b : a)?.id;
    choose(other ? { a: other, b: id } : { a: id });
  };
  const isImage = a?.image && (!b || b.image);
  return (
    <div class="data">
      <div class="toolbar">
        <Choice
          label="Object"
          value={object ?? ""}
          options={objects.map((name) => [name, name])}
          onChange={(object) => jump({ object })}
        />
        {a && (
          <>
            A{" "}
            <Choice
              label="Version A"
              value={a.id}
              options={options}
              onChange={(a) => choose({ a })}
            />
            B{" "}
            <Choice
              label="Version B"
              value={b?.id ?? ""}
              options={[["", "none"], ...options]}
              onChange={(b) => choose({ b })}
            />
          </>
        )}
        {isImage && (
          <button type="button" aria-pressed={isRaw} onClick={() => setRaw(!isRaw)}>
            Bytes
          </button>
        )}
        {status.capture && (
          <ReplayBar object={object} call={selection.call} onResult={showResult} />
        )}
      </div>
      {status.overflowed && (
        <div class="banner">The trace has more captured data than the viewer lists.</div>
      )}
      {!a && (
        <Empty>
          {object
            ? `The capture has no bytes of ${object}. A replay can show them.`
            : "The capture has no memory objects' bytes."}
        </Empty>
      )}
      {a?.image && isImage && !isRaw ? (
        <Images key={a.image.description} a={a} b={b} image={a.image} />
      ) : (
        a && <Buffers key={object} a={a} b={b} />
      )}
    </div>
  );
}
