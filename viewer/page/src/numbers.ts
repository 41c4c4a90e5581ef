// The page knows a call by its position. A trace of a replay shows its capture's numbers instead.

import type { Status } from "./types";

let [lastKept, runs]: Status["numbering"] = [0, []];

export function setNumbering(numbering: Status["numbering"]) {
  [lastKept, runs] = numbering;
}

export function numberOf(seq: number): number {
  const run = runs.find(([first, , length]) => first <= seq && seq < first + length);
  return run ? run[1] + seq - run[0] : seq && lastKept + seq;
}

/** For a number that was left out, the call with the nearest lower one of the capture's. */
export function positionOf(number: number): number {
  if (number > lastKept && numberOf(number - lastKept) === number) return number - lastKept;
  const [run] = runs.filter((run) => run[1] <= number).sort((a, b) => b[1] - a[1]);
  return run ? run[0] + Math.min(number - run[1], run[2] - 1) : 0;
}
