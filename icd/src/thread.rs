//! Each thread's state. Only its own thread touches it, so it takes no locks.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::sync::atomic::{Ordering, compiler_fence};

use cltap_trace::{Note, Stream};

use crate::caller::RecentSites;
use crate::memory::ProgramMemory;
use crate::process::{self, Process};
use crate::{log, sys};

sys::lasting_local!(CURRENT: Option<&'static Thread> = None);
sys::lasting_local!(
    /// The thread's number in the trace, once it has one.
    NUMBER: u32 = 0
);
sys::lasting_local!(IS_CLTAPS: bool = false);

pub struct Thread {
    pub process: &'static Process,
    /// The stack address of the innermost recorded call, or 0.
    open: Cell<usize>,
    /// A record is being written, and a signal handler's call must keep out of it.
    writing: Cell<bool>,
    stream: UnsafeCell<Option<Stream>>,
    pub memory: ProgramMemory,
    pub recent_sites: RecentSites,
}

/// `None` if the library could not start, and calls are only forwarded.
#[inline(always)]
pub fn current() -> Option<&'static Thread> {
    CURRENT.get().or_else(start)
}

#[cold]
fn start() -> Option<&'static Thread> {
    log::guard(|| {
        let (process, is_first) = process::get()?;
        let thread = Thread {
            process,
            open: Cell::new(0),
            writing: Cell::new(false),
            stream: UnsafeCell::new(None),
            memory: ProgramMemory::default(),
            recent_sites: RecentSites::default(),
        };
        let thread = &*Box::leak(Box::new(thread));
        CURRENT.set(Some(thread));
        sys::at_thread_exit(end);
        let is_new = NUMBER.get() == 0;
        thread.open_stream();
        if is_first {
            thread.note(&process.description());
        }
        if is_new && !IS_CLTAPS.get() {
            let (system_id, name) = sys::thread_identity();
            thread.note(&Note::Thread { system_id, name });
        }
        Some(thread)
    })?
}

unsafe extern "C" fn end(_: *mut c_void) {
    if let Some(thread) = CURRENT.replace(None) {
        // The thread may have been cancelled inside a call.
        thread.abandon_open_calls();
        // SAFETY: `start` leaked this box, and no call on this thread is left to use it.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(thread).cast_mut()) });
    }
}

/// Marks this thread as one that the library started.
pub fn claim_for_cltap() {
    IS_CLTAPS.set(true);
}

/// In a forked child, the stream's mapping is gone, and a call in progress belongs to the parent.
pub fn forget_after_fork() {
    NUMBER.set(0);
    if let Some(thread) = CURRENT.replace(None) {
        // SAFETY: only this thread is left, and it is in `fork`.
        std::mem::forget(unsafe { (*thread.stream.get()).take() });
    }
}

impl Thread {
    fn open_stream(&self) {
        let Some(recording) = &self.process.recording else { return };
        if NUMBER.get() == 0 {
            NUMBER.set(recording.sink.number_thread(IS_CLTAPS.get()));
        }
        // SAFETY: nothing is writing, or what was will never go on.
        unsafe { *self.stream.get() = Some(Stream::new(recording.sink, NUMBER.get())) };
    }

    #[inline(always)]
    pub fn record(&self, write: impl FnOnce(&mut Stream, &ProgramMemory)) {
        if self.writing.replace(true) {
            return;
        }
        compiler_fence(Ordering::SeqCst);
        // SAFETY: `writing` keeps out the only other user there can be, a signal handler.
        if let Some(stream) = unsafe { &mut *self.stream.get() } {
            log::guard(
                #[inline(always)]
                || write(stream, &self.memory),
            );
        }
        compiler_fence(Ordering::SeqCst);
        self.writing.set(false);
    }

    pub fn note(&self, note: &Note) {
        self.record(|stream, _| stream.note(note));
    }

    /// Whether the thread is inside a call, or a callback.
    pub fn is_in_call(&self) -> bool {
        self.open.get() != 0
    }

    /// Opens the call whose frame holds `anchor`; gives what [`Thread::close`] needs.
    #[inline(always)]
    pub fn open(&self, anchor: usize) -> usize {
        // A call that is not deeper in the stack than an open one comes after a `longjmp` out of it.
        if self.open.get().wrapping_sub(1) < anchor {
            self.abandon_open_calls();
        }
        self.open.replace(anchor)
    }

    /// Gives whether the call is still the innermost open one, and so gets an exit record.
    #[inline(always)]
    pub fn close(&self, anchor: usize, outer: usize) -> bool {
        let innermost = self.open.get() == anchor;
        if innermost {
            self.open.set(outer)
        } else {
            self.abandon_open_calls()
        }
        innermost
    }

    /// The jump, or `exit` in a signal handler, may have cut a record short.
    pub fn recover(&self) {
        if self.writing.replace(false) {
            self.open_stream();
        }
    }

    #[cold]
    fn abandon_open_calls(&self) {
        self.recover();
        if self.open.replace(0) != 0 {
            self.record(|stream, _| stream.abandon());
        }
    }
}
