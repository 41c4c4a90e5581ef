//! Notes that the process exits, and how its commands stand then.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cltap_api::{Function, Kind};
use cltap_core::call::{Call, Hook, PerProcess, Process, log, thread};
use cltap_core::state::commands::{self, Depth};
use cltap_core::sys;
use cltap_trace::Note;

use super::{acquires, statuses};

/// An acquire that is free to run gets this long to finish before it counts as pending.
const GRACE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Exit {
    is_armed: AtomicBool,
}

impl Hook for Exit {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Context)
    }

    /// Exit handlers run newest first, and by now the driver has registered its own.
    fn after(&self, _: &mut Call<'_>, (): ()) {
        if !self.is_armed.swap(true, Ordering::Relaxed) {
            sys::at_exit(exiting);
        }
    }
}

pub extern "C" fn exiting() {
    log::guard_rare(note_exit);
}

/// A process that `cltap run` did not start itself has no other record of its exit code.
pub fn exiting_with(code: i32) {
    if code != 0 {
        log::guard_rare(|| thread::note(&Note::ExitCode(code)));
    }
}

fn note_exit() -> Option<()> {
    static IS_NOTED: PerProcess<AtomicBool> = PerProcess::new();
    let sink = Process::existing()?.sink?;
    if IS_NOTED.swap(true, Ordering::Relaxed) {
        return None;
    }
    let thread = thread::current()?;
    thread.recover();
    // An exit from a signal handler or a callback may have the driver's locks held.
    if !thread.is_in_call() && !cltap_trace::other_threads_were_killed() {
        let began = Instant::now();
        while acquires::survey(Depth::All) && began.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(1));
        }
        commands::collect(Depth::Settled);
        statuses::survey(u64::MAX);
    }
    thread.note(&Note::Exiting);
    sink.calibrate();
    Some(())
}
