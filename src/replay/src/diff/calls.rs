//! A trace's calls, cut down to what two runs of one program should agree on.

use std::hash::BuildHasher;
use std::path::Path;

use cltap_api::Role;
use cltap_model::Numbering;
use cltap_model::show::{Style, call_text};
use cltap_trace::{Call, Captured, Ending, Note, Step};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::arguments::{Argument, Comparable, is_context_creation};
use super::walk::{Strand, Walk};
use crate::Result;
use crate::addresses::Addresses;

#[derive(Clone, Default)]
pub struct Entry {
    pub seq: u64,
    pub strand: Strand,
    pub name: &'static str,
    pub role: Role,
    /// Hashes of [`Comparable`]'s parts.
    pub values: u64,
    pub objects: u64,
    pub opaque: Box<[u8]>,
    /// A hash of what it sent and received, which tells threads apart that make the same calls.
    pub data: u64,
    /// Whether it failed, and its status; `None` if it never returned.
    pub result: Option<(bool, i32)>,
}

impl Entry {
    fn succeeded(&self) -> bool {
        self.result == Some((false, 0))
    }

    fn makes_program(&self) -> bool {
        self.name.starts_with("clCreateProgramWith")
    }
}

#[derive(Default)]
pub struct Calls {
    pub entries: Vec<Entry>,
    pub addresses: Addresses,
    pub numbering: Numbering,
    pub is_capture: bool,
    pub is_replay: bool,
    pub ending: Option<Ending>,
    pub is_whole: bool,
}

/// A call as `dump` shows it, and its arguments.
pub struct Shown {
    pub number: u64,
    pub text: String,
    pub arguments: Vec<Argument>,
}

/// The calls with these numbers.
pub fn show(path: &Path, seqs: &[u64]) -> Result<FxHashMap<u64, Shown>> {
    let mut walk = Walk::open(path)?;
    let mut shown = FxHashMap::default();
    let mut visit = |walk: &Walk, call: &Call| {
        if seqs.contains(&call.seq) {
            let mut text = String::new();
            call_text(&mut text, &walk.model, walk.reader.trace(), call, Style::Brief);
            let number = walk.model.numbering.number(call.seq);
            shown.insert(call.seq, Shown { number, text, arguments: Argument::all(walk, call) });
        }
    };
    while let Some(step) = walk.advance()? {
        if step == Step::Exit {
            visit(&walk, walk.reader.call());
        }
    }
    for call in walk.reader.open_calls() {
        visit(&walk, call);
    }
    Ok(shown)
}

/// See [`Entry::result`]. A process that exits catches its other threads wherever they are, so a
/// call of theirs that waits for nothing counts as if it had succeeded.
fn result(walk: &Walk, call: &Call) -> Option<(bool, i32)> {
    if call.end.is_some() {
        return Some((call.failed(), call.status));
    }
    let exiting = walk.model.program.exiting;
    let is_caught = exiting.is_some_and(|(thread, _)| thread != call.thread) && !call.blocks();
    is_caught.then_some((false, 0))
}

/// Queries, reference counts and the making of kernels vary with the driver, or with a garbage
/// collector. They count only where they go wrong.
fn matters(walk: &Walk, call: &Call) -> bool {
    let name = &call.function.name;
    let role = call.function.role;
    let is_query = name.starts_with("clGet") || name.starts_with("clUnload");
    let varies = matches!(role, Role::Retain | Role::Release) || name.starts_with("clCreateKernel");
    let is_stuck = result(walk, call).is_none();
    !call.by_cltap() && !call.is_callback() && (is_stuck || !(is_query || varies && !call.failed()))
}

#[derive(Default)]
struct Collector {
    calls: Calls,
    arguments: Comparable,
    /// Strands whose last call asked about an event.
    polling: FxHashSet<Strand>,
    /// See [`Entry::data`]; by call.
    data: FxHashMap<u64, u64>,
    /// The calls whose data comes later, by ticket.
    awaited: FxHashMap<u64, u64>,
}

