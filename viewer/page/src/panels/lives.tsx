// An object's life, together with the lives before and after it at the same address.

import { useAnswer } from "../api";
import { CallRow } from "../calls/row";
import { plural } from "../format";
import { numberOf } from "../numbers";
import { NO_FILTER } from "../selection";
import { kindOf, type Session } from "../session";
import type { Lives as Answer, Life, Name, Row } from "../types";
import { Awaiting, CallLink, Link, Linked } from "../widgets";

/** One bar for each life, over the numbers of calls, with a tick for each use. */
function Bars({
  lives,
  refused,
  session,
}: {
  lives: Life[];
  refused: Row | null;
  session: Session;
}) {
  const last = session.status.range?.[1] ?? 0;
  const bars = lives.map((life) => ({
    name: life.id,
    uses: life.uses,
    from: life.uses[0]?.seq ?? 0,
    to: life.released ?? last,
  }));
  if (refused) bars.push({ name: "refused", uses: [refused], from: refused.seq, to: refused.seq });
  const all = bars.flatMap((bar) => [bar.to, ...bar.uses.map((use) => use.seq)]);
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const share = (calls: number) => `${(100 * calls) / Math.max(most - least, 1)}%`;
  const tone = (row: Row) =>
    row.seq === session.selection.call ? "current" : row.failed || row.end === null ? "error" : "";
  return (
    <div class="bars">
      {bars.map(({ name, uses, from, to }) => [
        <span key={name}>
          <Linked text={name} />
        </span>,
        <div key={`${name} bar`} class="track">
          <div class="life" style={{ left: share(from - least), width: share(to - from) }} />
          {uses.map((use) => (
            <i
              key={use.seq}
              class={tone(use)}
              title={`#${numberOf(use.seq)} ${use.function}`}
              style={{ left: share(use.seq - least) }}
            />
          ))}
        </div>,
      ])}
      <span />
      <div class="scale dim">
        <span>#{numberOf(least)}</span>
        <span>#{numberOf(most)}</span>
      </div>
    </div>
  );
}

function Uses({ rows, gap, session }: { rows: Row[]; gap?: number | null; session: Session }) {
  const digits = String(session.status.range?.[1]).length;
  return (
    <div class="uses">
      {rows.map((row) => [
        <CallRow
          key={row.seq}
          row={row}
          isSelected={row.seq === session.selection.call}
          mark={session.marks.get(row.seq)}
          digits={digits}
        >
          {row.references === null ? undefined : `${row.references} ref`}
        </CallRow>,
        row.seq === gap && (
          <div key="gap" class="row dim">
            ⋮ the call list has the rest
          </div>
        ),
      ])}
    </div>
  );
}

function Story({ life, heading, session }: { life: Life; heading: string; session: Session }) {
  const threads = [...new Set(life.uses.map((use) => `t${use.thread}`))];
  const panel = ({ mem: "data", svm: "data", program: "source", kernel: "source" } as const)[
    kindOf(life.id) as "mem"
  ];
  return (
    <section aria-label={life.id}>
      <h3>
        {heading} <Linked text={life.id} /> <span class="dim">{life.summary}</span>
      </h3>
      <p>
        {life.created === null ? (
          "Not made in this trace"
        ) : (
          <>
            Made by <CallLink seq={life.created} />
          </>
        )}
        {life.parent && <Linked text={` from ${life.parent}`} />} at <code>{life.address}</code>
        {life.surface && `, wrapping ${life.surface}`}
        {life.released !== null && (
          <>
            ; released by <CallLink seq={life.released} />
          </>
        )}
        {life.released === null &&
          life.created !== null &&
          `; ${plural(life.references, "reference")} left`}
        . Used on {threads.join(", ")}.{" "}
        <Link to={{ ...NO_FILTER, uses: life.id }}>Filter the calls</Link>
        {panel && (
          <>
            {" "}
            · <Link to={{ object: life.id, panel }}>See its {panel}</Link>
          </>
        )}
      </p>
      <Uses rows={life.uses} gap={life.gap_after} session={session} />
    </section>
  );
}

export function Lives({ object, session }: { object: Name; session: Session }) {
  const answer = useAnswer<Answer>("lives", { object }, session.settled);
  if (!answer.data) return <Awaiting answer={answer} />;
  const { previous, this: life, next, refused } = answer.data;
  const lives = [previous, life, next].filter((life) => life !== null);
  return (
    <div class="page">
      {(lives.length > 1 || refused) && <h3>Lives at one address</h3>}
      <Bars lives={lives} refused={refused} session={session} />
      <Story life={life} heading="" session={session} />
      {refused && (
        <section aria-label="Refused">
          <h3>Then, at the same address, a call that made nothing</h3>
          <Uses rows={[refused]} session={session} />
        </section>
      )}
      {previous && <Story life={previous} heading="Before it:" session={session} />}
      {next && <Story life={next} heading="After it:" session={session} />}
    </div>
  );
}
