// Keys that work wherever the focus is, unless it is in a field.

import { useLayoutEffect, useRef } from "preact/hooks";

export const KEY_HELP = [
  ["↓ ↑ or j k", "next and previous call that passes the filters"],
  ["PgDn PgUp", "twenty calls on or back"],
  ["Home End", "first and last call"],
  ["Space", "play and pause"],
  ["n p", "next and previous call that a finding names"],
  ["g", "go to a call by its number"],
  ["/", "search the calls"],
  ["1 to 6", "switch panel"],
  ["w s", "zoom the timeline in and out"],
  ["a d", "pan the timeline"],
  ["z x", "zoom to the selected call, and to the whole trace"],
  ["t", "make the timeline tall or short"],
  ["+ − 0, arrows", "zoom, fit and move in a picture that has the focus"],
  ["Esc", "leave a field"],
  ["?", "this list"],
] as const;

export function useKeys(actions: Record<string, () => void>) {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const target = event.target as HTMLElement;
      if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
      if (target.matches("input, select")) return event.key === "Escape" && target.blur();
      if (event.key === " " && target.matches("button, summary")) return;
      const action = latest.current[event.key];
      if (action) event.preventDefault();
      action?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

export function focusField(label: string) {
  document.querySelector<HTMLInputElement>(`input[aria-label="${label}"]`)?.select();
}
