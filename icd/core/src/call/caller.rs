//! Finds who made a call: the program, or cltap and the loader themselves.
//!
//! A call can reach us more than once, say as a preload and again as a layer, and loaders put frames
//! of their own in between. The first time that a return address is seen, the stack is unwound to
//! learn what it is and how large its frame is. From then on the walk is a few loads.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use cltap_trace::Note;
use dashmap::{DashMap, DashSet};
use rustc_hash::FxBuildHasher;

use super::{Thread, callbacks, dispatch, log};
use crate::sys::{self, Module};

const WORD: usize = size_of::<usize>();
/// No loader or driver goes this deep between the program and us.
const MAX_FRAMES: usize = 32;

#[derive(Clone, Copy)]
enum Site {
    Program,
    /// The program's callback made the call last of all, so its own frame is gone.
    Callback,
    /// cltap passing a call on, or a loader starting up.
    Internal,
    /// A loader or a driver; the next return address lies this many bytes further up.
    Forwarder(u32),
}

/// What the process has learned.
#[derive(Default)]
pub struct Sites {
    known: DashMap<usize, Site, FxBuildHasher>,
    noted_modules: DashSet<(usize, std::path::PathBuf)>,
}

/// What an entry point has learned of its own frame.
pub struct FirstFrame {
    /// From its local, the anchor, to its return address; 0 until that is known.
    distance: AtomicU32,
    /// The first of its return addresses that was found to be [`Site::Internal`].
    internal: AtomicUsize,
}

impl FirstFrame {
    pub const fn unknown() -> FirstFrame {
        FirstFrame { distance: AtomicU32::new(0), internal: AtomicUsize::new(0) }
    }

    /// A short cut for [`Thread::caller`]: whether this is surely a call that cltap passes on.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    pub unsafe fn is_passed_on(&self, anchor: usize) -> bool {
        let internal = self.internal.load(Ordering::Acquire);
        let slot = anchor + self.distance.load(Ordering::Relaxed) as usize;
        // SAFETY: the distance was known first, and unwinding found a return address there.
        internal != 0 && unsafe { (slot as *const usize).read_volatile() } == internal
    }
}

/// A thread's copy of the sites that it met lately.
pub struct RecentSites(Box<[Cell<(usize, Site)>; 256]>);

impl Default for RecentSites {
    fn default() -> Self {
        // Made on the heap, since the thread may have little stack.
        let sites = vec![Cell::new((0, Site::Internal)); 256];
        RecentSites(sites.try_into().ok().expect("it has that length"))
    }
}

impl Thread {
    /// The address in the program that the call returns to, 0 if that is unknown, or `None` for a
    /// call that is not the program's.
    ///
    /// # Safety
    /// `anchor` must be the same local of the running entry point whenever `first_frame` is used.
    #[inline(always)]
    pub unsafe fn caller(&self, anchor: usize, first_frame: &FirstFrame) -> Option<usize> {
        let found = self.walk(anchor, first_frame);
        if cltap_api::MARKS_CALLS && self.comes_through_loader(anchor, first_frame) {
            // Frames beyond a loader's are guessed there: good for a place, but not for this.
            return (!cltap_api::is_inside_invoke(anchor)).then(|| found.unwrap_or(0));
        }
        found
    }

    /// For a call that [`Thread::walk`] has seen.
    fn comes_through_loader(&self, anchor: usize, first_frame: &FirstFrame) -> bool {
        let slot = anchor + first_frame.distance.load(Ordering::Relaxed) as usize;
        // SAFETY: the slot holds the entry point's return address, or else is the anchor.
        let site = self.site(unsafe { (slot as *const usize).read_volatile() });
        matches!(site, None | Some(Site::Forwarder(_)))
    }

    #[inline(always)]
    fn site(&self, address: usize) -> Option<Site> {
        let recent = &self.recent_sites.0[(address ^ address >> 8) % 256];
        let (seen, site) = recent.get();
        if seen == address { Some(site) } else { self.look_up(address, recent) }
    }

    #[inline(always)]
    fn walk(&self, anchor: usize, first_frame: &FirstFrame) -> Option<usize> {
        let first = first_frame.distance.load(Ordering::Relaxed);
        let (mut slot, mut distance) = (anchor, first);
        while distance != 0 {
            slot += distance as usize;
            // SAFETY: the slot is in a caller's frame, where unwinding found a return address.
            let address = unsafe { (slot as *const usize).read_volatile() };
            match self.site(address) {
                Some(Site::Program) => return Some(address),
                Some(Site::Callback) => return Some(0),
                Some(Site::Internal) => {
                    let internal = &first_frame.internal;
                    if slot == anchor + first as usize && internal.load(Ordering::Relaxed) == 0 {
                        internal.store(address, Ordering::Release);
                    }
                    return None;
                }
                Some(Site::Forwarder(size)) => distance = size,
                None => break,
            }
        }
        self.learn(anchor, first_frame)
    }

