// The program's state as the selected call returns.

import { useAnswer } from "../api";
import { count } from "../format";
import { numberOf } from "../numbers";
import { kindOf, type Session } from "../session";
import type { State } from "../types";
import { Awaiting, CallLink, Empty, Link, Linked } from "../widgets";

function Pending({ pending, pending_count }: State) {
  return (
    <section aria-label="Pending commands">
      <h3>Pending commands ({count(pending_count)})</h3>
      {pending.length === 0 && <p class="dim">The host knows that all are over.</p>}
      <table class="grid">
        {pending.map((command) => (
          <tr key={command.seq}>
            <td>
              <CallLink seq={command.seq} />
            </td>
            <td>
              {command.kernel ?? command.function.replace(/^cl(Enqueue)?/, "")}{" "}
              <span class="dim">{command.status}</span>
            </td>
            <td>
              <Linked text={command.queue ?? ""} />
            </td>
            <td>
              {command.after.length > 0 && <span class="dim">after</span>}
              {command.after.map((seq) => [" ", <CallLink key={seq} seq={seq} />])}
            </td>
          </tr>
        ))}
      </table>
      {pending_count > pending.length && <p class="dim">These are the oldest.</p>}
    </section>
  );
}

function Arguments({ kernel }: State) {
  return (
    <section aria-label="Kernel arguments">
      <h3>
        Arguments{" "}
        {kernel && (
          <>
            of <Linked text={kernel.id} /> {kernel.name}
          </>
        )}
      </h3>
      {!kernel && <p class="dim">No kernel is in use.</p>}
      {kernel?.arguments.length === 0 && <p class="dim">None is set.</p>}
      <table class="grid">
        {[...(kernel?.arguments.entries() ?? [])].map(([index, argument]) => (
          <tr key={index}>
            <td class="dim">{index}</td>
            <td class="mono">
              <Linked text={argument?.value ?? "not set"} />{" "}
              {argument?.dead && <b class="badge error">released</b>}
            </td>
            <td>
              {argument && (
                <>
                  <span class="dim">set by</span> <CallLink seq={argument.set_by} />
                </>
              )}
            </td>
          </tr>
        ))}
      </table>
    </section>
  );
}

function Held({ mapped, acquired }: State) {
  const all = [
    ...mapped.map((use) => [...use, "mapped"] as const),
    ...acquired.map((use) => [...use, "acquired"] as const),
  ];
  return (
    <section aria-label="Mapped and acquired">
      <h3>Mapped and acquired</h3>
      {all.length === 0 && <p class="dim">Nothing is.</p>}
      {all.map(([name, seq, how]) => (
        <p key={`${name} ${seq}`}>
          <Linked text={name} /> is {how} since <CallLink seq={seq} />
        </p>
      ))}
    </section>
  );
}

function Live({ counts, objects }: State) {
  return (
    <section aria-label="Live objects">
      <h3>Live objects</h3>
      <p class="dim">
        {counts.map(([kind, number]) => `${count(number)} ${kind}`).join(" · ") || "None."}
      </p>
      <table class="grid">
        {objects.map(({ id, summary, references, created }) => (
          <tr key={id}>
            <td>
              <Linked text={id} />
            </td>
            <td>
              {summary}{" "}
              {["mem", "svm"].includes(kindOf(id)) && (
                <Link to={{ object: id, panel: "data" }}>data</Link>
              )}
            </td>
            <td class="dim">{created !== null && (references ? `${references} ref` : "held")}</td>
          </tr>
        ))}
      </table>
    </section>
  );
}

export function StatePanel({ selection, settled }: Session) {
  const answer = useAnswer<State>(
    "state",
    selection.call ? { seq: selection.call } : null,
    settled,
  );
  if (!selection.call) return <Empty>No call is selected.</Empty>;
  if (!answer.data) return <Awaiting answer={answer} />;
  return (
    <div class="page">
      <p class="dim">
        As call #{numberOf(Number(answer.params?.seq))} returns, or as the trace ends if it never
        does.
      </p>
      <div class="columns">
        <div>
          <Arguments {...answer.data} />
          <Held {...answer.data} />
          <Pending {...answer.data} />
        </div>
        <Live {...answer.data} />
      </div>
    </div>
  );
}
