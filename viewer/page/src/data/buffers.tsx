// Bytes as typed values or hex, a page at a time.

import { useState } from "preact/hooks";
import { type Answer, useAnswer } from "../api";
import { clamp, plural } from "../format";
import { Awaiting, Choice, NumberField } from "../widgets";
import type { Source } from "./sources";

const ROW_BYTES = 16;
const PAGE_BYTES = 1024;

function half(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

/** The fewest digits that give the same 32-bit float back. */
function shortest(value: number): number {
  const rounded = [6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return rounded.find((candidate) => Math.fround(candidate) === value) ?? value;
}

type Type = [bytes: number, read: (view: DataView, at: number) => unknown];
const HEX: Type = [1, (view, at) => view.getUint8(at).toString(16).padStart(2, "0")];
const TYPES: Record<string, Type> = {
  hex: HEX,
  uchar: [1, (view, at) => view.getUint8(at)],
  char: [1, (view, at) => view.getInt8(at)],
  ushort: [2, (view, at) => view.getUint16(at, true)],
  short: [2, (view, at) => view.getInt16(at, true)],
  uint: [4, (view, at) => view.getUint32(at, true)],
  int: [4, (view, at) => view.getInt32(at, true)],
  ulong: [8, (view, at) => view.getBigUint64(at, true)],
  long: [8, (view, at) => view.getBigInt64(at, true)],
  half: [2, (view, at) => shortest(half(view.getUint16(at, true)))],
  float: [4, (view, at) => shortest(view.getFloat32(at, true))],
  double: [8, (view, at) => view.getFloat64(at, true)],
};

function Values(props: {
  label: string;
  answer: Answer<ArrayBuffer>;
  other?: ArrayBuffer;
  type: Type;
}) {
  const { answer, other, type } = props;
  const [size, read] = type;
  if (!answer.data) return <Awaiting answer={answer} />;
  const [view, others] = [new DataView(answer.data), other && new Uint8Array(other)];
  const offsets = (from: number, to: number, step: number) =>
    Array.from({ length: Math.ceil((to - from) / step) }, (_, index) => from + index * step);
  const differs = (at: number) =>
    others &&
    offsets(at, at + size, 1).some((at) => at < others.length && others[at] !== view.getUint8(at));
  const end = view.byteLength - (view.byteLength % size);
  return (
    <table class="values mono">
      <caption>{props.label}</caption>
      {offsets(0, end, ROW_BYTES).map((row) => (
        <tr key={row}>
          <th>{Number(answer.params?.offset) + row}</th>
          {offsets(row, Math.min(row + ROW_BYTES, end), size).map((at) => (
            <td key={at} class={differs(at) ? "differs" : ""}>
              {String(read(view, at))}
            </td>
          ))}
        </tr>
      ))}
    </table>
  );
}

export function Buffers({ a, b }: { a: Source; b?: Source }) {
  const [name, setName] = useState("hex");
  const [wanted, setOffset] = useState(0);
  const size = Math.max(a.bytes, b?.bytes ?? 0);
  const offset = clamp(Math.round(wanted), 0, size - 1);
  const ofA = useAnswer<ArrayBuffer>("bytes", { source: a.id, offset, length: PAGE_BYTES });
  const ofB = useAnswer<ArrayBuffer>(
    "bytes",
    b ? { source: b.id, offset, length: PAGE_BYTES } : null,
  );
  const type = TYPES[name] ?? HEX;
  return (
    <>
      <div class="toolbar">
        <Choice
          label="Type"
          value={name}
          options={Object.keys(TYPES).map((name) => [name, name])}
          onChange={setName}
        />
        From byte{" "}
        <NumberField label="Offset" step={ROW_BYTES} value={offset} onChange={setOffset} />
        <button
          type="button"
          aria-label="Earlier bytes"
          disabled={offset === 0}
          onClick={() => setOffset(offset - PAGE_BYTES)}
        >
          ‹
        </button>
        <button
          type="button"
          aria-label="Later bytes"
          disabled={offset + PAGE_BYTES >= size}
          onClick={() => setOffset(offset + PAGE_BYTES)}
        >
          ›
        </button>
        <span class="dim">of the {plural(size, "byte")} that were moved</span>
      </div>
      <div class="buffers">
        <Values label={`A: ${a.label}`} answer={ofA} other={ofB.data} type={type} />
        {b && <Values label={`B: ${b.label}`} answer={ofB} other={ofA.data} type={type} />}
      </div>
    </>
  );
}
