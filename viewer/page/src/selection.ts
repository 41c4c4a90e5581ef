// What the user has chosen. The address bar holds all of it.

import { useLayoutEffect, useState } from "preact/hooks";
import { encode } from "./api";
import type { Name } from "./types";

export const PANELS = ["findings", "state", "objects", "data", "source", "stats"] as const;
export type Panel = (typeof PANELS)[number];
const FILTERS = ["text", "function", "thread", "kernel", "uses", "errors"] as const;

export type Selection = {
  /** 0 until one is chosen. */
  call: number;
  panel: Panel;
  /** Panels show this object in place of the call's. */
  object: Name;
} & Record<(typeof FILTERS)[number], string>;

export const NO_FILTER = { text: "", function: "", thread: "", kernel: "", uses: "", errors: "" };

/** Browsers refuse to change the address much more often. */
const ADDRESS_PAUSE_MS = 350;

function fromAddress(): Selection {
  const params = new URLSearchParams(location.hash.slice(1));
  const call = Number(params.get("call"));
  return {
    ...NO_FILTER,
    ...Object.fromEntries(FILTERS.map((key) => [key, params.get(key) ?? ""])),
    call: Number.isSafeInteger(call) && call > 0 ? call : 0,
    panel: PANELS.find((panel) => panel === params.get("panel")) ?? "findings",
    object: params.get("object") ?? "",
  };
}

let current = fromAddress();
let notify = (_: Selection) => {};
let pause: number | undefined;

export function selected(): Selection {
  return current;
}

export function address(change: Partial<Selection>): string {
  const { call, panel, ...rest } = { ...current, ...change };
  return `#${encode({ call: call || null, panel, ...rest })}`;
}

function writeAddress() {
  pause = undefined;
  if (location.hash === address({})) return;
  history.replaceState(null, "", address({}));
  pause = setTimeout(writeAddress, ADDRESS_PAUSE_MS);
}

/** A small move, which the browser's history does not keep. */
export function select(change: Partial<Selection>) {
  current = { ...current, ...change };
  notify(current);
  if (pause === undefined) writeAddress();
}

/** A move that the back button undoes. */
export function jump(change: Partial<Selection>) {
  if (address(change) === address({})) return;
  history.replaceState(null, "", address({}));
  history.pushState(null, "", address(change));
  select(change);
}

export function useSelection(): Selection {
  const [selection, setSelection] = useState(current);
  useLayoutEffect(() => {
    notify = setSelection;
    addEventListener("hashchange", () => select(fromAddress()));
  }, []);
  return selection;
}

/** The filters as the server takes them. */
export function filterOf({ text, thread, kernel, uses, errors, function: name }: Selection) {
  return { text, function: name, thread, kernel, object: uses, errors: errors !== "" };
}

export function isFiltered(selection: Selection): boolean {
  return FILTERS.some((key) => selection[key] !== "");
}
