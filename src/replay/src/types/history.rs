//! The types that each piece of memory has had.

use std::ops::Range;

use cltap_api::Extent;
use cltap_model::ObjectId;
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::Type;

/// After this many, nothing has a type.
const MAX_CHANGES: usize = 1 << 21;
/// A question is given up after this many changes of its memory.
const MAX_LOOKED_AT: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Cause {
    Kernel,
    /// It wrote all of the span.
    Transfer,
    /// It wrote rows with gaps between them, which keep what they held.
    Rows(Extent),
    /// What the map itself gives is as it was. Later, the host may have put anything there.
    Map,
}

struct Change {
    seq: u64,
    span: Range<u64>,
    new: Option<Type>,
    cause: Cause,
}

impl Change {
    fn meets(&self, span: &Range<u64>) -> bool {
        self.span.start < span.end && span.start < self.span.end
    }
}

#[derive(Default)]
pub struct History {
    /// By storage, in order of their calls.
    changes: FxHashMap<ObjectId, Vec<Change>>,
    count: usize,
    /// The first call that there was no room for.
    full_at: Option<u64>,
    /// The latest call that has changed any, and which.
    latest: (u64, Vec<ObjectId>),
}

impl History {
    pub fn bind(&mut self, seq: u64, storage: ObjectId, span: Range<u64>, new: Option<Type>) {
        self.add(storage, Change { seq, span, new, cause: Cause::Kernel });
    }

    pub fn write(&mut self, seq: u64, storage: ObjectId, extent: Extent, new: Option<Type>) {
        let span = extent.span();
        let is_solid = extent.bytes() == span.end - span.start;
        let cause = if is_solid { Cause::Transfer } else { Cause::Rows(extent) };
        self.add(storage, Change { seq, span, new, cause });
    }

    pub fn hand_to_host(&mut self, seq: u64, storage: ObjectId, span: Range<u64>) {
        self.add(storage, Change { seq, span, new: None, cause: Cause::Map });
    }

    fn add(&mut self, storage: ObjectId, change: Change) {
        if self.count == MAX_CHANGES {
            self.full_at.get_or_insert(change.seq);
            return;
        }
        let changes = self.changes.entry(storage).or_default();
        let repeats = |last: &Change| {
            last.cause == Cause::Kernel
                && (&last.span, &last.new, last.cause) == (&change.span, &change.new, change.cause)
        };
        if change.span.is_empty() || changes.last().is_some_and(repeats) {
            return;
        }
        if self.latest.0 != change.seq {
            self.latest = (change.seq, Vec::new());
        }
        self.latest.1.push(storage);
        self.count += 1;
        changes.push(change);
    }

    /// Undoes the changes of a call that has failed.
    pub fn take_back(&mut self, seq: u64) {
        if self.latest.0 == seq {
            for storage in self.latest.1.drain(..) {
                self.changes.get_mut(&storage).and_then(Vec::pop);
            }
        }
    }

    /// The changes up to the call `seq`, and the later ones.
    fn around(&self, seq: u64, storage: ObjectId) -> Option<(&[Change], &[Change])> {
        let is_known = self.full_at.is_none_or(|full_at| seq < full_at);
        let changes = self.changes.get(&storage).filter(|_| is_known)?;
        Some(changes.split_at(changes.partition_point(|change| change.seq <= seq)))
    }

    /// The one type that all of these bytes have after the call `seq`.
    pub fn at(&self, seq: u64, storage: ObjectId, extent: Extent) -> Option<Type> {
        let (earlier, _) = self.around(seq, storage)?;
        let mut left = RangeSet::from_iter(Some(extent.span()).filter(|span| !span.is_empty()));
        let mut found: Option<&Type> = None;
        for change in earlier.iter().rev().take(MAX_LOOKED_AT) {
            if !left.overlaps(&change.span) || (change.cause == Cause::Map && change.seq == seq) {
                continue;
            }
            let new = change.new.as_ref()?;
            if found.get_or_insert(new).number != new.number {
                return None;
            }
            match change.cause {
                Cause::Rows(rows) if rows != extent => {}
                _ => left.remove(change.span.clone()),
            }
            if left.is_empty() {
                return found.cloned();
            }
        }
        None
    }

    /// The type that a kernel gives these bytes after the call `seq`, before anything else writes them.
    pub fn next(&self, seq: u64, storage: ObjectId, span: Range<u64>) -> Option<Type> {
        let (_, later) = self.around(seq, storage)?;
        let next = later.iter().take(MAX_LOOKED_AT).find(|change| change.meets(&span))?;
        let covers = next.span.start <= span.start && span.end <= next.span.end;
        next.new.clone().filter(|_| next.cause == Cause::Kernel && covers)
    }
}

#[cfg(test)]
mod tests {
    use cltap_api::Number;

    use super::*;

    #[test]
    fn a_span_has_a_type_only_if_each_of_its_bytes_has_that_one() {
        let mut random = fastrand::Rng::with_seed(2);
        let storage: ObjectId = "mem#1".parse().unwrap();
        let numbers = [None, "f32".parse().ok(), "f32".parse().ok(), "i32".parse().ok()];
        for _ in 0..300 {
            let mut history = History::default();
            let mut states = vec![[None::<Number>; 24]];
            for seq in 1..=8 {
                let mut bytes = states[states.len() - 1];
                let start = random.u64(..8);
                let extent = Extent::linear(start, random.u64(..=24 - start));
                let number = numbers[random.usize(..4)];
                let new = number.map(|number| Type { number, basis: "".into() });
                match random.bool() {
                    true => history.bind(seq, storage, extent.span(), new),
                    false => history.write(seq, storage, extent, new),
                }
                if random.u32(..5) == 0 {
                    history.take_back(seq);
                } else {
                    bytes[start as usize..extent.span().end as usize].fill(number);
                }
                states.push(bytes);
            }
            for (seq, bytes) in (0..).zip(states) {
                let start = random.usize(..16);
                let asked = &bytes[start..start + random.usize(1..8)];
                let expected = asked[0].filter(|_| asked.iter().all(|byte| *byte == asked[0]));
                let found =
                    history.at(seq, storage, Extent::linear(start as u64, asked.len() as u64));
                assert_eq!(found.map(|found| found.number), expected);
            }
        }
    }
}
