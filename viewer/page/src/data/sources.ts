// The versions of an object's bytes that can be shown: captured ones, and replays' results.

import { numberOf } from "../numbers";
import type { Layout, Name, Piece, Pitches } from "../types";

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
    label: `${ROLES[piece.role]} #${numberOf(piece.seq)}`,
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
