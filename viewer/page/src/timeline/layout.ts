// Gives each span its place on the canvas.

import type { Lane, Span, Spans, Status } from "../types";

export interface Box {
  span: Span;
  lane: Lane;
  left: number;
  right: number;
  y: number;
}

export interface Layout {
  bands: { label: string; y: number; height: number }[];
  boxes: Box[];
  height: number;
}

export const LABEL_WIDTH = 132;
export const AXIS_HEIGHT = 22;
export const BOX_HEIGHT = 15;
const ROW_HEIGHT = BOX_HEIGHT + 2;

function label(lane: Lane, status: Status): string {
  const number = lane.kind === "user_events" ? undefined : lane.number;
  const name = status.threads.find((thread) => thread[0] === number)?.[1] ?? "";
  return {
    thread: `t${number} ${name}`,
    user_events: "user events",
    queue: `queue#${number} pending`,
    device: `queue#${number} on device`,
  }[lane.kind];
}

/** Spans that overlap in time stack up, to `maxRows` in a lane. */
function layOut(spans: Spans, status: Status, x: (ns: number) => number, maxRows: number): Layout {
  const layout: Layout = { bands: [], boxes: [], height: AXIS_HEIGHT };
  for (const [lane, list] of spans.lanes) {
    const ends: number[] = [];
    for (const span of list) {
      // Merged spans and a thread's next call may touch those before them.
      let row = ends.findIndex((end) => end <= span.start || x(end) - x(span.start) < 4);
      if (row < 0) row = ends.length < maxRows ? ends.length : ends.indexOf(Math.min(...ends));
      ends[row] = Math.max(ends[row] ?? 0, span.end);
      const [left, y] = [x(span.start), layout.height + 3 + row * ROW_HEIGHT];
      layout.boxes.push({ span, lane, left, right: Math.max(x(span.end), left + 2), y });
    }
    const height = ends.length * ROW_HEIGHT + 3;
    layout.bands.push({ label: label(lane, status), y: layout.height, height });
    layout.height += height;
  }
  return layout;
}

/** With as many rows in a lane as leave room for all lanes. */
export function layOutWithin(
  height: number,
  spans: Spans,
  status: Status,
  x: (ns: number) => number,
): Layout {
  for (const maxRows of [12, 6, 4, 3, 2]) {
    const layout = layOut(spans, status, x, maxRows);
    if (layout.height <= height) return layout;
  }
  return layOut(spans, status, x, 1);
}

/** The box under a point, or failing that one just beside it. */
export function boxAt({ boxes }: Layout, x: number, y: number): Box | undefined {
  const inRow = boxes.filter((box) => x >= LABEL_WIDTH && y >= box.y && y < box.y + ROW_HEIGHT);
  const within = (slack: number) =>
    inRow.findLast((box) => x >= box.left - slack && x <= box.right + slack);
  return within(0) ?? within(3);
}

export function title({ span, lane }: Box): string {
  if (span.count > 1) return `${span.count} ${lane.kind === "thread" ? "calls" : "commands"}`;
  const name =
    lane.kind === "thread"
      ? span.function
      : (span.kernel ?? span.function.replace(/^cl(Enqueue)?/, ""));
  const isTrouble = span.state !== "done" && span.state !== "waiting";
  return isTrouble
    ? `${name}: ${span.state === "behind" ? "stuck behind a stall" : span.state}`
    : name;
}
