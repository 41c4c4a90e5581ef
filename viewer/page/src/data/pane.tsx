// One picture. The server draws the part that is in view.

import { useLayoutEffect, useRef } from "preact/hooks";
import { type Params, useAnswer } from "../api";
import { prepare, useDrag, wheelZoom } from "../canvas";
import { clamp } from "../format";
import { Problem, useSize } from "../widgets";

export type Point = [x: number, y: number];

/** All panes share one. */
export interface Camera {
  centre: Point;
  /** Screen pixels for each of the image's; `null` fits the image to the pane. */
  zoom: number | null;
}

type Viewport = Params & Record<"x" | "y" | "width" | "height" | "step", number>;

const MOVES: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export function Pane(props: {
  label: string;
  question: Params;
  size: Point;
  camera: Camera;
  onCamera: (camera: Camera) => void;
  picked: Point;
  onPick: (pixel: Point) => void;
}) {
  const { size, camera, onCamera, picked } = props;
  const [frame, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [width, height] = useSize(frame);
  const fit = Math.min(width / size[0], height / size[1]);
  const zoom = camera.zoom ?? fit;
  const [cx, cy] = camera.zoom === null ? [size[0] / 2, size[1] / 2] : camera.centre;
  const [left, top] = [cx - width / 2 / zoom, cy - height / 2 / zoom];
  const step = Math.max(Math.floor(1 / zoom), 1);
  const visible = (start: number, pixels: number, whole: number): Point => {
    const first = clamp(Math.floor(start / step) * step, 0, whole - 1);
    return [first, Math.max(Math.ceil((Math.min(start + pixels / zoom, whole) - first) / step), 1)];
  };
  const [[x, columns], [y, rows]] = [visible(left, width, size[0]), visible(top, height, size[1])];
  const viewport = { ...props.question, x, y, width: columns, height: rows, step };
  const { data, params, error } = useAnswer<ArrayBuffer, Viewport>(
    "picture",
    fit > 0 ? viewport : null,
  );

  useLayoutEffect(() => {
    const context = prepare(canvas.current, width, height);
    if (!context || !data || !params) return;
    const part = new OffscreenCanvas(params.width, params.height);
    part
      .getContext("2d")
      ?.putImageData(new ImageData(new Uint8ClampedArray(data), params.width), 0, 0);
    const scale = params.step * zoom;
    context.imageSmoothingEnabled = scale < 1;
    context.drawImage(
      part,
      (params.x - left) * zoom,
      (params.y - top) * zoom,
      params.width * scale,
      params.height * scale,
    );
    const [side, markX, markY] = [
      Math.max(zoom, 5),
      (picked[0] + 0.5 - left) * zoom,
      (picked[1] + 0.5 - top) * zoom,
    ];
    for (const [colour, grown] of [
      ["black", 3],
      ["white", 1],
    ] as const) {
      context.strokeStyle = colour;
      context.strokeRect(
        markX - (side + grown) / 2,
        markY - (side + grown) / 2,
        side + grown,
        side + grown,
      );
    }
  });

  const inside = ([x, y]: Point): Point => [clamp(x, 0, size[0] - 1), clamp(y, 0, size[1] - 1)];
  const magnify = (factor: number, [x, y]: Point) => {
    const wanted = clamp(zoom * factor, Math.min(fit, 1), Math.max(fit, 64));
    onCamera({
      zoom: wanted,
      centre: [x + ((cx - x) * zoom) / wanted, y + ((cy - y) * zoom) / wanted],
    });
  };
  const pointer = useDrag({
    drag: (dx, dy) => onCamera({ zoom, centre: inside([cx - dx / zoom, cy - dy / zoom]) }),
    hover: (x, y) =>
      props.onPick(inside([Math.floor(left + x / zoom), Math.floor(top + y / zoom)])),
  });
  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    magnify(wheelZoom(event), [left + event.offsetX / zoom, top + event.offsetY / zoom]);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const [move, stride] = [MOVES[event.key], event.shiftKey ? 32 : 1];
    if (move) {
      const pixel = inside([picked[0] + move[0] * stride, picked[1] + move[1] * stride]);
      props.onPick(pixel);
      onCamera({ ...camera, centre: pixel });
    } else if (event.key === "+" || event.key === "=") magnify(2, picked);
    else if (event.key === "-") magnify(0.5, picked);
    else if (event.key === "0") onCamera({ ...camera, zoom: null });
    else return;
    event.preventDefault();
  };
  return (
    <figure>
      <figcaption>{props.label}</figcaption>
      <div class="pane" ref={frame}>
        <canvas
          ref={canvas}
          tabIndex={0}
          aria-label={props.label}
          {...pointer}
          onWheel={onWheel}
          onKeyDown={onKeyDown}
        />
        {error && <Problem text={error} />}
      </div>
    </figure>
  );
}
