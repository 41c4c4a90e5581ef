// What the server answers. Times are nanoseconds since the trace began.

/** Such as `mem#12`. */
export type Name = string;
export type Severity = "error" | "warning" | "note";

export interface Status {
  file: string;
  program: string;
  range: [number, number] | null;
  duration: number;
  /** From 0 to 1 while the trace is being read. */
  progress: number | null;
  live: boolean;
  checking: boolean;
  error: string | null;
  revision: number;
  findings_revision: number;
  unfinished: number | null;
  ended_badly: boolean;
  report: {
    command: string;
    pid: number;
    devices: string[];
    ending: string | null;
    incomplete: string | null;
    suppressed: number;
  } | null;
  capture: boolean;
  overflowed: boolean;
  threads: [number, string][];
  kernels: string[];
  kinds: [string, number][];
}

export interface Row {
  seq: number;
  thread: number;
  function: string;
  text: string;
  start: number;
  end: number | null;
  failed: boolean;
  repeat: number;
  by_cltap: boolean;
  references: number | null;
}

export interface Page {
  rows: Row[];
  next: number | null;
}

export interface Details extends Row {
  arguments: [name: string, value: string, isOutput: boolean][];
  error: string | null;
  place: string | null;
  source: [string, number] | null;
  stack: string[];
  notes: string[];
  objects: Name[];
  waits: number[];
}

export interface Finding {
  id: string;
  severity: Severity;
  message: string;
  count: number;
  calls: number[];
  cause: string;
  advice: string | null;
  evidence: { call: number; thread: number; text: string; place: string | null }[];
  remarks: string[];
  explanation: string;
  workarounds: { name: string; summary: string }[];
}

export interface Entry {
  id: Name;
  summary: string;
  address: string;
  created: number | null;
  released: number | null;
  references: number;
  parent: Name | null;
  surface: string | null;
}
