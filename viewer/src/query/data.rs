//! Which captured data there is around a call.

use serde::Serialize;

use crate::data::Piece;
use crate::index::Index;
use crate::name::Name;

/// On each side of the call.
const PIECES: usize = 50;
const MAX_OBJECTS: usize = 500;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Captures<'a> {
    /// Those that have any data.
    objects: Vec<Name>,
    /// The one asked for, or else the one whose data is nearest to the call.
    object: Option<Name>,
    pieces: &'a [Piece],
}

impl Index {
    pub fn captures(&self, seq: u64, object: Option<Name>) -> Captures<'_> {
        let all = &self.catalog.pieces;
        let distance = |pieces: &[Piece]| match pieces.partition_point(|piece| piece.seq <= seq) {
            0 => (true, pieces.first().map_or(u64::MAX, |piece| piece.seq - seq)),
            after => (false, seq - pieces[after - 1].seq),
        };
        let object = object.or_else(|| Some(*all.iter().min_by_key(|entry| distance(entry.1))?.0));
        let pieces = object.and_then(|name| all.get(&name)).map_or(&[][..], Vec::as_slice);
        let middle = pieces.partition_point(|piece| piece.seq <= seq);
        let pieces = &pieces[middle.saturating_sub(PIECES)..pieces.len().min(middle + PIECES)];
        Captures { objects: all.keys().copied().take(MAX_OBJECTS).collect(), object, pieces }
    }
}
