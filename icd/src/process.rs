//! The library's state. It is made at the first call, made again in a forked child, and never
//! destroyed, because calls arrive from exit handlers.

use std::sync::Once;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use cltap_api::FUNCTIONS;
use cltap_config::Settings;
use cltap_trace::{Note, note};
use once_cell::sync::OnceCell;

use crate::arguments::Images;
use crate::caller::Sites;
use crate::hook::{self, Link, Ranked};
use crate::observe::{self, Observers};
use crate::recording::{self, Recording};
use crate::stacks::Stacks;
use crate::trap::Trap;
use crate::{attach, bypass, capture, fixes, log, sys, thread};

pub struct Process {
    pub settings: Settings,
    pub recording: Option<Recording>,
    /// Each function's hooks, outermost first.
    pub hooks: [Vec<Ranked>; FUNCTIONS],
    pub observers: &'static Observers,
    pub images: &'static Images,
    pub sites: Sites,
    pub stacks: Option<Stacks>,
    pub trap: Option<Trap>,
}

type Cell = OnceCell<Option<Process>>;

static FIRST: Cell = OnceCell::new();
static CURRENT: AtomicPtr<Cell> = AtomicPtr::new((&raw const FIRST).cast_mut());
/// The last process to have made its state; in a forked child, an ancestor.
static STARTED_IN: AtomicU32 = AtomicU32::new(0);
static FORKED_FROM: AtomicU32 = AtomicU32::new(0);

fn cell() -> &'static Cell {
    // SAFETY: it points to a static or to a leaked box.
    unsafe { &*CURRENT.load(Ordering::Acquire) }
}

/// The state, and whether this call made it. `None` where the library only forwards.
pub fn get() -> Option<(&'static Process, bool)> {
    let mut made = false;
    let process = cell().get_or_init(|| {
        made = true;
        log::guard(Process::start).flatten()
    });
    process.as_ref().map(|process| (process, made))
}

pub fn existing() -> Option<&'static Process> {
    cell().get()?.as_ref()
}

extern "C" fn after_fork() {
    thread::forget_after_fork();
    bypass::close();
    if let Some(recording) = existing().and_then(|process| process.recording.as_ref()) {
        recording.sink.disown();
    }
    FORKED_FROM.store(STARTED_IN.load(Ordering::Relaxed), Ordering::Relaxed);
    // Locks in the old state may be held by threads that the child does not have.
    CURRENT.store(Box::into_raw(Box::default()), Ordering::Release);
}

impl Process {
    fn start() -> Option<Process> {
        static HANDLERS: Once = Once::new();
        log::init();
        if attach::stays_out() {
            return None;
        }
        HANDLERS.call_once(|| {
            sys::at_fork_in_child(after_fork);
            sys::at_exit(observe::exiting);
        });
        STARTED_IN.store(std::process::id(), Ordering::Relaxed);
        let settings = Settings::load(&[])
            .inspect_err(|error| tracing::error!("cltap: not recording: {error}"))
            .ok();
        if !settings.as_ref().is_some_and(|settings| settings.record) {
            recording::announce_unrecorded();
        }
        let settings = settings?;
        let recording = settings.record.then(|| Recording::start(&settings)).flatten();
        let observers = &*Box::leak(Box::<Observers>::default());
        let images = &*Box::leak(Box::<Images>::default());
        let mut links = Vec::from_iter(fixes::outermost(&settings));
        links.extend(observers.links(recording.is_some(), settings.profile));
        // Below the observers, which must not take its own events for the program's.
        let captured = recording.as_ref().filter(|_| settings.capture);
        links.extend(captured.map_or_else(Vec::new, |to| capture::links(to.sink, settings.verify)));
        if settings.verify && recording.is_some() {
            links.extend(observe::verify::links(settings.profile));
        }
        links.extend(fixes::links(&settings, recording.is_some()));
        links.push(Link::Watch(images));
        let stacks = (settings.stacks && recording.is_some()).then(Stacks::default);
        let trap = settings.trap.map(Trap::new);
        links
            .extend((stacks.is_some() || trap.is_some()).then_some(Link::Watch(&hook::NoShortcut)));
        let hooks = hook::chains(&links);
        if recording.is_none() && trap.is_none() {
            bypass::open(&hooks);
        }
        Some(Process {
            stacks,
            trap,
            settings,
            recording,
            hooks,
            observers,
            images,
            sites: Sites::default(),
        })
    }

    pub fn description(&self) -> Note {
        Note::Process(Box::new(note::Process {
            executable: std::env::current_exe().unwrap_or_default().to_string_lossy().into(),
            command: std::env::args_os()
                .map(|argument| argument.to_string_lossy().into())
                .collect(),
            host: gethostname::gethostname().to_string_lossy().into(),
            pid: std::process::id(),
            forked_from: Some(FORKED_FROM.load(Ordering::Relaxed)).filter(|&pid| pid != 0),
            cltap_version: env!("CARGO_PKG_VERSION").into(),
            stall_ns: self.settings.stall.as_nanos() as u64,
            fixes: self.settings.fixes.iter().map(|&name| name.into()).collect(),
            capture: self.settings.capture,
            verify: self.settings.verify,
            profile: self.settings.profile,
        }))
    }
}
