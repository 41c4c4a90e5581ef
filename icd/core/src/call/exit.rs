//! Work for the process's exit.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{PerProcess, lock, log};
use crate::sys;

/// It runs only in the process that registered it: a forked child has none of the driver's threads.
/// Nor does it run once the exit has killed them.
pub struct AtExit {
    work: fn(),
    is_registered: PerProcess<AtomicBool>,
}

/// Like the system's handlers, newest first.
static REGISTERED: PerProcess<Mutex<Vec<&AtExit>>> = PerProcess::new();

impl AtExit {
    pub const fn new(work: fn()) -> AtExit {
        AtExit { work, is_registered: PerProcess::new() }
    }

    /// Gives whether it was not registered before.
    fn register(&self) -> bool {
        !self.is_registered.load(Ordering::Relaxed)
            && !self.is_registered.swap(true, Ordering::Relaxed)
    }

    fn run(&self) {
        if self.is_registered.load(Ordering::Relaxed) && !cltap_trace::other_threads_were_killed() {
            log::guard_rare(self.work);
        }
    }

    /// It runs before the exit handlers that there are now, and after later ones.
    pub fn register_once(&'static self) {
        extern "C" fn run_newest() {
            let newest = lock(&REGISTERED).pop();
            if let Some(newest) = newest {
                newest.run();
            }
        }
        if self.register() {
            lock(&REGISTERED).push(self);
            sys::at_exit(run_newest);
        }
    }

    /// On the main thread, has it run before every exit handler, if that thread is the one to exit:
    /// its thread-local destructors run only then, and first.
    pub fn register_ahead_of_all(&'static self) {
        struct Last(Cell<Option<&'static AtExit>>);
        impl Drop for Last {
            fn drop(&mut self) {
                if let Some(work) = self.0.get() {
                    work.run();
                }
            }
        }
        thread_local!(static LAST: Last = const { Last(Cell::new(None)) });
        if sys::destroys_locals_first_at_exit() && self.register() {
            _ = LAST.try_with(|last| last.0.set(Some(self)));
        }
    }
}
