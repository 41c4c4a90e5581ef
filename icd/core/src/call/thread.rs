//! Each thread's state, and the path of a call: record its entry, run its hooks and the driver,
//! record its exit. Only its own thread touches the state, so it takes no locks.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering, compiler_fence};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use cltap_api::{Count, Element, Role, SHAPES, Scalar, Shape, Type, builtin, invoke};
use cltap_trace::{BY_CLTAP, NoCancellation, Note, Stream, python};

use super::caller::RecentSites;
use super::chain::Spare;
use super::log::{guard, guard_rare};
use super::memory::ProgramMemory;
use super::python::Recent;
use super::{Call, PerProcess, Process, callbacks, lock};
use crate::sys;

sys::lasting_local!(CURRENT: Option<&'static Thread> = None);
sys::lasting_local!(
    /// The thread's number in the trace, once it has one.
    NUMBER: u32 = 0
);
sys::lasting_local!(IS_CLTAPS: bool = false);
sys::lasting_local!(
    /// While this thread is in `fork`, the id of the process that called it; otherwise 0.
    FORKING_IN: u32 = 0
);
sys::lasting_local!(
    /// [`CURRENT`], while this thread is in `fork`.
    SET_ASIDE: Option<&'static Thread> = None
);

/// Each thread's [`Thread::wait`].
static WAITS: PerProcess<Mutex<Vec<Weak<AtomicU64>>>> = PerProcess::new();

pub struct Thread {
    pub process: &'static Process,
    /// The stack address of the innermost recorded call, or 0.
    open: Cell<usize>,
    /// A record is being written, and a signal handler's call must keep out of it.
    writing: Cell<bool>,
    stream: UnsafeCell<Option<Box<Stream>>>,
    pub(super) memory: ProgramMemory,
    pub(super) recent_sites: RecentSites,
    recent_python: RefCell<Option<Box<Recent>>>,
    /// What a hook has said of the wait that the thread is in, for other threads to see; or 0. After
    /// a `longjmp`, the thread's next call clears it.
    pub wait: Arc<AtomicU64>,
}

/// `None` unless this thread has made a call, and while it is in `fork`.
#[inline(always)]
pub fn existing() -> Option<&'static Thread> {
    CURRENT.get()
}

/// `None` until the process has started, and where calls are only forwarded.
#[inline]
pub fn current() -> Option<&'static Thread> {
    existing().or_else(|| join(Process::existing()?, None))
}

/// [`current`] for a recorded call or callback. A thread of the library's that makes one is numbered
/// like the program's from then on, since findings may name it.
pub(super) fn current_for_call() -> Option<&'static Thread> {
    if IS_CLTAPS.replace(false) {
        NUMBER.set(0);
        if let Some(thread) = existing() {
            guard_rare(|| thread.begin_stream(None));
        }
    }
    current()
}

/// Gives this thread its state. `first_note` goes ahead of all that it records.
#[cold]
#[inline(never)]
pub fn join(
    process: &'static Process,
    first_note: Option<fn(&Process) -> Note>,
) -> Option<&'static Thread> {
    let is_forking = FORKING_IN.get() != 0;
    if is_in_unready_child() {
        return None;
    } else if is_forking && SET_ASIDE.get().is_some() {
        return SET_ASIDE.get();
    }
    guard_rare(|| {
        let thread = &*Box::leak(Box::new(Thread {
            process,
            open: Cell::new(0),
            writing: Cell::new(false),
            stream: UnsafeCell::new(None),
            memory: ProgramMemory::of_this_thread(),
            recent_sites: RecentSites::default(),
            recent_python: RefCell::new(None),
            wait: Arc::default(),
        }));
        if is_forking {
            SET_ASIDE.set(Some(thread));
        } else {
            CURRENT.set(Some(thread));
        }
        sys::at_thread_exit(end);
        let mut waits = lock(&WAITS);
        if waits.len() == waits.capacity() {
            waits.retain(|wait| wait.strong_count() > 0);
        }
        waits.push(Arc::downgrade(&thread.wait));
        drop(waits);
        thread.begin_stream(first_note);
        thread
    })
}

