// Play, pause, step and scrub.

import { useEffect, useState } from "preact/hooks";
import { ask, encode } from "../api";
import { clamp } from "../format";
import { focusField, useKeys } from "../keys";
import { numberOf, positionOf } from "../numbers";
import { filterOf, jump, select, selected } from "../selection";
import type { Session } from "../session";
import type { Page } from "../types";
import { Choice, NumberField } from "../widgets";

const SPEEDS = [2, 10, 50].map((speed) => [String(speed), `${speed}/s`] as const);
/** A held key must not leave steps to be made long after it. */
const MAX_QUEUED_STEPS = 4;

/** Moves over calls that pass the filters, back if `calls` is negative. Gives whether it could. */
async function move(calls: number, origin?: number): Promise<boolean> {
  const place = () => encode({ ...filterOf(selected()), call: selected().call });
  const [start, back] = [place(), calls < 0];
  let from: number | null = origin ?? Math.max(selected().call + Math.sign(calls), 0);
  while (from !== null) {
    const page: Page = await ask("calls", {
      ...filterOf(selected()),
      from,
      back,
      count: Math.abs(calls),
    });
    if (place() !== start) return true;
    const row = page.rows.at(back ? 0 : -1);
    if (row) {
      select({ call: row.seq });
      return true;
    }
    from = page.next;
  }
  return false;
}

let steps = Promise.resolve(true);
let queued = 0;

function step(calls: number, origin?: number): Promise<boolean> {
  if (queued >= MAX_QUEUED_STEPS) return steps;
  queued++;
  steps = steps
    .then(() => move(calls, origin))
    // The list shows why a search fails.
    .catch(() => false)
    .finally(() => queued--);
  return steps;
}

export function Transport({ status, selection, marks }: Session) {
  const [isPlaying, setPlaying] = useState(false);
  const [speed, setSpeed] = useState("10");
  useEffect(() => {
    if (!isPlaying) return;
    const advance = () => queued === 0 && step(1).then((moved) => moved || setPlaying(false));
    const timer = setInterval(advance, 1000 / Number(speed));
    return () => clearInterval(timer);
  }, [isPlaying, speed]);

  const [first, last] = status.range ?? [0, 0];
  const toMark = (direction: number) => {
    const ahead = [...marks.keys()].filter((call) => (call - selected().call) * direction > 0);
    const [call] = ahead.sort((a, b) => (a - b) * direction);
    if (call) jump({ call });
  };
  const keys = {
    Home: () => step(1, first),
    ArrowUp: () => step(-1),
    " ": () => setPlaying(!isPlaying),
    ArrowDown: () => step(1),
    End: () => step(-1, last),
  };
  useKeys({
    ...keys,
    j: keys.ArrowDown,
    k: keys.ArrowUp,
    PageDown: () => step(20),
    PageUp: () => step(-20),
    n: () => toMark(1),
    p: () => toMark(-1),
    g: () => focusField("Call number"),
  });
  const buttons = [
    ["First call", "M2 2h2v10H2zM12 2v10L4 7z", keys.Home],
    ["Step back", "M10 2h2v10h-2zM8.5 2v10L2 7z", keys.ArrowUp],
    [
      isPlaying ? "Pause" : "Play",
      isPlaying ? "M3 2h3v10H3zM8 2h3v10H8z" : "M3 1v12l10-6z",
      keys[" "],
    ],
    ["Step forward", "M2 2h2v10H2zM5.5 2v10L12 7z", keys.ArrowDown],
    ["Last call", "M10 2h2v10h-2zM2 2v10l8-5z", keys.End],
  ] as const;
  return (
    <div class="transport">
      {buttons.map(([label, shape, action]) => (
        <button
          key={label === "Pause" ? "Play" : label}
          type="button"
          title={label}
          aria-label={label}
          onClick={action}
        >
          <svg width="14" height="14" aria-hidden="true">
            <path d={shape} />
          </svg>
        </button>
      ))}
      <Choice label="Calls a second" value={speed} options={SPEEDS} onChange={setSpeed} />
      <input
        type="range"
        aria-label="Scrub"
        min={first}
        max={last}
        value={selection.call}
        onInput={(event) => select({ call: event.currentTarget.valueAsNumber })}
      />
      #
      <NumberField
        label="Call number"
        step={1}
        value={numberOf(selection.call)}
        onChange={(call) => jump({ call: clamp(positionOf(Math.round(call)), first, last) })}
      />
    </div>
  );
}