impl Collector {
    fn add_call(&mut self, walk: &Walk, call: &Call) {
        let strand = walk.strand(call);
        let role = call.function.role;
        if call.function.name == "clGetEventInfo" {
            self.polling.insert(strand);
        }
        if !matters(walk, call) {
            return;
        }
        // Whether a program flushes or waits after a poll, and how often, depends on the answer.
        let may_follow_poll = matches!(role, Role::Flush | Role::Wait | Role::Finish);
        if may_follow_poll && call.succeeded() && self.polling.contains(&strand) {
            return;
        }
        self.polling.remove(&strand);
        self.arguments.clear();
        for index in 0..call.function.params.len() {
            self.arguments.add_parameter(walk, call, index);
        }
        self.calls.entries.push(Entry {
            seq: call.seq,
            strand,
            name: if is_context_creation(call) { "clCreateContext" } else { &call.function.name },
            role,
            values: FxBuildHasher.hash_one(&self.arguments.values),
            objects: FxBuildHasher.hash_one(&self.arguments.objects),
            opaque: self.arguments.opaque[..].into(),
            data: 0,
            result: result(walk, call),
        });
    }

    fn add_note(&mut self, note: &Note, seq: u64) {
        let Note::Captured(captured) = note else { return };
        let (seq, content) = match &**captured {
            Captured::Awaited { ticket } => {
                self.awaited.insert(*ticket, seq);
                return;
            }
            Captured::Stored { content, .. } => (seq, content),
            Captured::Loaded { ticket, content, .. } => {
                (*ticket.and_then(|ticket| self.awaited.get(&ticket)).unwrap_or(&seq), content)
            }
            _ => return,
        };
        let data = self.data.entry(seq).or_default();
        *data = data.wrapping_add(content.digest);
    }
}

impl Calls {
    pub fn read(path: &Path) -> Result<Calls> {
        let mut walk = Walk::open(path)?;
        let mut collector = Collector::default();
        while let Some(step) = walk.advance()? {
            if step == Step::Exit {
                let call = walk.reader.call();
                collector.calls.addresses.learn(&walk.model, call, |id| walk.ordinal(id));
                collector.add_call(&walk, call);
            } else if let (Step::Note, Some(call)) = (step, walk.reader.enclosing_call()) {
                collector.add_note(walk.reader.note(), call.seq);
            }
        }
        for call in walk.reader.open_calls() {
            collector.add_call(&walk, call);
        }

        let Collector { mut calls, data, .. } = collector;
        calls.entries.sort_by_key(|entry| entry.seq);
        for entry in &mut calls.entries {
            entry.data = data.get(&entry.seq).copied().unwrap_or(0);
        }
        let program = &walk.model.program;
        let trace = walk.reader.trace();
        Ok(Calls {
            is_capture: program.process.capture,
            is_replay: program.name() == "cltap"
                && program.process.command.get(1).is_some_and(|word| word == "replay"),
            ending: trace.ending(),
            numbering: walk.model.numbering.clone(),
            is_whole: cltap_hazards::describe_state(trace).is_none(),
            ..calls
        })
    }

    /// A replay adds waits of its own.
    pub fn drop_waits(&mut self) {
        self.entries.retain(|entry| entry.role != Role::Wait || !entry.succeeded());
    }

    /// Whether one run found binaries in the program's own cache that the other had to build.
    pub fn differs_in_cache(&self, other: &Calls) -> bool {
        let [a, b] = [self, other].map(|calls| {
            Vec::from_iter(calls.entries.iter().filter(|e| e.makes_program()).map(|e| e.name))
        });
        let sources = |names: &[&str]| names.iter().filter(|n| !n.ends_with("Binary")).count();
        sources(&a) != sources(&b) && a.iter().chain(&b).any(|name| name.ends_with("Binary"))
    }

    pub fn drop_builds(&mut self) {
        let builds = |entry: &Entry| entry.makes_program() || entry.role == Role::Build;
        self.entries.retain(|entry| !builds(entry) || !entry.succeeded());
    }
}
