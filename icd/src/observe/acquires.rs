//! Gives each interop acquire an event, and a marker ahead of it. A complete marker before an
//! incomplete acquire shows that nothing of the program's stands in its way.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::cl::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use cltap_api::{Function, Role, arg, id};
use cltap_core::call::{Call, Hook, Object, PerProcess, Route, in_callback, lock};
use cltap_core::state::commands::{self, Command, Depth, Follower, When};
use cltap_core::state::{EventRequest, Reference, new_ticket, queue_handle};
use cltap_trace::Note;

/// Further acquires are not followed while this many are unfinished.
const MAX_FOLLOWED: usize = 256;

static FOLLOWED: PerProcess<AtomicUsize> = PerProcess::new();
/// Those of them that had nothing left to wait for when they were last asked about.
static UNBLOCKED: PerProcess<AtomicUsize> = PerProcess::new();

/// Notes news of the acquires. Gives whether one is left that has nothing to wait for.
pub fn survey(depth: Depth) -> bool {
    if FOLLOWED.load(Ordering::Relaxed) != 0 {
        commands::collect(depth);
    }
    UNBLOCKED.load(Ordering::Relaxed) != 0
}

pub struct Acquires;

impl Hook for Acquires {
    /// The request for its event, and the marker's event.
    type Kept = (EventRequest, Option<Reference>);

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Acquire || function.id == id::clGetEventInfo
    }

    fn before(&self, call: &mut Call<'_>) -> Self::Kept {
        // In a poll, so that the trace has a failed acquire ahead of the failures that follow from it.
        survey(Depth::Oldest);
        // An acquire of nothing may succeed without making an event.
        let is_followed =
            call.get(arg::mem_objects) != 0 && FOLLOWED.load(Ordering::Relaxed) < MAX_FOLLOWED;
        let Some(queue) = call.queue().filter(|_| is_followed) else { return Default::default() };
        (EventRequest::new(call), Reference::marker(Route::DIRECT, queue).ok())
    }

    fn after(&self, call: &mut Call<'_>, (request, marker): Self::Kept) {
        let Some(event) = request.take(call) else { return };
        let ticket = new_ticket();
        call.note(&Note::Followed { ticket });
        let wait_list = call.awaited_events().map(Reference::retain).collect();
        FOLLOWED.fetch_add(1, Ordering::Relaxed);
        let acquire = Acquire { ticket, marker, wait_list, noted: Mutex::default() };
        // Beside its queue's list, behind whose other commands it would not be asked about.
        let list = queue_handle(call) | 1;
        Command::new(list, event, When::Soon, acquire).follow();
    }
}

struct Acquire {
    ticket: u64,
    marker: Option<Reference>,
    wait_list: Vec<Reference>,
    noted: Mutex<Option<Noted>>,
}

#[derive(Clone, Copy, PartialEq)]
struct Noted {
    status: i32,
    unblocked: bool,
}

impl Acquire {
    fn is_unblocked(&self) -> bool {
        let is_complete = |event: &Reference| event.status() == CL_COMPLETE;
        self.marker.as_ref().is_some_and(is_complete) && self.wait_list.iter().all(is_complete)
    }

    fn note(&self, status: i32, unblocked: bool) {
        let mut noted = lock(&self.noted);
        let has_ended = noted.is_some_and(|noted| noted.status <= CL_COMPLETE);
        if has_ended || *noted == Some(Noted { status, unblocked }) {
            return;
        }
        super::note(&Note::FollowedStatus { ticket: self.ticket, status, unblocked });
        if noted.is_some_and(|noted| noted.unblocked) {
            UNBLOCKED.fetch_sub(1, Ordering::Relaxed);
        }
        if status <= CL_COMPLETE {
            FOLLOWED.fetch_sub(1, Ordering::Relaxed);
        } else if unblocked {
            UNBLOCKED.fetch_add(1, Ordering::Relaxed);
        }
        *noted = Some(Noted { status, unblocked });
    }
}

impl Follower for Acquire {
    fn ask(&self, event: Object<'_>) -> i32 {
        let was_unblocked = self.is_unblocked();
        // A refusal says nothing against the driver.
        let status = event.info(CL_EVENT_COMMAND_EXECUTION_STATUS).value().unwrap_or(CL_COMPLETE);
        // All that was ahead may have completed between the two questions.
        self.note(status, was_unblocked || (status < CL_COMPLETE && self.is_unblocked()));
        status
    }

    /// Its callback may have told of the end, with no question asked.
    fn ended(&self, status: Option<i32>) {
        let status = status.unwrap_or(CL_COMPLETE);
        let was_unblocked = lock(&self.noted).is_some_and(|noted| noted.unblocked);
        let unblocked =
            status == CL_COMPLETE || was_unblocked || (!in_callback() && self.is_unblocked());
        self.note(status, unblocked);
    }
}
