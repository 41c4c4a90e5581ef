// The selected call: its arguments, where it was made, and what the library saw during it.

import { duration, moment, plural } from "../format";
import { numberOf } from "../numbers";
import type { Session } from "../session";
import type { Details } from "../types";
import { Awaiting, CallLink, Empty, Linked } from "../widgets";

function outcome({ error, text, end }: Details): string {
  if (end === null) return "has not returned";
  return error ?? /\) = ([^"]*)$/.exec(text)?.[1] ?? "";
}

function Body({ call }: { call: Details }) {
  const facts = [
    `thread ${call.thread}`,
    `at ${moment(call.start, 1000)}`,
    call.end !== null && `took ${duration(call.end - call.start)}`,
    call.repeat > 1 && `${plural(call.repeat, "identical call")}`,
    call.by_cltap && "made by a workaround",
  ];
  return (
    <>
      <h3>
        #{numberOf(call.seq)} {call.function}{" "}
        <span class={call.failed || call.end === null ? "wrong" : "dim"}>
          <Linked text={outcome(call)} />
        </span>
      </h3>
      <p class="dim">
        {facts.filter(Boolean).join(" · ")}
        {call.place && <span title={call.source?.join(":")}> · {call.place}</span>}
      </p>
      <table class="mono">
        {call.arguments.map(([name, value, isOutput]) => (
          <tr key={name}>
            <th>{isOutput ? `${name} (out)` : name}</th>
            <td>
              <Linked text={value} />
            </td>
          </tr>
        ))}
        {call.waits.length > 0 && (
          <tr>
            <th>waits for</th>
            <td>{call.waits.map((seq) => [<CallLink key={seq} seq={seq} />, " "])}</td>
          </tr>
        )}
        {call.stack.length > 0 && (
          <tr>
            <th>stack</th>
            <td>{call.stack.join("\n")}</td>
          </tr>
        )}
      </table>
      {call.notes.length > 0 && (
        <pre class="notes">
          <Linked text={call.notes.join("\n")} />
        </pre>
      )}
    </>
  );
}

export function CallDetails({ details, selection }: Session) {
  const absent = selection.call ? (
    <Awaiting answer={details} />
  ) : (
    <Empty>No call is selected.</Empty>
  );
  return <div class="details">{details.data ? <Body call={details.data} /> : absent}</div>;
}
