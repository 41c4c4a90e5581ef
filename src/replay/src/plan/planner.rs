//! Follows a trace, and puts steps in order.
//!
//! A call takes the place of its entry, but is complete only at its exit; so steps wait in a queue
//! until all before them are.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use cltap_api::{Extent, Function, Kind, Role, builtin};
use cltap_hazards::{describe_state, plural};
use cltap_model::show::printable;
use cltap_model::{CommandId, Model, ObjectId};
use cltap_trace::{Content, Moment, Note, Reader, Trace};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::callbacks::{self, Registered};
use super::memory::Addresses;
use super::outputs::Outputs;
use super::uploads::Uploads;
use super::values::Checked;
use super::{Action, Call, Expect, Origin, Plan, Step};
use crate::Result;
use crate::error::cannot;

/// Stands for whichever thread is free.
const ANY_WORKER: usize = usize::MAX;
const MAX_WORKERS: usize = 4096;

pub(super) type Actions = SmallVec<[Action; 1]>;

/// A call of the program's that has been entered.
pub(super) struct Open {
    pub seq: u64,
    worker: usize,
    /// Its place in the queue, and the count of `overtakers` by then.
    slot: Option<(usize, u64)>,
    pub may_wait: bool,
    /// How many of the calls that it is inside may wait.
    outer_waits: usize,
    pub has_returned: bool,
    pub is_apart: bool,
    /// `Ok(None)` for a call that a replay does without.
    pub draft: Checked<Option<Box<Call>>>,
    pub command: Option<CommandId>,
    /// Its command waits for a user event that is not set.
    pub is_gated: bool,
    /// It asks for the times of a command that is not known to be over.
    pub asks_of_pending: bool,
    /// What it reads from a memory object into host memory.
    pub origin: Origin,
    /// The storage that it uploads to, where in it, and from which host memory.
    pub upload: Option<(ObjectId, Extent, Extent)>,
    /// What notes have told so far.
    pub stored: Vec<(Extent, Content)>,
    pub loaded: Vec<(Extent, Content)>,
    pub code: Vec<Content>,
    pub readings: Vec<(u64, u64, Moment)>,
    pub shared_size: u64,
    pub ticket: Option<u64>,
    pub settled: Vec<(u64, Option<CommandId>)>,
}

/// A command whose end a note will tell.
pub(super) struct Awaited {
    pub seq: u64,
    pub command: Option<CommandId>,
    pub origin: Origin,
}

#[derive(Default)]
pub(super) struct Planner {
    /// The first pass fills this in.
    pub found: Plan,
    /// The second pass has it from the first.
    pub known: Option<Arc<Plan>>,
    /// This build's function for each of the trace's, where they agree.
    pub functions: Vec<Option<&'static Function>>,
    /// The trace is of a 32-bit program.
    pub is_narrower: bool,
    pub addresses: Addresses,
    pub uploads: Uploads,
    pub outputs: Outputs,
    pub awaited: FxHashMap<u64, Awaited>,
    /// The one that was last noted as over.
    pub over: Option<(u64, Awaited)>,
    /// The replay's own block for each surface, and the bytes given out for those.
    pub surface_blocks: FxHashMap<ObjectId, u64>,
    pub surface_sizes: FxHashMap<ObjectId, u64>,
    pub own_bytes: u64,
    /// What surfaces that went back behind a user event must hold, by their snapshots' tickets.
    pub late_surfaces: FxHashMap<u64, (u64, Box<Expect>)>,
    pub registered: FxHashMap<callbacks::Key, Vec<Registered>>,
    pub has_queue: bool,
    /// The calls that made the device USM that is live.
    pub device_allocations: FxHashSet<u64>,
    pub skipped: u64,
    /// Each thread's, outermost first.
    #[allow(clippy::vec_box, reason = "they are large, and move at each note and exit")]
    open: FxHashMap<u32, Vec<Box<Open>>>,
    /// A call that has served, for its room.
    pub spare: Option<Box<Call>>,
    /// By thread, and by the number of waits that a call is nested in.
    workers: FxHashMap<(u32, usize), usize>,
    /// For the worker of calls that are nested in a wait, that wait's worker.
    outer_workers: FxHashMap<usize, usize>,
    /// Calls' numbers, workers and actions. `None` keeps the place of an open call.
    queue: VecDeque<Option<(u64, usize, Actions)>>,
    first_slot: usize,
    /// Counts the calls that an open wait may depend on.
    overtakers: u64,
}

