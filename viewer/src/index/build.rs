//! The pass that builds the index.

use std::sync::{PoisonError, RwLock};

use cltap_trace::{Call, Ending, Error, Reader, Step};
use rustc_hash::FxHashSet;

use super::catalog::Cataloguer;
use super::{Features, Index, Segment, Straddler};
use crate::span::Lanes;
use crate::walk::Walker;
use crate::{LIVE_PAUSE, Viewer};

/// A call is two steps. Reading a segment takes a few milliseconds.
const STEPS: u32 = 1 << 16;
/// The spans that a segment's summary keeps, shared among its lanes.
const SUMMARY_SPANS: usize = 256;

struct Builder<'a> {
    index: &'a RwLock<Index>,
    walker: Walker,
    cataloguer: Cataloguer,
    /// The segment under way.
    number: usize,
    steps: u32,
    first_call: u64,
    features: Features,
    range: Option<[u64; 2]>,
    /// Straddlers that have not ended, and those that have since the last publication.
    open: FxHashSet<u64>,
    ended: Vec<Straddler>,
}

impl Viewer {
    /// Indexes the trace, and keeps up with it for as long as it grows.
    pub(crate) fn follow_calls(&self, reader: Reader) {
        let was_live = reader.trace().is_live();
        let mut builder = Builder::new(&self.index, reader);
        while builder.read_all() && builder.walker.reader.trace().is_live() {
            std::thread::sleep(LIVE_PAUSE);
        }
        // A live reader may have ordered calls of different threads as no later one will.
        let reopened = was_live.then(|| self.reopen(builder.walker.reader.trace())).flatten();
        if let Some(reader) = reopened.and_then(|trace| Reader::new(trace).ok()) {
            let mut index = Index::of(reader);
            index.revision = self.index().revision + 1;
            *self.index.write().unwrap_or_else(PoisonError::into_inner) = index;
        }
        self.index.write().unwrap_or_else(PoisonError::into_inner).live = false;
    }
}

impl Index {
    /// The index of what the trace holds now.
    pub fn of(reader: Reader) -> Index {
        let index = RwLock::default();
        Builder::new(&index, reader).read_all();
        index.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Builder<'_> {
    fn new(index: &RwLock<Index>, reader: Reader) -> Builder<'_> {
        let walker = Walker { spans: Some(Lanes::default()), ..Walker::new(reader) };
        let mut shared = index.write().unwrap_or_else(PoisonError::into_inner);
        shared.checkpoints.offer(0, &walker);
        shared.api = Some(walker.reader.trace().api());
        shared.live = walker.reader.trace().is_live();
        Builder {
            index,
            walker,
            cataloguer: Cataloguer::default(),
            number: 0,
            steps: 0,
            first_call: 0,
            features: Features::new(Default::default()),
            range: None,
            open: FxHashSet::default(),
            ended: Vec::new(),
        }
    }

    /// Reads and publishes all that has been written. Gives whether that went well.
    fn read_all(&mut self) -> bool {
        let before = (self.number, self.steps);
        let error = self.read().err();
        if error.is_some() || before != (self.number, self.steps) || before == (0, 0) {
            self.publish(true, error.as_ref());
        }
        error.is_none()
    }

    fn read(&mut self) -> Result<(), Error> {
        if self.walker.reader.trace().is_live() {
            self.walker.reader.catch_up(true)?;
        }
        while let Some(step) = self.walker.step()? {
            self.take_in(step);
            self.steps += 1;
            if self.steps == STEPS {
                self.publish(false, None);
            }
        }
        Ok(())
    }

    #[inline]
    fn take_in(&mut self, step: Step) {
        let walker = &self.walker;
        match step {
            Step::Enter => {
                let seq = walker.reader.call().seq;
                let range = self.range.filter(|range| seq <= range[1].saturating_add(1));
                self.range = Some(range.map_or([seq; 2], |[first, last]| [first, last.max(seq)]));
            }
            Step::Exit | Step::Abandon => {
                let call = walker.reader.call();
                let facts = walker.facts(call);
                self.features.add(&facts);
                self.cataloguer.call(walker, call, &facts);
                if !self.open.is_empty() && self.open.remove(&call.seq) {
                    self.ended.push(straddler(walker, call, Some(self.number)));
                }
            }
            Step::Note => self.cataloguer.note(walker),
            _ => {}
        }
    }

    /// Shows queries the segment under way. Unless the trace ends there for now, the next begins.
    fn publish(&mut self, at_end: bool, error: Option<&Error>) {
        let gathered = self.walker.spans.get_or_insert_default();
        let mut spans = if at_end { gathered.clone() } else { std::mem::take(gathered) };
        if at_end {
            self.walker.add_unfinished(&mut spans, &[]);
        }
        let extent = spans.extent();
        let each = SUMMARY_SPANS / spans.0.len().max(1);
        let grain = spans.coarsen(extent[1].saturating_sub(extent[0]) / each.max(1) as u64, each);
        let next_call = self.range.map_or(0, |range| range[1] + 1);
        let calls = self.first_call..next_call;
        let features = self.features.clone();
        let segment = Segment { steps: self.steps, calls, features, spans, grain, extent };

        let walker = &self.walker;
        let trace = self.walker.reader.trace();
        let mut opened = Vec::new();
        for call in walker.reader.open_calls() {
            let is_new = self.open.insert(call.seq);
            if is_new {
                opened.push(straddler(walker, call, None));
            }
        }
        let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
        for straddler in self.ended.drain(..).chain(opened) {
            self.cataloguer.thread(straddler.row.thread);
            index.straddlers.insert(straddler.row.seq, straddler);
        }
        index.segments.truncate(self.number);
        index.segments.push(segment);
        self.cataloguer.publish(&mut index.catalog, &walker.world.model);
        index.range = self.range;
        index.duration = walker.now();
        index.at_end = at_end;
        if at_end {
            index.numbering = walker.world.model.numbering.clone();
        }
        index.progress = walker.reader.progress() as f64 / trace.file_size().max(1) as f64;
        index.error = error.map(Error::to_string);
        index.revision += 1;
        index.ended_badly = match trace.ending() {
            Some(ending) => matches!(ending, Ending::Signaled(_) | Ending::KilledForStall),
            None => at_end && !trace.is_live() && walker.world.model.program.exiting.is_none(),
        };
        if !at_end {
            self.number += 1;
            self.steps = 0;
            self.first_call = next_call;
            self.features = Features::new(self.features.after);
            index.checkpoints.offer(self.number, walker);
        }
    }
}

fn straddler(walker: &Walker, call: &Call, ends_in: Option<usize>) -> Straddler {
    Straddler { facts: walker.facts(call).into_owned(), row: walker.row(call), ends_in }
}
