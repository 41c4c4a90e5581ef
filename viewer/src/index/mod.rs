//! The trace in segments that can each be read on their own.

mod build;
mod catalog;
mod checkpoints;
mod features;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result};
use cltap_api::Api;
use cltap_trace::{Call, Step};

use crate::row::{Facts, Row};
use crate::span::Lanes;
use crate::walk::Walker;
pub use catalog::{BuildLog, Catalog};
pub use features::{Feature, Features};

pub struct Segment {
    steps: u32,
    /// The calls that are entered in it.
    pub calls: Range<u64>,
    pub features: Features,
    /// What ends in it, merged to `grain` nanoseconds, and the time that this covers.
    pub spans: Lanes,
    pub grain: u64,
    pub extent: [u64; 2],
}

/// A call that was open at the end of a segment. Reading its own segment does not tell its result.
pub struct Straddler {
    pub facts: Facts<'static>,
    pub row: Row,
    /// The segment that it ends in.
    pub ends_in: Option<usize>,
}

#[derive(Default)]
pub struct Index {
    pub segments: Vec<Segment>,
    checkpoints: checkpoints::Checkpoints,
    pub straddlers: BTreeMap<u64, Straddler>,
    pub catalog: Catalog,
    api: Option<&'static Api>,
    /// The first and the last of the calls whose numbers are unbroken. Where a trace has dropped
    /// its start, the calls that were open then come before these.
    pub range: Option<[u64; 2]>,
    /// It is known once the index reaches the end.
    pub numbering: cltap_model::Numbering,
    pub duration: u64,
    /// The share of the file that has been read.
    pub progress: f64,
    /// The last segment reaches the end of what has been written.
    pub at_end: bool,
    pub live: bool,
    /// The process crashed, was killed, or left no sign of an exit.
    pub ended_badly: bool,
    /// Why the rest of the trace cannot be read.
    pub error: Option<String>,
    /// Changes whenever answers may.
    pub revision: u64,
}

impl Index {
    pub fn api(&self) -> &'static Api {
        self.api.unwrap_or_else(cltap_api::builtin)
    }

    /// The segment that a call is entered in, or the number of segments.
    pub fn segment_of(&self, seq: u64) -> usize {
        self.segments.partition_point(|segment| segment.calls.end <= seq)
    }

    /// A walker at the start of a segment.
    pub fn walker(&self, segment: usize) -> Result<Walker> {
        let (first, checkpoint) =
            self.checkpoints.nearest(segment).context("nothing is read yet")?;
        let mut walker = checkpoint.walker()?;
        for skipped in first..segment {
            self.walk(&mut walker, skipped, |_, _| ControlFlow::Continue(()))?;
        }
        if segment > first {
            self.checkpoints.remember(segment, &walker);
        }
        Ok(walker)
    }

    /// Takes a walker through the segment that it is at the start of, until `visit` breaks.
    pub fn walk(
        &self,
        walker: &mut Walker,
        segment: usize,
        mut visit: impl FnMut(&Walker, Step) -> ControlFlow<()>,
    ) -> Result<()> {
        for _ in 0..self.segments.get(segment).map_or(0, |segment| segment.steps) {
            match walker.step()? {
                Some(step) if visit(walker, step).is_continue() => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// Visits the calls that end in a segment.
    pub fn each_call(
        &self,
        segment: usize,
        mut visit: impl FnMut(&Walker, &Call) -> ControlFlow<()>,
    ) -> Result<()> {
        self.walk(&mut self.walker(segment)?, segment, |walker, step| match step {
            Step::Exit | Step::Abandon => visit(walker, walker.reader.call()),
            _ => ControlFlow::Continue(()),
        })
    }

    /// Gives `look` a call as it returns, or at the end of the trace if it never does.
    pub fn at_call<T>(&self, seq: u64, look: impl FnOnce(&Walker, &Call) -> T) -> Result<T> {
        self.at_call_with_notes(seq, |_| {}, look)
    }

    /// [`Index::at_call`] that tells `on_note` of the notes that were written in the call.
    pub fn at_call_with_notes<T>(
        &self,
        seq: u64,
        mut on_note: impl FnMut(&Walker),
        look: impl FnOnce(&Walker, &Call) -> T,
    ) -> Result<T> {
        let missing = || format!("the trace has no call {seq}");
        let last = self.segments.len().checked_sub(1).with_context(missing)?;
        let first =
            Some(self.segment_of(seq)).filter(|&first| first <= last).with_context(missing)?;
        let end = self.straddlers.get(&seq).map_or(first, |call| call.ends_in.unwrap_or(last));
        let mut read = |segment| -> Result<(Walker, bool)> {
            let mut walker = self.walker(segment)?;
            let mut ended = false;
            self.walk(&mut walker, segment, |walker, step| {
                let is_it = |call: &Call| call.seq == seq;
                match step {
                    Step::Exit | Step::Abandon => ended = is_it(walker.reader.call()),
                    Step::Note if walker.reader.enclosing_call().is_some_and(is_it) => {
                        on_note(walker)
                    }
                    _ => {}
                }
                if ended { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            Ok((walker, ended))
        };
        if first < end {
            read(first)?;
        }
        let (walker, ended) = read(end)?;
        let call = if ended {
            walker.reader.call()
        } else {
            walker.reader.open_calls().find(|call| call.seq == seq).with_context(missing)?
        };
        Ok(look(&walker, call))
    }
}
