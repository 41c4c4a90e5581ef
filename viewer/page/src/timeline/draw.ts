// Paints the timeline.

import { clamp, moment } from "../format";
import type { Severity } from "../types";
import { AXIS_HEIGHT, BOX_HEIGHT, type Box, LABEL_WIDTH, type Layout, title } from "./layout";

type Context = CanvasRenderingContext2D;

export interface Scene {
  layout: Layout;
  width: number;
  height: number;
  view: [number, number];
  x: (ns: number) => number;
  colour: (name: string) => string;
  marks: { time: number; severity: Severity }[];
  selected?: { seq: number; start: number; waits: number[] };
}

/** With more in view, only those of the selected call and of stalls are drawn. */
const MAX_ARROWS = 40;

function fillOf({ span, lane }: Box): string {
  const usual = { thread: "call", user_events: "command", queue: "command", device: "device" };
  const { state } = span;
  if (state === "done") return usual[lane.kind];
  return {
    waiting: "wait",
    unfinished: "wait",
    behind: "stuck",
    failed: "error",
    stalled: "error",
  }[state];
}

function drawAxis(context: Context, { view: [from, to], x, width, height, colour }: Scene) {
  const rough = ((to - from) * 130) / width;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(decade * ([1, 2, 5].find((factor) => factor * decade >= rough) ?? 10), 1);
  for (let time = Math.max(Math.ceil(from / step), 0) * step; time <= to; time += step) {
    context.fillStyle = colour("line");
    context.fillRect(Math.round(x(time)), 0, 1, height);
    context.fillStyle = colour("dim");
    context.fillText(moment(time, step), x(time) + 4, 8);
  }
}

function drawBox(context: Context, box: Box, { width, colour, selected }: Scene) {
  const [left, right] = [Math.max(box.left, LABEL_WIDTH - 2), Math.min(box.right, width + 2)];
  if (right <= left) return;
  const fill = fillOf(box);
  context.fillStyle = colour("back");
  if (right - left > 5) context.fillRect(left - 1, box.y, 1, BOX_HEIGHT);
  context.fillStyle = colour(fill);
  context.fillRect(left, box.y, right - left, BOX_HEIGHT);
  const [text, letters] = [title(box), Math.floor((right - left - 8) / 6.8)];
  if (letters >= 4) {
    context.fillStyle = colour({ error: "on-tone", stuck: "on-stuck" }[fill] ?? "text");
    context.fillText(
      text.length > letters ? `${text.slice(0, letters - 1)}…` : text,
      left + 4,
      box.y + 8,
    );
  }
  if (box.span.seq === selected?.seq && box.span.count === 1) {
    context.strokeStyle = colour("text");
    context.strokeRect(left - 1, box.y - 1, right - left + 1, BOX_HEIGHT + 2);
  }
}

/** From what waits to what it waits for. */
function drawArrow(context: Context, waiter: Box, awaited: Box, width: number) {
  const [start, end] = [
    Math.max(waiter.left, awaited.left, LABEL_WIDTH),
    Math.min(waiter.right, awaited.right, width),
  ];
  // Arrows of a stack of spans would otherwise lie on one another.
  const x = end - start > 40 ? end - 10 - ((waiter.y / BOX_HEIGHT) % 6) * 4 : end;
  const [from, to] = [clamp(x, waiter.left, waiter.right), clamp(x, awaited.left, awaited.right)];
  const middle = BOX_HEIGHT / 2;
  const angle = Math.atan2(awaited.y - waiter.y, to - from);
  const tip = awaited.y + middle;
  context.beginPath();
  context.arc(from, waiter.y + middle, 1.5, 0, 7);
  context.moveTo(from, waiter.y + middle);
  context.lineTo(to, tip);
  for (const side of [-0.5, 0.5]) {
    context.moveTo(to - 6 * Math.cos(angle + side), tip - 6 * Math.sin(angle + side));
    context.lineTo(to, tip);
  }
  context.stroke();
}

function drawArrows(context: Context, { layout, selected, width, colour }: Scene) {
  const single = layout.boxes.filter((box) => box.span.count === 1);
  const isCommand = (box: Box) => box.lane.kind === "queue" || box.lane.kind === "user_events";
  const commands = new Map(single.filter(isCommand).map((box) => [box.span.seq, box]));
  const areFew = single.filter((box) => box.span.after).length <= MAX_ARROWS;
  for (const box of single) {
    const { seq, after, state } = box.span;
    const isSelected = seq === selected?.seq;
    if (!isSelected && state !== "behind" && !(areFew && box.right - box.left > 4)) continue;
    const waits =
      isSelected && (isCommand(box) || !commands.has(seq)) ? selected.waits.slice(-8) : [];
    context.strokeStyle = colour(isSelected || state === "behind" ? "text" : "dim");
    for (const awaited of new Set([after, ...waits].map((seq) => commands.get(seq)))) {
      if (awaited && awaited !== box) drawArrow(context, box, awaited, width);
    }
  }
}

export function draw(context: Context, scene: Scene) {
  const { layout, width, height, colour, x, selected } = scene;
  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  drawAxis(context, scene);
  context.lineWidth = 1.25;
  for (const box of layout.boxes) drawBox(context, box, scene);
  drawArrows(context, scene);
  if (selected) {
    context.fillStyle = colour("accent");
    context.fillRect(x(selected.start) - 1, 0, 1.5, height);
  }
  for (const { time, severity } of scene.marks) {
    context.fillStyle = colour(severity);
    context.fill(new Path2D(`M${x(time)} ${AXIS_HEIGHT + 1}l-5-9h10z`));
  }
  context.fillStyle = colour("bar");
  context.fillRect(0, 0, LABEL_WIDTH, height);
  for (const band of layout.bands) {
    context.fillStyle = colour("line");
    context.fillRect(0, band.y, width, 1);
    context.fillStyle = colour("text");
    context.fillText(band.label.slice(0, 20), 8, band.y + 11, LABEL_WIDTH - 12);
  }
}
