//! Notes how commands stand after waits and in stalls.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cltap_api::cl::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST};
use cltap_api::{Role, arg};
use cltap_core::call::{Call, PerProcess, thread};
use cltap_core::state::{commands, events};
use cltap_trace::Note;
use cltap_trace::note::STATUS_LAG;

/// Delaying a wait that returned early hides the bug from the program, so only a few are delayed.
const MAX_DELAYED_WAITS: u64 = 3;

/// Notes news of each of the program's events whose serial is below `before`, oldest first.
pub fn survey(before: u64) {
    events::all().into_iter().for_each(|event| _ = ask(event, before, false));
}

/// Notes the statuses of the program's events that a wait covered. Their serials are below `before`.
pub fn after_wait(call: &Call<'_>, before: u64) {
    let ask_covered = |event, before| {
        outlasts_wait(|always| {
            ask(event, before, always).is_some_and(|status| status > CL_COMPLETE)
        });
    };
    if call.status() == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
        // The command that failed first may be any.
        survey(before);
    } else if call.succeeded() && call.role() == Role::Wait {
        call.items(arg::event_list).for_each(|event| ask_covered(event, before));
    } else if call.succeeded() && call.role() == Role::Finish {
        for (event, serial) in events::take_from_queue(call.get(arg::command_queue), before) {
            ask_covered(event, serial + 1);
        }
    }
}

/// With `--profile` or `--verify` the library has events of its own. So it can tell when `clFinish`
/// has returned early, even to a program that asks for none. Their numbers are below `before`.
pub fn after_finish(call: &Call<'_>, before: u64) {
    // Only the newest: a driver may not answer about a running command until it ends.
    let newest = commands::newest_with_ticket(call.get(arg::command_queue), before);
    let Some((ticket, event)) = newest else { return };
    let returned = Instant::now();
    let mut status = CL_COMPLETE;
    let is_pending = |_| {
        status = event.status();
        status > CL_COMPLETE
    };
    if outlasts_wait(is_pending) {
        let lag_ns = returned.elapsed().as_nanos() as u64;
        call.note(&Note::OutlastedWait { ticket, status, lag_ns });
    }
}

/// Notes the event's status if it is news, or `always`.
fn ask(event: u64, before: u64, always: bool) -> Option<i32> {
    events::ask(event, before, |answer| {
        if always || answer.is_news {
            super::note(&Note::EventStatus { event, status: answer.status });
        }
    })
}

/// If a command that a wait covered is not complete, looks for long enough to tell a status that
/// lags from a wait that returned early. `is_pending` gets true for the first and last look.
fn outlasts_wait(mut is_pending: impl FnMut(bool) -> bool) -> bool {
    static DELAYED: PerProcess<AtomicU64> = PerProcess::new();
    if !is_pending(true) || DELAYED.fetch_add(1, Ordering::Relaxed) >= MAX_DELAYED_WAITS {
        return false;
    }
    // The margin covers the trace's clock running a little differently.
    let deadline = Instant::now() + STATUS_LAG.mul_f32(1.1);
    while Instant::now() < deadline && is_pending(false) {
        thread::sleep(Duration::from_micros(200));
    }
    let outlasts = is_pending(true);
    if outlasts {
        DELAYED.store(MAX_DELAYED_WAITS, Ordering::Relaxed);
    }
    outlasts
}