unsafe extern "C" fn end(_: *mut c_void) {
    let _hidden = sys::Visibility::hidden();
    let _uncancelled = NoCancellation::begin();
    if let Some(thread) = CURRENT.replace(None) {
        thread.abandon_open_calls();
        // SAFETY: `join` leaked this box, and no call on this thread is left to use it.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(thread).cast_mut()) });
    }
}

/// The program's own handlers of a fork may run in the child ahead of the library's, and make calls.
/// With the state set aside, those find their way to [`join`], and are only forwarded.
pub extern "C" fn before_fork() {
    FORKING_IN.set(std::process::id());
    SET_ASIDE.set(CURRENT.replace(None));
}

/// Whether this is a forked child that the library's handler has yet to run in.
pub fn is_in_unready_child() -> bool {
    FORKING_IN.get() != 0 && FORKING_IN.get() != std::process::id()
}

pub extern "C" fn after_fork() {
    if FORKING_IN.replace(0) != 0 {
        CURRENT.set(SET_ASIDE.replace(None));
    }
}

/// In a forked child, the stream's mapping is gone, and a call in progress belongs to the parent.
pub(super) fn forget_after_fork() {
    after_fork();
    NUMBER.set(0);
    if let Some(thread) = CURRENT.replace(None) {
        // SAFETY: only this thread is left, and it is in `fork`.
        std::mem::forget(unsafe { (*thread.stream.get()).take() });
    }
}

/// For code that has no call at hand, such as a command's follower.
pub fn note(note: &Note) {
    if let Some(thread) = current() {
        thread.note(note);
    }
}

/// The [`Thread::wait`] of each thread that is in one.
pub fn waits() -> Vec<u64> {
    let all = lock(&WAITS);
    let waits = all.iter().filter_map(Weak::upgrade).map(|wait| wait.load(Ordering::Relaxed));
    waits.filter(|&wait| wait != 0).collect()
}

/// Starts a thread of the library's own. Gives whether that worked.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> bool {
    let work = || {
        let _hidden = sys::Visibility::hidden();
        IS_CLTAPS.set(true);
        guard(work);
    };
    guard_rare(|| sys::spawn(name, work)) == Some(true)
}

/// Unlike the standard library's, it is no cancellation point.
pub fn sleep(time: Duration) {
    let _uncancelled = NoCancellation::begin();
    std::thread::sleep(time);
}

/// Closes an open call if an exception or a cancellation unwinds past it. An outer call may yet
/// return, since a callback may catch the exception.
struct CloseOnUnwind<'a> {
    thread: &'a Thread,
    anchor: usize,
    outer: usize,
}

impl Drop for CloseOnUnwind<'_> {
    #[cold]
    fn drop(&mut self) {
        if self.thread.close(self.anchor, self.outer) {
            self.thread.record(|stream| stream.unwind());
        }
    }
}

impl Thread {
    /// [`Thread::intercept`] for a function that takes only inputs and gives a status.
    ///
    /// # Safety
    /// As there.
    #[inline(always)]
    pub unsafe fn intercept_hot<const ID: usize>(
        &'static self,
        target: usize,
        args: &[u64],
        mut caller: u64,
    ) -> u64 {
        self.memory.forget_pages();
        let anchor = args.as_ptr() as usize;
        if self.process.acts_on(ID) {
            if !self.process.needs_only_python_line(ID) {
                // SAFETY: the caller vouches for the target and the arguments.
                return unsafe { self.pass_to_hooks(ID, target, args, caller) };
            }
            caller = self.deeper_caller(anchor, caller);
        }
        let outer = self.open(anchor);
        self.record(
            #[inline(always)]
            |stream| stream.enter_shaped(ID, SHAPES[ID], caller, args, &self.memory),
        );
        let unwinding = CloseOnUnwind { thread: self, anchor, outer };
        // SAFETY: the caller vouches for the target and the arguments.
        let status = unsafe { invoke(ID, target, args) };
        std::mem::forget(unwinding);
        if status as i32 != 0 {
            self.refused(ID, args, status as i32);
        }
        if self.close(anchor, outer) {
            self.record(
                #[inline(always)]
                |stream| stream.exit_with_status(status as i32),
            );
        }
        status
    }

