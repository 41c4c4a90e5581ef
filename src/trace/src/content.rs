//! Captured bytes. They lie in data chunks, which readers of records step over; a note holds only
//! a reference.

use serde::{Deserialize, Serialize};

/// Bytes in the trace's data. [`crate::Data`] fetches them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    /// Positions in the data and lengths, in order.
    pub(crate) runs: Vec<(u64, u64)>,
    /// The same for equal bytes, in any trace.
    pub digest: u64,
}

impl Content {
    /// Content is stored, and recognised again, in pieces of this size.
    pub const PIECE: usize = 256 << 10;

    pub fn size(&self) -> u64 {
        self.runs.iter().fold(0, |size, run| size.saturating_add(run.1))
    }

    pub(crate) fn push(&mut self, position: u64, length: u64, hash: u128) {
        self.digest = xxhash_rust::xxh3::xxh3_64_with_seed(&hash.to_le_bytes(), self.digest);
        match self.runs.last_mut() {
            Some(last) if last.0 + last.1 == position => last.1 += length,
            _ => self.runs.push((position, length)),
        }
    }
}
