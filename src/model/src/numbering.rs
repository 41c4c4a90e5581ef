//! The numbers that users know calls by.
//!
//! A call's `seq` is its position in the trace, and orders it. Mostly that is its number too. In a
//! recording of a replay, a call has the number that it had in the capture, and one that the capture
//! lacks has a number beyond the capture's. No two calls share a number, but numbers need not rise.

use std::collections::BTreeMap;

use cltap_trace::{Call, Error, Reader, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Model;

/// Leaves room to add a position, and stays exact in JSON.
const MAX_NUMBER: u64 = 1 << 52;
/// Past these, a call counts as added.
const MAX_RUNS: usize = 1 << 22;
const MAX_ANNOUNCED: usize = 1 << 16;

/// Calls in a row that have kept numbers in a row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Run {
    seq: u64,
    number: u64,
    length: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Numbering {
    /// The capture's highest number; 0 where numbers are positions.
    last_kept: u64,
    /// In order of position.
    runs: Vec<Run>,
    /// Each run's first number, and its place in `runs`.
    by_number: BTreeMap<u64, usize>,
    /// The number of each thread's next call.
    #[serde(skip)]
    announced: FxHashMap<u32, u64>,
}

impl Numbering {
    /// Most traces show at their first call that there is nothing to read.
    pub fn of(trace: Trace) -> Result<Numbering, Error> {
        let mut reader = Reader::new(trace)?;
        let mut model = Model::default();
        while (model.latest_call() == 0 || model.numbering.is_kept())
            && let Some(step) = reader.advance()?
        {
            model.apply(&reader, step, &mut ());
        }
        Ok(model.numbering)
    }

    /// Whether the trace was made from another, so that numbers are not positions.
    #[inline]
    pub fn is_kept(&self) -> bool {
        self.last_kept != 0
    }

    /// The number of the call at this position.
    #[inline]
    pub fn number(&self, seq: u64) -> u64 {
        if !self.is_kept() || seq == 0 {
            return seq;
        }
        match self.runs[..self.runs.partition_point(|run| run.seq <= seq)].last() {
            Some(run) if seq - run.seq < run.length => run.number + (seq - run.seq),
            _ => self.last_kept.saturating_add(seq),
        }
    }

    /// Whether the call at this position is none of the capture's.
    #[inline]
    pub fn is_added(&self, seq: u64) -> bool {
        self.is_kept() && self.number(seq) > self.last_kept
    }

    /// The position of the call with this number, unless that has been left out.
    pub fn seq(&self, number: u64) -> Option<u64> {
        Some(self.seq_through(number)).filter(|&seq| self.number(seq) == number)
    }

    /// [`Numbering::seq`], or else the position of the nearest lower number that is left of the
    /// capture's, or 0. An added call will not do: its number is high wherever it stands.
    pub fn seq_through(&self, number: u64) -> u64 {
        let if_added = number.saturating_sub(self.last_kept);
        if self.number(if_added) == number {
            return if_added;
        }
        let Some((_, &index)) = self.by_number.range(..=number).next_back() else { return 0 };
        let run = self.runs[index];
        run.seq + (number - run.number).min(run.length - 1)
    }

    /// The capture's highest number, and each run's position, number and length, in order of position.
    pub fn table(&self) -> (u64, Vec<[u64; 3]>) {
        (self.last_kept, self.runs.iter().map(|run| [run.seq, run.number, run.length]).collect())
    }

    /// No call up to the position `seq` has a higher number.
    pub fn bound_through(&self, seq: u64) -> u64 {
        self.last_kept.saturating_add(seq)
    }

    /// Only a note ahead of the first call tells the capture's end, so no number ever changes.
    pub(crate) fn announce(&mut self, thread: u32, number: u64, last: u64, latest_call: u64) {
        if latest_call == 0 && !self.is_kept() && last <= MAX_NUMBER {
            self.last_kept = last;
        }
        self.announced.remove(&thread);
        if (1..=self.last_kept).contains(&number) && self.announced.len() < MAX_ANNOUNCED {
            self.announced.insert(thread, number);
        }
    }

    #[cold]
    pub(crate) fn enter(&mut self, call: &Call) {
        if !call.by_cltap() && !call.is_callback() {
            self.keep_announced(call.thread, call.seq);
        }
    }

    /// Of several calls that stand for one, the first keeps its number.
    fn keep_announced(&mut self, thread: u32, seq: u64) {
        let Some(number) = self.announced.remove(&thread) else { return };
        if self.seq(number).is_some() {
            return;
        }
        let has_room = self.runs.len() < MAX_RUNS;
        match self.runs.last_mut() {
            Some(run) if (run.seq + run.length, run.number + run.length) == (seq, number) => {
                run.length += 1
            }
            _ if has_room => {
                self.by_number.insert(number, self.runs.len());
                self.runs.push(Run { seq, number, length: 1 });
            }
            _ => {}
        }
    }

    pub(crate) fn footprint(&self) -> usize {
        2 * size_of_val(&self.runs[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_leads_back_to_its_call_whatever_is_announced() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..300 {
            let last = [40, 40, MAX_NUMBER][random.usize(..3)];
            let mut numbering = Numbering::default();
            let mut expected = Vec::new();
            let mut wish = 0_u64;
            for seq in 1..=60 {
                wish = match random.u32(..8) {
                    0 => [0, last, last + 1, u64::MAX][random.usize(..4)],
                    1 | 2 => random.u64(..45),
                    _ => wish.wrapping_add(1),
                };
                numbering.announce(1, wish, if seq == 1 { last } else { random.u64(..) }, seq - 1);
                numbering.keep_announced(1, seq);
                let is_kept = (1..=last).contains(&wish) && !expected.contains(&wish);
                expected.push(if is_kept { wish } else { last + seq });
            }
            for (seq, &number) in (1..).zip(&expected) {
                assert_eq!((numbering.number(seq), numbering.seq(number)), (number, Some(seq)));
                assert!(number <= numbering.bound_through(60));
            }
            let tried = (1..=40).chain(last + 1..=last + 60);
            for left_out in tried.filter(|number| !expected.contains(number)) {
                let kept = expected.iter().copied().filter(|&number| number <= last);
                let lower = kept.filter(|&number| number < left_out).max();
                assert_eq!(numbering.seq(left_out), None);
                assert_eq!(numbering.number(numbering.seq_through(left_out)), lower.unwrap_or(0));
            }
        }
    }

    #[test]
    fn numbers_are_positions_without_a_sound_first_note() {
        for (last, latest_call) in [(0, 0), (u64::MAX, 0), (9, 1)] {
            let mut numbering = Numbering::default();
            numbering.announce(1, 7, last, latest_call);
            numbering.keep_announced(1, 2);
            assert_eq!((numbering.number(2), numbering.seq(7)), (2, Some(7)));
        }
    }
}
