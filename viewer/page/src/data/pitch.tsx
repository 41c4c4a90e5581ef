// Undoes a copy that used the wrong row pitch.

import { useState } from "preact/hooks";
import { count } from "../format";
import { Choice, NumberField } from "../widgets";
import type { ImageLayout, Pitches } from "./sources";

const WAYS = [
  ["read", "read"],
  ["written", "written"],
] as [string, string][];

export function PitchControl(props: {
  image: ImageLayout;
  fitted?: Pitches | null;
  pitches: Pitches | null;
  onChange: (pitches: Pitches | null) => void;
}) {
  const { image, fitted, pitches, onChange } = props;
  const unit = image.pixel_bytes;
  const tight = image.size[0] * unit;
  const [way, setWay] = useState("read");
  const { wanted, held } = pitches ?? { wanted: tight, held: tight };
  const [given, used] = way === "read" ? [wanted, held] : [held, wanted];
  const set = (pitch: number, how = way) => {
    const used = Math.max(Math.round(pitch), 1);
    setWay(how);
    onChange(how === "read" ? { wanted: given, held: used } : { wanted: used, held: given });
  };
  const fittedWay = fitted?.held === tight ? "written" : "read";
  const applyFit = () => {
    setWay(fittedWay);
    onChange(fitted ?? null);
  };
  return (
    <fieldset class="pitch">
      <legend>Row pitch</legend>
      <div>
        Rows were{" "}
        <Choice
          label="What went wrong"
          value={way}
          options={WAYS}
          onChange={(how) => set(used, how)}
        />
        <NumberField label="Row pitch" step={unit} value={used} onChange={set} /> bytes apart
      </div>
      <div>
        <input
          type="range"
          aria-label="Row pitch slider"
          min={Math.ceil(image.size[0] / 2) * unit}
          max={Math.max(tight * 2, used)}
          step={unit}
          value={used}
          onInput={(event) => set(event.currentTarget.valueAsNumber)}
        />
        {fitted && (
          <button
            type="button"
            class="primary"
            title="The pitch that the finding names"
            onClick={applyFit}
          >
            Snap to {count(fittedWay === "read" ? fitted.held : fitted.wanted)}
          </button>
        )}
        <button type="button" disabled={!pitches} onClick={() => onChange(null)}>
          Reset
        </button>
      </div>
    </fieldset>
  );
}
