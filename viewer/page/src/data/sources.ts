// The versions of an object's bytes that can be shown: captured ones, and replays' results.

import type { Name } from "../types";

export interface ImageLayout {
  size: [number, number, number];
  description: string;
  pixel_bytes: number;
  channels: string;
  range: [number, number];
}

export interface Layout {
  bytes: number;
  image: ImageLayout | null;
}

/** What the program gave for a copy, and what the driver read or wrote with. */
export type Pitches = {
  way: string;
  given_row: number;
  given_slice: number;
  used_row: number;
  used_slice: number;
};

export interface Piece extends Layout {
  number: number;
  seq: number;
  role: "before" | "uploaded" | "after" | "read_back";
  fitted: Pitches | null;
}

export interface Source extends Layout {
  /** What the server calls it. */
  id: string;
  object: Name;
  label: string;
  seq: number;
  fitted?: Pitches | null;
}

const ROLES = {
  before: "before",
  uploaded: "uploaded by",
  after: "after",
  read_back: "read back by",
};

export function sourceOf(object: Name, piece: Piece): Source {
  return {
    ...piece,
    id: `${object}/${piece.number}`,
    object,
    label: `${ROLES[piece.role]} #${piece.seq}`,
  };
}

/** The latest version up to a call and the one before it, or else the first two. */
export function defaultPair(sources: Source[], call: number): [Source?, Source?] {
  const latest = Math.max(
    sources.findLastIndex((source) => source.seq <= call),
    1,
  );
  const later = sources[latest];
  const earlier = sources.slice(0, latest).findLast((source) => source.bytes === later?.bytes);
  return earlier ? [earlier, later] : [later && later.seq <= call ? later : sources[0]];
}
