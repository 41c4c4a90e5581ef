//! Notes that the process exits, and how its commands stand then.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cltap_api::{Function, id};
use cltap_trace::Note;

use super::acquires::Reach;
use crate::hook::{Call, Watch};
use crate::{log, process, sys, thread};

/// An acquire that is free to run gets this long to finish before it counts as pending.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Exit {
    armed: AtomicBool,
    noted: AtomicBool,
}

impl Watch for Exit {
    fn wants(&self, function: &Function) -> bool {
        [id::clCreateContext, id::clCreateContextFromType].contains(&function.id)
    }

    /// Exit handlers run newest first, and by now the driver has registered its own.
    fn after(&self, _: &mut Call<'_>) {
        if !self.armed.swap(true, Ordering::Relaxed) {
            sys::at_exit(exiting);
        }
    }
}

pub extern "C" fn exiting() {
    log::guard(|| {
        let process = process::existing()
            .filter(|process| !process.observers.exit.noted.swap(true, Ordering::Relaxed))?;
        let (sink, thread) = (process.recording.as_ref()?.sink, thread::current()?);
        thread.recover();
        // An exit from a signal handler or a callback may have the driver's locks held.
        if !thread.is_in_call() && !cltap_trace::other_threads_were_killed() {
            let began = Instant::now();
            while process.observers.acquires.survey(thread, Reach::All) && began.elapsed() < GRACE {
                std::thread::sleep(Duration::from_millis(1));
            }
            super::verify::settle();
            process.observers.events.survey(thread, u64::MAX);
            process.observers.profiler.collect_all(thread);
        }
        thread.note(&Note::Exiting);
        sink.calibrate();
        Some(())
    });
}