    /// Makes a call of the program's, or a callback to it, and gives what that returns.
    ///
    /// # Safety
    /// `target` must be the function `id`, and `args` valid for it and on the stack.
    #[inline(always)]
    pub unsafe fn intercept(
        &'static self,
        id: usize,
        target: usize,
        args: &[u64],
        caller: u64,
    ) -> u64 {
        self.memory.forget_pages();
        // SAFETY: the caller vouches for the target and the arguments.
        unsafe { self.pass_to_hooks(id, target, args, caller) }
    }

    /// # Safety
    /// As for [`Thread::intercept`].
    #[inline(never)]
    unsafe fn pass_to_hooks(
        &'static self,
        id: usize,
        target: usize,
        args: &[u64],
        caller: u64,
    ) -> u64 {
        let _hidden = sys::Visibility::hidden();
        let function = &builtin().functions[id];
        let hooks = &self.process.chains[id];
        let mut spare = Spare::default();
        // SAFETY: the caller vouches for the target and the arguments.
        let mut call = unsafe { Call::new(self, function, target, hooks, &mut spare) };
        // SAFETY: the caller vouches for them.
        unsafe { call.take_arguments(args) };
        if let Some(param) = function.event {
            call.take_in_event_output(param);
        }
        if function.role == Role::Callback {
            hooks.iter().for_each(|(_, link)| link.0.ahead_of_callback(&call));
        }
        self.run(&mut call, args, caller)
    }

    /// Forwards a call between its two records, which show `args`. Those must be on the stack.
    #[inline(always)]
    pub(super) fn run(&'static self, call: &mut Call<'_>, args: &[u64], caller: u64) -> u64 {
        let anchor = args.as_ptr() as usize;
        let outer = self.open(anchor);
        self.record_entry(call, args, caller);
        let trap = self.process.trap.as_ref();
        let number = trap.and_then(|trap| guard(|| trap.entered(call.function))?);

        let unwinding = CloseOnUnwind { thread: self, anchor, outer };
        call.forward();
        std::mem::forget(unwinding);

        // `clSVMAlloc` has no error code.
        let is_refused =
            call.status() != 0 || (call.role() == Role::Allocate && call.returned == 0);
        if is_refused && caller != BY_CLTAP {
            self.refused(call.id(), args, call.status());
        }
        if self.close(anchor, outer) {
            self.record_exit(call, args);
        }
        if let Some(trap) = trap {
            guard(|| trap.returned(call, number, caller == BY_CLTAP));
        }
        call.returned
    }

    // These two are out of line, so that their locals are off the stack while the driver runs.
    #[inline(never)]
    fn record_entry(&self, call: &Call<'_>, args: &[u64], caller: u64) {
        let mut origin = caller;
        if self.process.has_deeper_callers() {
            origin = self.deeper_caller(args.as_ptr() as usize, caller);
        }
        let id = call.id();
        match self.process.has_long_origin.get().and_then(|&has| shapes_with_levels(call, has)) {
            Some(shapes) => {
                self.record(|to| to.enter_shaped(id, &shapes, origin, args, &self.memory))
            }
            None => self.record(|stream| stream.enter(id, origin, args, &self.memory)),
        }
    }

    /// What to record for a call that returns to `caller`: that with its line of Python, or its stack.
    #[inline(never)]
    fn deeper_caller(&self, anchor: usize, caller: u64) -> u64 {
        // A signal handler's call may find a record half written, and its notes would be lost.
        if caller == BY_CLTAP || self.writing.get() {
            return caller;
        }
        let find = || {
            let mut recent = self.recent_python.try_borrow_mut();
            let recent = recent.as_deref_mut().ok();
            let lines = recent.and_then(|recent| self.process.python.lines(self, recent, caller));
            let stacks = self.process.stacks.as_ref().filter(|_| caller != 0);
            let stack =
                stacks.and_then(|stacks| stacks.caller(self, anchor, caller, lines.as_ref()));
            stack.unwrap_or(lines.map_or(caller, |lines| python::caller(caller, lines.place)))
        };
        guard(find).unwrap_or(caller)
    }

