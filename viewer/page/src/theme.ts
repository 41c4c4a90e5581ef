// Light or dark: the system's choice, until the user makes another.

import { useEffect, useState } from "preact/hooks";

const root = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");
const changes = new EventTarget();

function apply(isDark: boolean) {
  root.dataset.theme = isDark ? "dark" : "light";
  changes.dispatchEvent(new Event("change"));
}

apply(system.matches);
system.addEventListener("change", () => apply(system.matches));

export function toggleTheme() {
  apply(root.dataset.theme !== "dark");
}

/** For canvases: looks up the theme's colours, and draws again when they change. */
export function useColours(): (name: string) => string {
  const [, setTheme] = useState(root.dataset.theme);
  useEffect(() => {
    const onChange = () => setTheme(root.dataset.theme);
    changes.addEventListener("change", onChange);
    return () => changes.removeEventListener("change", onChange);
  }, []);
  const [style, known] = [getComputedStyle(root), new Map<string, string>()];
  return (name) => {
    const colour = known.get(name) ?? style.getPropertyValue(`--${name}`);
    known.set(name, colour);
    return colour;
  };
}