impl Planner {
    fn worker(&mut self, key: (u32, usize)) -> usize {
        let next = self.workers.len();
        *self.workers.entry(key).or_insert(next)
    }

    /// Some drivers run a callback inside a wait of the same thread. A replay makes its calls after
    /// that wait, and so needs no second thread, unless the wait may depend on them.
    #[inline]
    fn count_overtaker(&mut self, call: &cltap_trace::Call, open: &Open) {
        if open.outer_waits != 0 {
            let outer = self.worker((call.thread, open.outer_waits - 1));
            self.outer_workers.insert(open.worker, outer);
            let role = call.function.role;
            if !open.may_wait
                && !matches!(role, Role::SetStatus | Role::SignalSemaphores | Role::Flush)
            {
                return;
            }
            self.found.adds_thread_at.get_or_insert(call.seq);
        }
        self.overtakers += 1;
    }

    pub fn open_calls(&self) -> impl Iterator<Item = &Open> {
        self.open.values().flatten().map(|open| &**open)
    }

    pub fn has_threads(&self, model: &Model) -> bool {
        self.workers.len() > 1 || model.program.threads > 1
    }

    /// Most calls name no host memory and make nothing but events. The first pass takes such a call
    /// up only if it has a note, or fails.
    #[inline(always)]
    fn passes_over(&self, function: &Function) -> bool {
        self.known.is_none()
            && function.regions.is_empty()
            && (matches!(function.role, Role::SetArg | Role::Launch)
                || function.name == "clReleaseEvent")
    }

    #[inline(always)]
    fn is_innermost(&self, call: &cltap_trace::Call) -> bool {
        self.open.get(&call.thread).and_then(|open| open.last()).is_some_and(|o| o.seq == call.seq)
    }

    fn take_up(&mut self, model: &Model, call: &cltap_trace::Call) {
        if self.passes_over(call.function) && !call.by_cltap() && !self.is_innermost(call) {
            self.enter(model, call);
        }
    }

    /// Adds a step that any thread may take.
    pub fn push(&mut self, seq: u64, action: Action) {
        if self.known.is_some() {
            self.queue.push_back(Some((seq, ANY_WORKER, [action].into())));
        }
    }

    #[inline(never)]
    fn enter(&mut self, model: &Model, call: &cltap_trace::Call) {
        let outer = self.open.get(&call.thread).and_then(|open| open.last());
        let mut open = Box::new(Open {
            seq: call.seq,
            worker: ANY_WORKER,
            slot: None,
            may_wait: false,
            outer_waits: outer.map_or(0, |outer| outer.outer_waits + usize::from(outer.may_wait)),
            has_returned: false,
            is_apart: false,
            draft: Ok(None),
            command: model.frame().command,
            is_gated: false,
            asks_of_pending: false,
            origin: Origin::default(),
            upload: None,
            stored: Vec::new(),
            loaded: Vec::new(),
            code: Vec::new(),
            readings: Vec::new(),
            shared_size: 0,
            ticket: None,
            settled: Vec::new(),
        });
        if call.is_callback() {
            self.called_back(model, call);
        } else {
            open.draft = self.draft(model, call, &mut open);
        }
        if !matches!(open.draft, Ok(None)) {
            // Some drivers drain a queue in its last release.
            let drains = call.function.role == Role::Release
                && model.frame().all.iter().any(|h| matches!(h.kind, Kind::Queue | Kind::Context));
            open.may_wait = call.blocks() || drains;
            open.worker = self.worker((call.thread, open.outer_waits));
            self.count_overtaker(call, &open);
            if self.known.is_some() {
                open.slot = Some((self.first_slot + self.queue.len(), self.overtakers));
                self.queue.push_back(None);
            }
        }
        self.open.entry(call.thread).or_default().push(open);
    }

    /// The driver has returned from the call, though its exit may not be recorded yet.
    pub fn returned(&mut self, open: &mut Open) {
        let overtaken = open.slot.is_some_and(|slot| slot.1 != self.overtakers);
        let is_news = !open.has_returned;
        open.has_returned = true;
        if is_news && open.may_wait && overtaken {
            open.is_apart = true;
            self.queue.push_back(Some((open.seq, open.worker, [Action::Return].into())));
        }
    }

