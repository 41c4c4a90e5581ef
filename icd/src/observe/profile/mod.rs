//! `--profile`: gives every command an event, and notes its device times once it has ended.
//!
//! The times are collected in batches, inside the program's own calls. They are noted as the device
//! gives them; readers put them on the host's axis.

mod hide;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};

use cltap_api::Function;
use cltap_api::cl::*;
use cltap_core::call::{Call, Hook, Object, PerProcess, lock};
use cltap_core::state::commands::{Command, Follower, When};
use cltap_core::state::{EventRequest, new_ticket, queue_handle};
use cltap_trace::note::DeviceTimes;
use cltap_trace::{NoCancellation, Note};
pub use hide::Hide;

const MAX_IN_NOTE: usize = 256;

/// Times that have yet to go into a note.
static COLLECTED: PerProcess<Mutex<Vec<DeviceTimes>>> = PerProcess::new();

pub struct Profiler;

impl Hook for Profiler {
    type Kept = EventRequest;

    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.event.is_some()
    }

    fn before(&self, call: &mut Call<'_>) -> EventRequest {
        EventRequest::new(call)
    }

    fn after(&self, call: &mut Call<'_>, request: EventRequest) {
        let Some(event) = request.take(call) else { return };
        let ticket = new_ticket();
        call.note(&Note::Profiled { ticket });
        let timed = Timed { ticket, times: OnceLock::new(), has_ended: AtomicBool::new(false) };
        Command::new(queue_handle(call), event, When::Eventually, timed)
            .with_ticket(ticket)
            .follow();
    }
}

fn note_times() {
    let times = std::mem::take(&mut *lock(&COLLECTED));
    if !times.is_empty() {
        super::note(&Note::DeviceTimes(times));
    }
}

struct Timed {
    ticket: u64,
    times: OnceLock<[u64; 4]>,
    has_ended: AtomicBool,
}

impl Follower for Timed {
    /// Only a complete command has times, which saves asking most for their status.
    fn ask(&self, event: Object<'_>) -> i32 {
        // Once for all the questions.
        let _uncancelled = NoCancellation::begin();
        let mut times = times_of(event);
        let status = if times.is_some() { CL_COMPLETE } else { event.status() };
        if times.is_none() && status == CL_COMPLETE {
            times = times_of(event);
        }
        if let Some(times) = times {
            _ = self.times.set(times);
        }
        status
    }

    fn ended(&self, _: Option<i32>) {
        if self.has_ended.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut collected = lock(&COLLECTED);
        collected.push(DeviceTimes::new(self.ticket, self.times.get().copied()));
        if collected.len() >= MAX_IN_NOTE {
            drop(collected);
            note_times();
        }
    }

    fn after_last(&self) {
        note_times();
    }
}

/// It takes all of them: rusticl 22.3 answers 0, 1, 2 and 3 for any command, complete or not.
fn times_of(event: Object<'_>) -> Option<[u64; 4]> {
    // A driver without a timer answers 0.
    let time = |name| event.profiling_info(name).value::<u64>().filter(|&time| time != 0);
    let end = time(CL_PROFILING_COMMAND_END)?;
    let queued = time(CL_PROFILING_COMMAND_QUEUED)?;
    let submitted = time(CL_PROFILING_COMMAND_SUBMIT).unwrap_or(queued);
    Some([queued, submitted, time(CL_PROFILING_COMMAND_START)?, end])
}
