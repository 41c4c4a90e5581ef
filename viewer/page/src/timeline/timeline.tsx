// The timeline: zoom, pan and choose.

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAnswer } from "../api";
import { prepare, useDrag, wheelZoom } from "../canvas";
import { clamp, duration, plural } from "../format";
import { useKeys } from "../keys";
import { numberOf } from "../numbers";
import { jump } from "../selection";
import type { Session } from "../session";
import { useColours } from "../theme";
import type { Row, Spans } from "../types";
import { Problem, useSize } from "../widgets";
import { draw } from "./draw";
import { type Box, boxAt, LABEL_WIDTH, layOutWithin, title } from "./layout";

type View = [from: number, to: number];

const MIN_LENGTH_NS = 200;
const NO_SPANS: Spans = { lanes: [], lanes_left_out: 0 };

export function Timeline({ status, details, marks, settled }: Session) {
  const [frame, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [width, frameHeight] = useSize(frame);
  /** `null` is the whole trace, however it grows. */
  const [zoomed, setZoomed] = useState<View | null>(null);
  const [isTall, setTall] = useState(false);
  const [hovered, setHovered] = useState<Box>();
  const colour = useColours();

  const total = Math.max(status.duration, MIN_LENGTH_NS);
  const whole: View = [-0.01 * total, 1.01 * total];
  const view = zoomed ?? whole;
  const [from, to] = view;
  const [length, plotWidth] = [to - from, Math.max(width - LABEL_WIDTH, 1)];
  const x = (ns: number) => LABEL_WIDTH + ((ns - from) * plotWidth) / length;
  /** Shows `wanted` nanoseconds with `time` at this share of the width. */
  const show = (time: number, wanted: number, share = 0.5) => {
    const size = Math.max(wanted, MIN_LENGTH_NS);
    const start = clamp(time - share * size, whole[0], whole[1] - size);
    setZoomed(size >= whole[1] - whole[0] ? null : [start, start + size]);
  };

  const question = {
    from: Math.max(Math.floor(from), 0),
    to: Math.max(Math.ceil(to), 0),
    width: plotWidth,
  };
  const answer = useAnswer<Spans>(
    "timeline",
    width ? question : null,
    `${status.revision} ${status.findings_revision}`,
  );
  const marked = useAnswer<Row[]>("marks", {}, `${settled} ${status.findings_revision}`).data ?? [];
  const spans = answer.data ?? NO_SPANS;
  const layout = layOutWithin(frameHeight, spans, status, x);
  const call = details.data;

  useLayoutEffect(() => {
    const height = Math.max(layout.height, frameHeight);
    const context = prepare(canvas.current, width, height);
    const points = marked.map((row) => ({
      time: row.start,
      severity: marks.get(row.seq) ?? "note",
    }));
    points.sort((a, b) => Number(a.severity !== "note") - Number(b.severity !== "note"));
    if (context && width)
      draw(context, { layout, width, height, view, x, colour, marks: points, selected: call });
  });

  const revealed = useRef(0);
  useEffect(() => {
    if (!call || call.seq === revealed.current) return;
    revealed.current = call.seq;
    if (call.start > to || (call.end ?? total) < from) show(call.start, length);
  });

  const middle = from + length / 2;
  const isCallInView = call && call.start >= from && call.start <= to;
  const zoom = (factor: number, time = isCallInView ? call.start : middle) =>
    show(time, length / factor, (time - from) / length);
  const zoomTo = (start: number, end: number) =>
    show((start + end) / 2, Math.max((end - start) * 3, 20_000));
  const keys = {
    w: () => zoom(2),
    s: () => zoom(0.5),
    z: () => call && zoomTo(call.start, call.end ?? total),
    x: () => setZoomed(null),
    t: () => setTall(!isTall),
  };
  useKeys({
    ...keys,
    a: () => show(middle - length / 4, length),
    d: () => show(middle + length / 4, length),
  });
  const pointer = useDrag({
    drag: (dx) => show(middle - (dx * length) / plotWidth, length),
    hover: (x, y) => setHovered(boxAt(layout, x, y)),
    click(x, y) {
      const span = boxAt(layout, x, y)?.span;
      if (span) jump({ call: span.seq });
      if (span && span.count > 1) zoomTo(span.start, span.end);
    },
  });
  const onWheel = (event: WheelEvent) => {
    if (event.offsetX < LABEL_WIDTH) return;
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      show(middle + (event.deltaX * length) / plotWidth, length);
    else zoom(wheelZoom(event), from + ((event.offsetX - LABEL_WIDTH) * length) / plotWidth);
  };

  const buttons = [
    ["+", "Zoom in", keys.w],
    ["−", "Zoom out", keys.s],
    ["◎", "Zoom to the call", keys.z],
    ["↔", "Whole trace", keys.x],
    ["↕", "Tall or short", keys.t],
  ] as const;
  const troubles = layout.boxes.filter((box) =>
    ["stalled", "behind", "failed"].includes(box.span.state),
  );
  const summary = [
    `Timeline of ${duration(length)}`,
    ...layout.bands.map((band) => band.label),
    ...troubles.slice(0, 20).map(title),
  ];
  return (
    <section class={isTall ? "timeline tall" : "timeline"}>
      <div class="lanes" ref={frame}>
        <canvas
          ref={canvas}
          role="img"
          aria-label={summary.join("; ")}
          {...pointer}
          onPointerLeave={() => setHovered(undefined)}
          onWheel={onWheel}
        />
      </div>
      <div class="zoom">
        {buttons.map(([sign, label, action]) => (
          <button key={label} type="button" title={label} aria-label={label} onClick={action}>
            {sign}
          </button>
        ))}
      </div>
      {answer.error && <Problem text={answer.error} />}
      {hovered ? (
        <div class="tip">
          #{numberOf(hovered.span.seq)} {title(hovered)} ·{" "}
          {duration(hovered.span.end - hovered.span.start)}
        </div>
      ) : (
        spans.lanes_left_out > 0 && (
          <div class="tip">{plural(spans.lanes_left_out, "more lane")}: zoom in to see them</div>
        )
      )}
    </section>
  );
}
