//! The few things that the index keeps for the whole trace: names, build logs and captured data.

use std::collections::{BTreeMap, BTreeSet};

use cltap_api::Kind;
use cltap_model::Model;
use cltap_model::show::printable;
use cltap_trace::{Call, Note};
use serde::Serialize;

use crate::data::{Piece, PieceFinder};
use crate::name::Name;
use crate::row::Facts;
use crate::walk::Walker;

/// Of threads and of kernels, for the filters' menus.
const MAX_NAMES: usize = 2000;
const MAX_LOG_BYTES: usize = 32 << 20;

#[derive(Clone, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct BuildLog {
    pub device: String,
    pub text: String,
}

#[derive(Default)]
pub struct Catalog {
    pub program: String,
    pub capture: bool,
    pub threads: BTreeMap<u32, String>,
    pub kernels: BTreeSet<String>,
    pub logs: BTreeMap<Name, Vec<BuildLog>>,
    /// Each object's, in order of their calls.
    pub pieces: BTreeMap<Name, Vec<Piece>>,
    /// Captured data or build logs went past their limits.
    pub overflowed: bool,
}

/// What has been found since it was last published.
#[derive(Default)]
pub struct Cataloguer {
    new: Catalog,
    finder: PieceFinder,
    last_thread: u32,
    log_bytes: usize,
    /// Logs that are noted before their program exists, as a link's are, by its handle.
    logs: Vec<(u64, BuildLog)>,
}

impl Cataloguer {
    pub fn thread(&mut self, thread: u32) {
        self.last_thread = thread;
        self.new.threads.entry(thread).or_default();
    }

    #[inline]
    pub fn call(&mut self, walker: &Walker, call: &Call, facts: &Facts<'_>) {
        if call.thread != self.last_thread {
            self.thread(call.thread);
        }
        let launched = facts.kernel.as_deref().filter(|_| call.function.enqueues);
        if let Some(name) = launched.filter(|&name| !self.new.kernels.contains(name)) {
            self.new.kernels.insert(name.into());
        }
        self.finder.call(walker, call);
        if !self.logs.is_empty() && call.function.role == cltap_api::Role::Build {
            self.place_logs(&walker.world.model);
        }
    }

    pub fn note(&mut self, walker: &Walker) {
        let model = &walker.world.model;
        match walker.reader.note() {
            Note::Thread { name, .. } => {
                self.new.threads.insert(walker.reader.thread(), printable(name));
            }
            Note::BuildLog { program, device, log } => {
                self.log_bytes += log.len() + size_of::<BuildLog>();
                self.new.overflowed |= self.log_bytes > MAX_LOG_BYTES;
                let device = model.program.devices.get(device).map(|device| device.name.clone());
                let log = BuildLog { device: device.unwrap_or_default(), text: log.clone() };
                if self.log_bytes <= MAX_LOG_BYTES {
                    self.logs.push((*program, log));
                }
                if walker.reader.enclosing_call().is_none_or(|call| call.function.errcode.is_none())
                {
                    self.place_logs(model);
                }
            }
            note => self.finder.note(walker, note),
        }
    }

    fn place_logs(&mut self, model: &Model) {
        for (program, log) in self.logs.drain(..) {
            if let Some(id) = model.objects.find(Kind::Program, program) {
                self.new.logs.entry(id.into()).or_default().push(log);
            }
        }
    }

    pub fn publish(&mut self, catalog: &mut Catalog, model: &Model) {
        let new = std::mem::take(&mut self.new);
        catalog.program = model.program.name();
        catalog.capture = model.program.process.capture;
        for (thread, name) in new.threads {
            if catalog.threads.len() < MAX_NAMES {
                let known = catalog.threads.entry(thread).or_default();
                if !name.is_empty() {
                    *known = name;
                }
            }
        }
        let room = MAX_NAMES.saturating_sub(catalog.kernels.len());
        catalog.kernels.extend(new.kernels.into_iter().take(room));
        for (program, logs) in new.logs {
            catalog.logs.entry(program).or_default().extend(logs);
        }
        let left_pieces_out = self.finder.publish(&mut catalog.pieces);
        catalog.overflowed |= new.overflowed || left_pieces_out;
    }
}
