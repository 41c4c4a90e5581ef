//! What all threads of a process share: the settings, the trace and the hooks.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::{Function, builtin};
use cltap_config::Settings;
use cltap_trace::Sink;
use once_cell::sync::OnceCell;

use super::caller::Sites;
use super::hook::{Link, Ranked};
use super::python::{Interpreter, Python};
use super::stacks::Stacks;
use super::trap::Trap;
use super::{Call, PerProcess, fork, log, thread};
use crate::sys::Module;

pub struct Process {
    pub settings: Settings,
    /// The trace, while recording is on.
    pub sink: Option<&'static Sink>,
    /// Each function's hooks, outermost first.
    pub(super) chains: Vec<Vec<Ranked>>,
    pub(super) sites: Sites,
    pub(super) stacks: Option<Stacks>,
    pub(super) python: Python,
    /// A call's record has more than its return address: its stack, or its line of Python.
    has_deeper_callers: AtomicBool,
    pub(super) trap: Option<Trap>,
    /// Even the cheapest calls need more than their two records.
    needs_every_call: AtomicBool,
    /// That is so for another reason than their lines of Python.
    needs_whole_calls: bool,
    /// Whether an origin in this image has a fourth number, its mip level. Few programs make such
    /// an image, and until one does, this is not set.
    pub has_long_origin: OnceLock<fn(u64) -> bool>,
    /// Looks at each call of the program's that has failed. It is no hook, since that would cost
    /// the calls that succeed.
    pub on_refusal: OnceLock<fn(&Call<'_>, i32)>,
    /// Runs for each new call site of the program's, and so ahead of the first recorded call.
    pub on_new_site: OnceLock<fn(&Process)>,
}

static CURRENT: PerProcess<OnceCell<Option<Box<Process>>>> = PerProcess::new();

impl Process {
    /// `links` are outermost first.
    pub fn new(settings: Settings, sink: Option<&'static Sink>, links: &[Link]) -> Box<Process> {
        let chain = |function| {
            let ranked = links.iter().copied().enumerate();
            ranked.filter(|(_, link)| link.0.wants(function)).collect()
        };
        let needs_whole_calls =
            settings.stacks || settings.trap.is_some() || crate::sys::has_checker();
        Box::new(Process {
            needs_whole_calls,
            needs_every_call: AtomicBool::new(needs_whole_calls),
            has_deeper_callers: AtomicBool::new(settings.stacks && sink.is_some()),
            python: Python::default(),
            stacks: (settings.stacks && sink.is_some()).then(Stacks::default),
            trap: settings.trap.map(Trap::new),
            settings,
            sink,
            chains: builtin().functions.iter().map(chain).collect(),
            sites: Sites::default(),
            has_long_origin: OnceLock::new(),
            on_refusal: OnceLock::new(),
            on_new_site: OnceLock::new(),
        })
    }

    /// Runs `start` in the first call of each process. It gives `None` to have calls only forwarded.
    pub fn get_or_start(start: impl FnOnce() -> Option<Box<Process>>) -> Option<&'static Process> {
        CURRENT.current().get_or_init(|| log::guard_rare(start).flatten()).as_deref()
    }

    pub fn existing() -> Option<&'static Process> {
        CURRENT.current().get()?.as_deref()
    }

    /// In a forked child, leaves all state to the parent. The next call starts a new process.
    pub fn leave_to_parent() {
        thread::forget_after_fork();
        if let Some(sink) = Process::existing().and_then(|process| process.sink) {
            sink.disown();
        }
        fork::count_fork();
    }

    /// For each new call site, ahead of its first record.
    pub(super) fn look_for_python(&self, modules: &[Module]) {
        if self.settings.python_lines
            && self.sink.is_some()
            && Interpreter::among(modules).is_some()
        {
            self.has_deeper_callers.store(true, Ordering::Relaxed);
            self.needs_every_call.store(true, Ordering::Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn has_deeper_callers(&self) -> bool {
        self.has_deeper_callers.load(Ordering::Relaxed)
    }

    /// Whether a call of this function needs more than its two records.
    #[inline(always)]
    pub(super) fn acts_on(&self, id: usize) -> bool {
        self.needs_every_call.load(Ordering::Relaxed) || !self.chains[id].is_empty()
    }

    /// For a function that it [acts on](Process::acts_on).
    #[inline(always)]
    pub(super) fn needs_only_python_line(&self, id: usize) -> bool {
        !self.needs_whole_calls && self.chains[id].is_empty()
    }

    /// The function's hooks, or `None` if every call is needed even without them.
    pub(super) fn only_hooks_of(&self, function: &Function) -> Option<&[Ranked]> {
        (self.sink.is_none() && self.trap.is_none()).then(|| &self.chains[function.id][..])
    }
}
