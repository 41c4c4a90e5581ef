// Undoes a copy that used the wrong row pitch or slice pitch.

import { count } from "../format";
import type { ImageLayout, Pitches } from "../types";
import { Choice, NumberField } from "../widgets";

const WAYS = [
  ["read", "read"],
  ["written", "written"],
] as [string, string][];

function Pitch(props: {
  parts: string;
  tight: number;
  unit: number;
  value: number;
  onChange: (pitch: number) => void;
}) {
  const { parts, tight, unit, value } = props;
  const set = (pitch: number) => props.onChange(Math.max(Math.round(pitch), 1));
  return (
    <div>
      {parts}s <NumberField label={`${parts} pitch`} step={unit} value={value} onChange={set} />
      <input
        type="range"
        aria-label={`${parts} pitch slider`}
        min={Math.ceil(tight / unit / 2) * unit}
        max={Math.max(tight * 2, value)}
        step={unit}
        value={value}
        onInput={(event) => set(event.currentTarget.valueAsNumber)}
      />
    </div>
  );
}

export function PitchControl(props: {
  image: ImageLayout;
  fitted?: Pitches | null;
  pitches: Pitches | null;
  onChange: (pitches: Pitches | null) => void;
}) {
  const { image, fitted, pitches, onChange } = props;
  const [unit, [width, height, depth]] = [image.pixel_bytes, image.size];
  const [tightRow, tightSlice] = [width * unit, width * unit * height];
  const now = pitches ?? {
    way: "read",
    given_row: tightRow,
    given_slice: tightSlice,
    used_row: tightRow,
    used_slice: tightSlice,
  };
  const { used_row: row, used_slice: slice } = now;
  const set = (change: Partial<Pitches>) => onChange({ ...now, ...change });
  return (
    <fieldset class="pitch">
      <legend>Pitch in bytes</legend>
      <Pitch
        parts="Row"
        tight={tightRow}
        unit={unit}
        value={row}
        // Slices with no gap between them stay so.
        onChange={(pitch) =>
          set({ used_row: pitch, used_slice: slice === row * height ? pitch * height : slice })
        }
      />
      {depth > 1 && (
        <Pitch
          parts="Slice"
          tight={tightSlice}
          unit={unit}
          value={slice}
          onChange={(pitch) => set({ used_slice: pitch })}
        />
      )}
      <div>
        as
        <Choice
          label="What went wrong"
          value={now.way}
          options={WAYS}
          onChange={(way) => set({ way: way as Pitches["way"] })}
        />
        {fitted && (
          <button
            type="button"
            class="primary"
            title="The pitch that the finding names"
            onClick={() => onChange(fitted)}
          >
            Snap to{" "}
            {count(fitted.used_row === fitted.given_row ? fitted.used_slice : fitted.used_row)}
          </button>
        )}
        <button type="button" disabled={!pitches} onClick={() => onChange(null)}>
          Reset
        </button>
      </div>
    </fieldset>
  );
}
