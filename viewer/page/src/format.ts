// Numbers as people read them.

export function count(number: number): string {
  return number.toLocaleString("en-US");
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function scaled(value: number, base: number, units: string[]): string {
  const power = Math.min(
    Math.floor(Math.log(Math.max(value, 1)) / Math.log(base)),
    units.length - 1,
  );
  const number = value / base ** power;
  return `${power === 0 || number >= 100 ? Math.round(number) : number.toPrecision(3)} ${units[power]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

export function duration(ns: number): string {
  return scaled(ns, 1000, TIME_UNITS);
}

export function bytes(size: number): string {
  return scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

/** A moment, with the digits that tell it from one `step` later. */
export function moment(ns: number, step: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(ns, step, 1)) / 3), 3);
  const digits = clamp(3 * power - Math.floor(Math.log10(step)), 0, 9);
  return `${(ns / 1000 ** power).toFixed(digits)} ${TIME_UNITS[power]}`;
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}