    /// `is_made`: a replay makes the call although it has no exit.
    #[inline(always)]
    fn exit(&mut self, model: &Model, call: &cltap_trace::Call, is_made: bool) {
        let took = call.end.filter(|_| call.repeat == 1).map_or(0, |end| end - call.start);
        self.found.longest_call_ns = self.found.longest_call_ns.max(took);
        if call.failed() {
            self.take_up(model, call);
        }
        let is_its = |open: &mut Box<Open>| open.seq == call.seq;
        if let Some(open) = self.open.get_mut(&call.thread).and_then(|open| open.pop_if(is_its)) {
            self.close(model, call, open, is_made);
        }
    }

    #[inline(never)]
    fn close(
        &mut self,
        model: &Model,
        call: &cltap_trace::Call,
        mut open: Box<Open>,
        is_made: bool,
    ) {
        self.returned(&mut open);
        let mut actions = if call.end.is_some() || is_made {
            self.complete(model, call, &mut open)
        } else {
            SmallVec::new()
        };
        if let Some((slot, _)) = open.slot {
            if slot + 1 != self.first_slot + self.queue.len() {
                self.publish_later(open.seq, &mut actions);
            }
            self.queue[slot - self.first_slot] = Some((open.seq, open.worker, actions));
        }
        self.after_exit(model, call, &mut open);
    }

    #[inline(never)]
    fn publish_later(&mut self, seq: u64, actions: &mut Actions) {
        let mut makes_any = false;
        for action in actions {
            if let Action::Call(call) = action {
                call.is_overtaken = call.made().count() != 0;
                makes_any |= call.is_overtaken;
            }
        }
        if makes_any {
            self.push(seq, Action::Publish);
        }
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Step> {
        loop {
            let &mut (seq, worker, ref mut actions) = self.queue.front_mut()?.as_mut()?;
            if actions.len() > 1 {
                return Some(Step { seq, worker, action: actions.remove(0) });
            }
            let last = actions.pop();
            self.queue.pop_front();
            self.first_slot += 1;
            if let Some(action) = last {
                return Some(Step { seq, worker, action });
            }
        }
    }
}

/// A plan's steps, in order.
pub struct Steps {
    reader: Reader,
    model: Model,
    planner: Planner,
    has_ended: bool,
    /// The worker of the last step, and the workers that are in a call that was made apart.
    last_worker: usize,
    away: Vec<usize>,
}

impl Steps {
    pub(super) fn new(path: &Path, known: Option<Arc<Plan>>) -> Result<Steps> {
        let trace = Trace::open(path)?;
        if trace.is_live() {
            return Err(cltap_trace::Error::Live.into());
        }
        let ours = |theirs: &Function| {
            let agrees = |ours: &&Function| {
                (&ours.name, &ours.params, ours.returns)
                    == (&theirs.name, &theirs.params, theirs.returns)
            };
            builtin().functions.iter().find(agrees)
        };
        let planner = Planner {
            functions: trace.api().functions.iter().map(ours).collect(),
            addresses: Addresses::new(known.as_ref().map(|plan| &plan.blocks[..])),
            known,
            is_narrower: trace.pointer_width() < size_of::<usize>(),
            ..Planner::default()
        };
        let reader = Reader::new(trace)?;
        let model = Model::default();
        Ok(Steps { reader, model, planner, has_ended: false, last_worker: 0, away: Vec::new() })
    }

    #[inline]
    pub fn try_next(&mut self) -> Result<Option<Step>> {
        loop {
            if let Some(step) = self.planner.pop() {
                return Ok(Some(self.place(step)));
            } else if self.has_ended {
                return Ok(None);
            }
            self.advance()?;
        }
    }

    /// Takes back a call that has served, so that the next needs no allocation.
    pub fn take_back(&mut self, call: Option<Box<Call>>) {
        self.planner.spare = call;
    }

    #[inline(always)]
    fn place(&mut self, mut step: Step) -> Step {
        if step.worker == ANY_WORKER {
            let is_away = self.away.contains(&self.last_worker);
            step.worker = if is_away { self.planner.worker((0, 0)) } else { self.last_worker };
        }
        while let Some(&outer) = self.planner.outer_workers.get(&step.worker)
            && !self.away.contains(&outer)
        {
            step.worker = outer;
        }
        match &step.action {
            Action::Call(call) if call.apart => self.away.push(step.worker),
            Action::Return => self.away.retain(|&worker| worker != step.worker),
            _ => {}
        }
        self.last_worker = step.worker;
        step
    }

