//! Folds the identical polls of a busy loop into one record each.
//!
//! A poll is written like any call, so that one that crashes is in the trace. If its bytes turn out
//! to equal an earlier poll's in the same run, that record's count goes up and the new bytes are
//! taken back. Any other record ends the run.

use std::ops::Range;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

/// A count and a span of ticks, both `u32`, follow a poll's exit.
pub const TALLY_BYTES: usize = 8;
const MAX_DISTINCT: usize = 4096;

/// Where a poll's entry and exit lie in the chunk, without their times.
#[derive(Clone)]
pub struct Poll {
    pub function: usize,
    pub entry: Range<usize>,
    pub exit: Range<usize>,
    pub exit_ticks: u64,
}

#[derive(Default)]
pub struct Run {
    /// The latest poll with each function and entry.
    polls: FxHashMap<(usize, u64), Poll>,
    /// Where the run's records end in the chunk.
    pub end: usize,
    pub deadline_ticks: u64,
}

impl Run {
    pub fn restart(&mut self, deadline_ticks: u64) {
        self.polls.clear();
        self.deadline_ticks = deadline_ticks;
    }

    /// The run's latest poll with the same entry.
    pub fn twin(&self, records: &[u8], function: usize, entry: Range<usize>) -> Option<&Poll> {
        let entry = &records[entry];
        self.polls
            .get(&(function, xxh3_64(entry)))
            .filter(|twin| records[twin.entry.clone()] == *entry)
    }

    /// Counts `poll` in its twin's record, if the outcome was the same too.
    pub fn fold(&self, records: &mut [u8], poll: &Poll) -> bool {
        let Some(twin) = self.twin(records, poll.function, poll.entry.clone()) else {
            return false;
        };
        if poll.exit_ticks > self.deadline_ticks
            || records[twin.exit.clone()] != records[poll.exit.clone()]
        {
            return false;
        }
        let [count, span] = records[twin.exit.end..][..TALLY_BYTES].as_chunks_mut().0 else {
            return false;
        };
        *count = (u32::from_le_bytes(*count) + 1).to_le_bytes();
        *span = (poll.exit_ticks.saturating_sub(twin.exit_ticks) as u32).to_le_bytes();
        true
    }

    pub fn add(&mut self, records: &[u8], poll: Poll) {
        self.end = poll.exit.end + TALLY_BYTES;
        if self.polls.len() < MAX_DISTINCT {
            self.polls.insert((poll.function, xxh3_64(&records[poll.entry.clone()])), poll);
        }
    }
}
