//! Starts the library in a process, at its first call: reads the settings, creates the trace and
//! assembles the hooks. Nothing else knows of all the sorts of hooks together.

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use cltap_api::{Function, builtin};
use cltap_config::Settings;
use cltap_core::call::{Link, Object, Process, Thread, absent, log, thread};
use cltap_core::{state, sys};
use cltap_trace::{Note, Sink, note};

use super::lookups::Lookups;
use super::{entry, recording, stays_out};
use crate::{capture, observe, sanitize};

/// The last process to have started; in a forked child, an ancestor.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);
static FORKED_FROM: AtomicU32 = AtomicU32::new(0);

/// `None` if the library could not start, and calls are only forwarded.
#[inline(always)]
pub fn current_thread() -> Option<&'static Thread> {
    thread::existing().or_else(start_thread)
}

#[cold]
#[inline(never)]
fn start_thread() -> Option<&'static Thread> {
    if thread::is_in_unready_child() {
        return None;
    }
    let mut is_first = false;
    let process = Process::get_or_start(|| {
        is_first = true;
        start_process()
    })?;
    let thread = thread::join(process, is_first.then_some(describe))?;
    if let Some(checks) = process.settings.sanitize.filter(|_| is_first) {
        thread.note(&sanitize::first_note(checks));
    }
    Some(thread)
}

#[inline(never)]
fn start_process() -> Option<Box<Process>> {
    static HANDLERS: Once = Once::new();
    log::init();
    if stays_out() {
        return None;
    }
    HANDLERS.call_once(|| {
        sys::at_fork(thread::before_fork, thread::after_fork, in_forked_child);
        sys::learn_exit_code(observe::exiting_with);
        sys::at_exit(observe::exiting);
    });
    STARTED_IN.store(std::process::id(), Ordering::Relaxed);
    let settings = cltap_fixes::load_settings(&[])
        .inspect_err(|error| tracing::error!("cltap: not recording: {error}"))
        .ok();
    if !settings.as_ref().is_some_and(|settings| settings.record) {
        recording::announce_unrecorded();
    }
    let settings = settings?;
    let sink = settings.record.then(|| recording::start(&settings)).flatten();
    let links = assemble(&settings, sink);
    let process = Process::new(settings, sink, &links);
    if sink.is_some() {
        process.on_refusal.get_or_init(|| observe::refusals::ask);
        process.on_new_site.get_or_init(|| recording::claim_name);
    }
    for (function, stand_ins) in builtin().functions.iter().zip(&entry::ALL) {
        stand_ins.iter().for_each(|stand_in| stand_in.bypass.open(&process, function));
    }
    Some(process)
}

/// Outermost first.
fn assemble(settings: &Settings, sink: Option<&'static Sink>) -> Vec<Link> {
    let (workarounds, mut needs) = cltap_fixes::links(settings);
    // Workarounds, too, need the functions that a program looks up.
    let mut recorders = vec![Link::hook(Lookups)];
    let mut checks = Vec::new();
    if let Some(sink) = sink {
        recorders.extend(observe::links(settings.profile));
        needs.extend(observe::NEEDS);
        // Above `--verify` and the workarounds, where calls are as the program made them.
        if settings.capture {
            recorders.extend(capture::links(sink, settings.verify));
            needs.extend(capture::NEEDS);
        }
        if settings.verify {
            recorders.extend(observe::verify::links(settings.profile));
            needs.extend(observe::verify::NEEDS);
        }
        // Below the workarounds, where sources and launches are as the driver gets them.
        if let Some(wanted) = settings.sanitize {
            checks = sanitize::links(settings, wanted);
            needs.extend(sanitize::NEEDS);
        }
    }
    let state = state::links(&needs);
    [state.outermost, recorders, state.above_workarounds, workarounds, checks, state.innermost]
        .concat()
}

extern "C" fn in_forked_child() {
    // The child has settings of its own.
    entry::ALL.iter().flatten().for_each(|stand_in| stand_in.bypass.close());
    FORKED_FROM.store(STARTED_IN.load(Ordering::Relaxed), Ordering::Relaxed);
    Process::leave_to_parent();
}

fn describe(process: &Process) -> Note {
    let settings = &process.settings;
    Note::Process(Box::new(note::Process {
        executable: std::env::current_exe().unwrap_or_default().to_string_lossy().into(),
        command: std::env::args_os().map(|argument| argument.to_string_lossy().into()).collect(),
        host: gethostname::gethostname().to_string_lossy().into(),
        pid: std::process::id(),
        forked_from: Some(FORKED_FROM.load(Ordering::Relaxed)).filter(|&pid| pid != 0),
        cltap_version: env!("CARGO_PKG_VERSION").into(),
        stall_ns: settings.stall.as_nanos() as u64,
        fixes: settings.fixes.iter().map(|&name| name.into()).collect(),
        capture: settings.capture,
        verify: settings.verify,
        profile: settings.profile,
    }))
}

// Loaders ask these three while they start, which is before any call of the program's.

/// Whether a workaround that is switched on answers the function, whatever the driver has.
pub fn provides(function: &Function) -> bool {
    !stays_out() && log::guard_rare(|| cltap_fixes::provides(function)) == Some(true)
}

/// A target for a function that only a workaround has.
pub fn absent_if_provided(id: usize) -> Option<usize> {
    provides(&builtin().functions[id]).then(|| absent(id))
}

pub fn filter_platforms(platforms: &mut Vec<Object<'static>>) {
    if !stays_out() {
        cltap_fixes::filter_platforms(platforms);
    }
}