    fn advance(&mut self) -> Result<()> {
        use cltap_trace::Step::*;
        let Some(step) = self.reader.advance()?.filter(|&step| step != Gap) else {
            self.end();
            return Ok(());
        };
        self.model.apply(&self.reader, step, &mut ());
        match step {
            Note => self.note(),
            _ if self.reader.call().by_cltap() => {}
            // Whatever is no capture says so in its first note.
            Enter if self.model.program.process.pid != 0 && !self.model.program.process.capture => {
                return Err(crate::Error::NotACapture);
            }
            // Another thread's note may depend on whether a launch is open.
            Enter
                if self.planner.passes_over(self.reader.call().function)
                    && (self.model.program.threads <= 1
                        || self.reader.call().function.role != Role::Launch) => {}
            Enter => self.planner.enter(&self.model, self.reader.call()),
            _ => self.planner.exit(&self.model, self.reader.call(), false),
        }
        if self.planner.workers.len() > MAX_WORKERS {
            return cannot("the program has more than 4,096 threads");
        }
        Ok(())
    }

    #[inline(never)]
    fn note(&mut self) {
        if let Note::UnknownFunctionCalled { name } = self.reader.note() {
            let gap = format!("the program calls {}, which cltap does not record", printable(name));
            self.planner.found.lacks_calls.get_or_insert(gap);
        }
        let Note::Captured(captured) = self.reader.note() else { return };
        let thread = self.reader.thread();
        if let Some(call) = self.reader.enclosing_call() {
            self.planner.take_up(&self.model, call);
        }
        if let Some(mut open) = self.planner.open.get_mut(&thread).and_then(Vec::pop) {
            self.planner.take_in(&self.model, captured, &mut open);
            self.planner.open.entry(thread).or_default().push(open);
        }
    }

    /// A call that the process died in is made. One that merely outlasted the recording is not.
    #[cold]
    fn end(&mut self) {
        let trace = self.reader.trace();
        let died = self.model.program.exiting.is_none() && describe_state(trace).is_none();
        let mut open: Vec<_> = self.reader.open_calls().filter(|call| !call.by_cltap()).collect();
        open.sort_by_key(|call| std::cmp::Reverse(call.seq));
        for call in open {
            let is_made = describe_state(trace).is_none() && (died || !call.blocks());
            self.planner.exit(&self.model, call, is_made);
        }
        self.has_ended = true;
    }

    /// The first pass, which gives no steps.
    pub(super) fn survey(mut self) -> Result<Plan> {
        while !self.has_ended {
            self.advance()?;
        }
        let Steps { reader, model, mut planner, .. } = self;
        planner.found.numbering = model.numbering.clone();
        let mut remarks = Vec::from_iter(describe_state(reader.trace()).map(String::from));
        if planner.skipped != 0 {
            let calls = plural(planner.skipped, "call");
            remarks.push(format!(
                "left out {calls} that failed in the recording and cannot be made safely"
            ));
        }
        remarks.extend(planner.found.describe_reads_in_doubt());
        if planner.found.needs_cpu {
            remarks.push(
                "the host writes device USM; the capture lacks such writes that were made while a \
                 command was pending"
                    .into(),
            );
        }
        match &planner.found.lacks_calls {
            Some(gap) => remarks.push(gap.clone()),
            // Release 0.1.0 did not note whether it was called.
            None if model.program.has_unknown_function => {
                remarks.push("the program looked up a function that cltap does not record".into())
            }
            None => {}
        }
        if !model.program.process.capture {
            return Err(crate::Error::NotACapture);
        }
        Ok(Plan {
            program: model.program.name(),
            last_number: model.numbering.bound_through(model.latest_call()),
            blocks: planner.addresses.into_blocks(),
            ending: reader.trace().ending(),
            is_verified: model.program.process.verify,
            remarks,
            ..planner.found
        })
    }
}

impl Iterator for Steps {
    type Item = Result<Step>;

    fn next(&mut self) -> Option<Result<Step>> {
        self.try_next().transpose()
    }
}
