//! Walks a trace, and gives its threads and objects names that do not depend on timing.

use std::path::Path;

use cltap_api::Kind;
use cltap_model::{Model, ObjectId};
use cltap_trace::{Call, Reader, Step, Trace};
use rustc_hash::FxHashMap;

use crate::Result;

/// Calls that follow each other in the same order in every run. A driver runs a callback on any
/// thread, the program's included, so each callback's calls are a strand of their own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Strand {
    Thread(u32),
    /// By the number of the callback's call.
    Callback(u64),
}

impl Default for Strand {
    fn default() -> Strand {
        Strand::Thread(1)
    }
}

pub struct Walk {
    pub reader: Reader,
    pub model: Model,
    /// Each thread's open callbacks, outermost first.
    callbacks: FxHashMap<u32, Vec<u64>>,
    made: FxHashMap<(Strand, Kind), u64>,
    ordinals: FxHashMap<ObjectId, u64>,
    /// Each command buffer's sync points, and their places among those that it has given.
    sync_points: FxHashMap<ObjectId, FxHashMap<u64, u64>>,
}

impl Walk {
    pub fn open(path: &Path) -> Result<Walk> {
        Ok(Walk {
            reader: Reader::new(Trace::open(path)?)?,
            model: Model::default(),
            callbacks: FxHashMap::default(),
            made: FxHashMap::default(),
            ordinals: FxHashMap::default(),
            sync_points: FxHashMap::default(),
        })
    }

    pub fn advance(&mut self) -> Result<Option<Step>> {
        let Some(step) = self.reader.advance()? else { return Ok(None) };
        self.model.apply(&self.reader, step, &mut ());
        if !matches!(step, Step::Enter | Step::Exit) {
            return Ok(Some(step));
        }
        let call = self.reader.call();
        if call.is_callback() {
            let open = self.callbacks.entry(call.thread).or_default();
            if step == Step::Enter { open.push(call.seq) } else { _ = open.pop() }
        } else if let Some(id) = self.model.frame().returned().filter(|_| !call.by_cltap())
            && matches!(id.kind, Kind::Mem | Kind::Svm | Kind::Sampler)
        {
            let made = self.made.entry((self.strand(call), id.kind)).or_default();
            *made += 1;
            self.ordinals.insert(id, *made);
        } else if step == Step::Exit
            && let Some(command_buffer) = self.model.frame().first(Kind::CommandBuffer)
            && let Some(point) = call.arg("sync_point").item(0).number()
            && call.succeeded()
        {
            let points = self.sync_points.entry(command_buffer).or_default();
            points.insert(point, points.len() as u64);
        }
        Ok(Some(step))
    }

    /// Of the call that has just returned, or of an open one.
    pub fn strand(&self, call: &Call) -> Strand {
        let open = self.callbacks.get(&call.thread).into_iter().flatten();
        let around = open.rev().find(|&&callback| callback < call.seq);
        around.map_or(Strand::Thread(call.thread), |&callback| Strand::Callback(callback))
    }

    /// For a sync point that the call names. Some drivers number them differently in each run.
    pub fn place_of_sync_point(&self, call: &Call, point: u64) -> Option<u64> {
        let command_buffer = self.model.frame_of(call)?.first(Kind::CommandBuffer)?;
        self.sync_points.get(&command_buffer)?.get(&point).copied()
    }

    /// Counts the objects of its kind that its strand has made, from 1, where a kernel can be given
    /// such an object. Unlike its number, this does not change with what other threads do meanwhile.
    pub fn ordinal(&self, id: ObjectId) -> Option<u64> {
        self.ordinals.get(&id).copied()
    }
}
