//! What the timeline draws, and how spans too close to tell apart merge.

use std::collections::BTreeMap;
use std::sync::Arc;

use cltap_model::CallRef;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", content = "number", rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Lane {
    Thread(u32),
    UserEvents,
    /// Commands from their enqueue until the host knew that they were over.
    Queue(u64),
    /// The same queue's commands as the device timed them.
    Device(u64),
}

/// A merged span has the greatest of its parts'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "SpanState"))]
pub enum State {
    Done,
    Waiting,
    Unfinished,
    /// It waits for something that is stalled.
    Behind,
    Failed,
    Stalled,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Span {
    pub seq: u64,
    pub start: u64,
    pub end: u64,
    pub function: &'static str,
    pub kernel: Option<Arc<str>>,
    /// The call whose command this one waits for, or 0.
    pub after: u64,
    /// How many it stands for; the other fields are the first one's.
    pub count: u32,
    pub state: State,
}

impl Span {
    #[inline]
    pub fn new(call: CallRef, start: u64, end: u64, state: State) -> Span {
        let function = call.function.name.as_str();
        let end = end.max(start);
        Span { seq: call.seq, start, end, function, kernel: None, after: 0, count: 1, state }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lanes(pub BTreeMap<Lane, Vec<Span>>);

impl Lanes {
    #[inline]
    pub fn push(&mut self, lane: Lane, span: Span) {
        self.0.entry(lane).or_default().push(span);
    }

    /// From the earliest start to the latest end.
    pub fn extent(&self) -> [u64; 2] {
        let spans = self.0.values().flatten();
        spans.fold([u64::MAX, 0], |[from, to], span| [from.min(span.start), to.max(span.end)])
    }

    /// Adds those of `other` that reach into `from..=to`.
    pub fn take_from(&mut self, other: &Lanes, [from, to]: [u64; 2]) {
        for (&lane, spans) in &other.0 {
            let mut seen = spans.iter().filter(|s| s.start <= to && s.end >= from).peekable();
            if seen.peek().is_some() {
                self.0.entry(lane).or_default().extend(seen.cloned());
            }
        }
    }

    /// Leaves each lane `most` spans at most, merging from `grain` nanoseconds up. Gives the
    /// coarsest grain that it took, or 0 if nothing was merged.
    pub fn coarsen(&mut self, grain: u64, most: usize) -> u64 {
        let coarsen = |spans: &mut Vec<Span>| {
            spans.sort_by_key(|span| span.start);
            let mut used = 0u64;
            while spans.len() > most.max(1) {
                used = used.saturating_mul(2).max(grain).max(1);
                merge(spans, used);
            }
            spans.shrink_to_fit();
            used
        };
        self.0.values_mut().map(coarsen).max().unwrap_or(0)
    }
}

/// Neighbours become one where both their starts and their ends are within `grain`.
fn merge(spans: &mut Vec<Span>, grain: u64) {
    spans.dedup_by(|next, kept| {
        let alike = next.start - kept.start <= grain && next.end.abs_diff(kept.end) <= grain;
        if alike {
            kept.end = kept.end.max(next.end);
            kept.count = kept.count.saturating_add(next.count);
            kept.state = kept.state.max(next.state);
            kept.after = 0;
        }
        alike
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merging_keeps_the_count_the_extent_and_the_worst_state() {
        let mut random = fastrand::Rng::with_seed(7);
        let function = &cltap_api::builtin().functions[0];
        for _ in 0..200 {
            let mut lanes = Lanes::default();
            let count = random.u32(1..500);
            let most = random.usize(..50);
            let failed = random.u32(..count);
            for seq in 0..count {
                let call = CallRef { seq: seq.into(), thread: 1, function, caller: 0, stack: 0 };
                let start = random.u64(..1 << 40);
                let length = 1 << random.u32(..62);
                let state = if seq == failed { State::Failed } else { State::Done };
                lanes.push(Lane::Thread(1), Span::new(call, start, start + length, state));
            }
            let extent = lanes.extent();
            lanes.coarsen(random.u64(..1000), most);
            let spans = &lanes.0[&Lane::Thread(1)];
            assert!(spans.len() <= most.max(1));
            assert_eq!(spans.iter().map(|span| span.count).sum::<u32>(), count);
            assert_eq!(spans.iter().filter(|span| span.state == State::Failed).count(), 1);
            assert_eq!(lanes.extent(), extent);
        }
    }
}