    #[inline(never)]
    fn record_exit(&self, call: &Call<'_>, args: &[u64]) {
        self.record(|stream| stream.exit(call.id(), args, call.outcome(), &self.memory));
    }

    fn begin_stream(&self, first_note: Option<fn(&Process) -> Note>) {
        let is_new = NUMBER.get() == 0;
        self.open_stream();
        if let Some(make_note) = first_note {
            self.note(&make_note(self.process));
        }
        if is_new && !IS_CLTAPS.get() {
            let (system_id, name) = sys::thread_identity();
            self.note(&Note::Thread { system_id, name });
        }
    }

    fn open_stream(&self) {
        let Some(sink) = self.process.sink else { return };
        if NUMBER.get() == 0 {
            NUMBER.set(sink.number_thread(IS_CLTAPS.get()));
        }
        // SAFETY: nothing is writing, or what was will never go on.
        unsafe { *self.stream.get() = Some(Box::new(Stream::new(sink, NUMBER.get()))) };
    }

    #[inline(always)]
    pub(super) fn record(&self, write: impl FnOnce(&mut Stream)) {
        if self.writing.replace(true) {
            return;
        }
        compiler_fence(Ordering::SeqCst);
        // SAFETY: `writing` keeps out the only other user there can be, a signal handler.
        if let Some(stream) = unsafe { &mut *self.stream.get() } {
            guard(
                #[inline(always)]
                || write(stream),
            );
        }
        compiler_fence(Ordering::SeqCst);
        self.writing.set(false);
    }

    pub fn note(&self, note: &Note) {
        self.record(|stream| stream.note(note));
    }

    /// Whether the thread is inside a call, or a callback.
    pub fn is_in_call(&self) -> bool {
        self.open.get() != 0
    }

    /// Opens the call whose frame holds `anchor`; gives what [`Thread::close`] needs.
    #[inline(always)]
    fn open(&self, anchor: usize) -> usize {
        // A call that is not deeper in the stack than an open one comes after a `longjmp` out of it.
        if (1..=anchor).contains(&self.open.get()) {
            self.abandon_open_calls();
        }
        self.open.replace(anchor)
    }

    /// Gives whether the call is still the innermost open one, and so gets an exit record.
    #[inline(always)]
    fn close(&self, anchor: usize, outer: usize) -> bool {
        let is_innermost = self.open.get() == anchor;
        if is_innermost {
            self.open.set(outer);
        } else {
            self.abandon_open_calls();
        }
        is_innermost
    }

    /// A jump, or `exit` in a signal handler, may have cut a record short.
    pub fn recover(&self) {
        if self.writing.replace(false) {
            self.open_stream();
        }
    }

    #[cold]
    fn abandon_open_calls(&self) {
        self.recover();
        self.wait.store(0, Ordering::Relaxed);
        callbacks::forget_depth();
        if self.open.replace(0) != 0 {
            self.record(|stream| stream.abandon());
        }
    }
}

/// The shapes to record a call with, if one of its origins has a fourth number. In other images,
/// the program's array may end after three.
#[cold]
fn shapes_with_levels(call: &Call<'_>, has_long_origin: fn(u64) -> bool) -> Option<Vec<Shape>> {
    let mut shapes = None;
    for region in &call.function.regions {
        if let Some(origin) = region.origin.filter(|_| has_long_origin(call.at(region.base))) {
            let shapes = shapes.get_or_insert_with(|| SHAPES[call.id()].to_vec());
            shapes[origin].ty = Type::Array(Element::Scalar(Scalar::Size), Count::Fixed(4));
        }
    }
    shapes
}
