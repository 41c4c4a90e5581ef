// The run of rows that the list holds: a few hundred around what is in view.

import { ask, type Params } from "../api";
import type { Page, Row } from "../types";

const PAGE = 100;
const MAX_ROWS = 600;

export interface Window {
  rows: Row[];
  /** Where searches for earlier and for later rows go on; `null` at the trace's ends. */
  before: number | null;
  after: number | null;
}

function page(filter: Params, from: number, back: boolean): Promise<Page> {
  return ask("calls", { ...filter, from, back, count: PAGE });
}

export async function around(filter: Params, call: number): Promise<Window> {
  const [earlier, later] = await Promise.all([
    page(filter, call, true),
    page(filter, call + 1, false),
  ]);
  return { rows: [...earlier.rows, ...later.rows], before: earlier.next, after: later.next };
}

/** Adds a page at one end, and drops rows at the other. */
export async function extended(filter: Params, old: Window, back: boolean): Promise<Window> {
  const added = await page(filter, (back ? old.before : old.after) ?? 0, back);
  const rows = back ? [...added.rows, ...old.rows] : [...old.rows, ...added.rows];
  const surplus = Math.max(rows.length - MAX_ROWS, 0);
  return back
    ? { rows, before: added.next, after: rows.splice(MAX_ROWS)[0]?.seq ?? old.after }
    : { rows, before: rows.splice(0, surplus).at(-1)?.seq ?? old.before, after: added.next };
}

export function covers({ before, after }: Window, call: number): boolean {
  return (before === null || before < call) && (after === null || call < after);
}