    #[cold]
    fn look_up(&self, address: usize, recent: &Cell<(usize, Site)>) -> Option<Site> {
        let _hidden = sys::Visibility::hidden();
        let site = *self.process.sites.known.get(&address)?;
        recent.set((address, site));
        Some(site)
    }

    #[cold]
    #[inline(never)]
    fn learn(&self, anchor: usize, first_frame: &FirstFrame) -> Option<usize> {
        let caller = log::guard_rare(|| self.classify(anchor, first_frame)).unwrap_or(Some(0));
        if let Some(tell) = self.process.on_new_site.get().filter(|_| caller.is_some()) {
            log::guard_rare(|| tell(self.process));
        }
        caller
    }

    fn classify(&self, anchor: usize, first_frame: &FirstFrame) -> Option<usize> {
        let own = sys::own_range();
        let modules = sys::modules();
        self.process.look_for_python(&modules);
        let module_at = |address| modules.iter().find(|module| module.range.contains(&address));
        let forwards = |address| {
            let is_in_driver = dispatch::opened().iter().any(|one| one.driver.contains(&address));
            let is_in_loader = module_at(address).is_some_and(Module::is_named_like_a_loader);
            !own.contains(&address) && (is_in_driver || is_in_loader)
        };
        let frames = frames_above(anchor, MAX_FRAMES, forwards);
        let sites = &self.process.sites.known;
        if let Some(slot) = frames.first().and_then(|frame| frame.slot) {
            first_frame.distance.store((slot - anchor) as u32, Ordering::Relaxed);
        }
        for (position, frame) in frames.iter().enumerate() {
            if frame.function == callbacks::jump_to_callback as *const () as usize {
                sites.insert(frame.address, Site::Callback);
                return Some(0);
            } else if own.contains(&frame.address)
                || dispatch::START_UP_FUNCTIONS.contains(&frame.function)
            {
                sites.insert(frame.address, Site::Internal);
                return None;
            } else if !forwards(frame.address) {
                if let Some(module) = module_at(frame.address) {
                    self.note_module(module);
                }
                sites.insert(frame.address, Site::Program);
                return Some(frame.address);
            } else if let (Some(slot), Some(next)) =
                (frame.slot, frames.get(position + 1).and_then(|next| next.slot))
            {
                sites.insert(frame.address, Site::Forwarder((next - slot) as u32));
            }
        }
        Some(0)
    }

    /// Describes a module in the trace, once.
    pub fn note_module(&self, module: &Module) {
        if !self.process.sites.noted_modules.insert((module.range.start, module.path.clone())) {
            return;
        }
        let is_executable = module.path.as_os_str().is_empty();
        let path =
            if is_executable { std::env::current_exe() } else { std::path::absolute(&module.path) };
        let path = path.unwrap_or_default();
        let stamp = path.metadata().map(|metadata| cltap_trace::note::Module::stamp(&metadata));
        let (file_size, modified_ns) = stamp.unwrap_or_default();
        let [start, end, bias] =
            [module.range.start, module.range.end, module.bias].map(|address| address as u64);
        let path = cltap_trace::note::Module::path_text(&path);
        self.note(&Note::Module(Box::new(cltap_trace::note::Module {
            path,
            start,
            end,
            bias,
            file_size,
            modified_ns,
        })));
    }
}

pub struct Frame {
    /// The return address into it, and where on the stack that is kept.
    pub address: usize,
    pub slot: Option<usize>,
    function: usize,
}

/// The frames that called the one with `anchor`, up to the first that `go_on` refuses.
pub fn frames_above(anchor: usize, most: usize, go_on: impl Fn(usize) -> bool) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut floor = anchor;
    let mut is_on_threads_stack = false;
    sys::walk_stack(|sys::Frame { address, top, function }| {
        // The first frames may be on a spare stack, anywhere in memory.
        is_on_threads_stack |= top <= anchor;
        if !is_on_threads_stack || top <= floor || address == 0 {
            return frames.is_empty();
        }
        // SAFETY: between two frames' stack pointers lies this thread's own stack.
        let holds = |&slot: &usize| unsafe { (slot as *const usize).read_volatile() } == address;
        let slot = (floor + WORD..=top - WORD).rev().step_by(WORD).take(64).find(holds);
        frames.push(Frame { address, slot, function });
        floor = top - WORD;
        frames.len() < most && go_on(address)
    });
    frames
}
