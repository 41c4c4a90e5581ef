// What the timeline and the pictures share.

import { useRef } from "preact/hooks";

/** Clears a canvas to this size in CSS pixels, sharp on any screen. */
export function prepare(canvas: HTMLCanvasElement | null, width: number, height: number) {
  const context = canvas?.getContext("2d");
  if (!canvas || !context) return null;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** How much a turn of the wheel magnifies. */
export function wheelZoom(event: WheelEvent): number {
  return 2 ** (-event.deltaY / (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 240 : 6));
}

/** Handlers that tell a drag from a click. */
export function useDrag(on: {
  drag: (dx: number, dy: number) => void;
  hover: (x: number, y: number) => void;
  click?: (x: number, y: number) => void;
}) {
  const press = useRef<{ x: number; y: number; isDrag: boolean } | null>(null);
  return {
    onPointerDown(event: PointerEvent) {
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      press.current = { x: event.clientX, y: event.clientY, isDrag: false };
    },
    onPointerMove({ clientX: x, clientY: y, offsetX, offsetY }: PointerEvent) {
      const last = press.current;
      if (!last) return on.hover(offsetX, offsetY);
      if (!last.isDrag && Math.hypot(x - last.x, y - last.y) < 4) return;
      press.current = { x, y, isDrag: true };
      on.drag(x - last.x, y - last.y);
    },
    onPointerUp(event: PointerEvent) {
      if (press.current?.isDrag === false) on.click?.(event.offsetX, event.offsetY);
      press.current = null;
    },
    onPointerCancel() {
      press.current = null;
    },
  };
}
