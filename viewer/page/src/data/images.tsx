// Two versions of an image and their difference, with the controls that they share.

import { useState } from "preact/hooks";
import { type Params, useAnswer } from "../api";
import { clamp, count } from "../format";
import type { ImageLayout, Pitches, Survey } from "../types";
import { NumberField } from "../widgets";
import { type Camera, Pane, type Point } from "./pane";
import { PitchControl } from "./pitch";
import type { Source } from "./sources";

function PixelValues({ name, question }: { name: string; question: Params }) {
  const { data } = useAnswer<string[] | null>("pixel", question);
  return (
    <tr>
      <th>{name}</th>
      {data === null ? (
        <td colSpan={4}>lost in the copy</td>
      ) : (
        [...(data?.entries() ?? [])].map(([channel, value]) => <td key={channel}>{value}</td>)
      )}
    </tr>
  );
}

function differenceText({ differing, missing, total }: Survey): string {
  const verdict = differing
    ? `${count(differing)} of ${count(total)} pixels differ`
    : "no pixel differs";
  return missing ? `${verdict}; ${count(missing)} were lost` : verdict;
}

export function Images({ a, b, image }: { a: Source; b?: Source; image: ImageLayout }) {
  const letters = [...image.channels.replace("x", "")];
  const [shown, setShown] = useState(
    letters.filter((letter) => letter !== "A" || letters.length === 1),
  );
  const [[low, high], setRange] = useState(image.range);
  const [isFitted, setFitted] = useState(false);
  const [camera, setCamera] = useState<Camera>({ centre: [0, 0], zoom: null });
  const [picked, setPicked] = useState<Point>([0, 0]);
  const [slice, setSlice] = useState(0);
  const [pitches, setPitches] = useState<Pitches | null>(null);

  const last = b ?? a;
  const ofA = { source: a.id, ...(b ? null : pitches) };
  const ofB = b && { source: b.id, ...pitches };
  const chosen = { channels: shown.join(""), low, high };
  const ranges = [
    useAnswer<Survey>("survey", isFitted ? { ...ofA, ...chosen } : null),
    useAnswer<Survey>("survey", isFitted && ofB ? { ...ofB, ...chosen } : null),
  ].flatMap((answer) => answer.data?.range ?? []);
  const look = ranges.length
    ? { ...chosen, low: Math.min(...ranges), high: Math.max(...ranges) }
    : chosen;
  const ofBoth =
    ofB && b.image?.description === image.description ? { ...ofB, against: a.id } : null;
  const difference = useAnswer<Survey>("survey", ofBoth && { ...ofBoth, ...chosen }).data;

  const pane = (label: string, question: Params, [width, height] = image.size) => (
    <Pane
      label={label}
      question={{ ...question, ...look, slice }}
      size={[width, height]}
      camera={camera}
      onCamera={setCamera}
      picked={picked}
      onPick={setPicked}
    />
  );
  const toggle = (letter: string) => {
    const others = shown.filter((other) => other !== letter);
    setShown(!shown.includes(letter) ? [...shown, letter] : others.length ? others : letters);
  };
  const setOwnRange = (range: [number, number]) => {
    setFitted(false);
    setRange(range);
  };
  const goTo = ([x, y, z]: [number, number, number]) => {
    setPicked([x, y]);
    setSlice(z);
    setCamera({ centre: [x, y], zoom: 16 });
  };
  const { first } = difference ?? {};
  const at = { x: picked[0], y: picked[1], slice };
  return (
    <>
      <div class="toolbar">
        {letters.map((letter) => (
          <button
            key={letter}
            type="button"
            aria-label={`Channel ${letter}`}
            aria-pressed={shown.includes(letter)}
            onClick={() => toggle(letter)}
          >
            {letter}
          </button>
        ))}
        Range
        <NumberField
          label="Black"
          value={look.low}
          onChange={(low) => setOwnRange([low, look.high])}
        />
        <NumberField
          label="White"
          value={look.high}
          onChange={(high) => setOwnRange([look.low, high])}
        />
        <button type="button" aria-pressed={isFitted} onClick={() => setFitted(!isFitted)}>
          Fit range
        </button>
        Zoom
        {([null, 1, 8] as const).map((zoom) => (
          <button
            key={zoom}
            type="button"
            aria-pressed={camera.zoom === zoom}
            onClick={() => setCamera({ centre: picked, zoom })}
          >
            {zoom ? `${zoom}:1` : "Fit"}
          </button>
        ))}
        {image.size[2] > 1 && (
          <>
            Slice{" "}
            <NumberField
              label="Slice"
              step={1}
              value={slice}
              onChange={(z) => setSlice(clamp(Math.round(z), 0, image.size[2] - 1))}
            />
          </>
        )}
      </div>
      <div class={b ? "pictures" : "pictures alone"}>
        {pane(`A: ${a.label} · ${image.description}`, ofA)}
        {ofB && pane(`B: ${b.label}${pitches ? ", pitch undone" : ""}`, ofB, b.image?.size)}
        {ofBoth && pane(`Difference: ${difference ? differenceText(difference) : "…"}`, ofBoth)}
        <div class="inspector">
          <table class="pixel mono" aria-label="Pixel">
            <tr>
              <th>
                {picked[0]}, {picked[1]}
              </th>
              {[...image.channels].map((letter) => (
                <th key={letter}>{letter}</th>
              ))}
            </tr>
            <PixelValues name="A" question={{ ...ofA, ...at }} />
            {ofB && <PixelValues name="B" question={{ ...ofB, ...at }} />}
          </table>
          <PitchControl
            image={last.image ?? image}
            fitted={last.fitted}
            pitches={pitches}
            onChange={setPitches}
          />
          {first && (
            <button type="button" onClick={() => goTo(first)}>
              Go to the first difference
            </button>
          )}
        </div>
      </div>
    </>
  );
}
