//! The profiler has an event for every command, so it can tell when `clFinish` has returned early,
//! even to a program that asks for none.

use std::sync::atomic::Ordering;
use std::time::Instant;

use cltap_api::Role;
use cltap_api::cl::CL_COMPLETE;
use cltap_trace::Note;

use super::queue::Reach;
use super::{CALLBACKS, Profiler};
use crate::driver::Alive;
use crate::hook::Call;

impl Profiler {
    /// Commands that are enqueued from now on have this ticket or a later one.
    pub fn now(&self) -> u64 {
        self.tickets.load(Ordering::Relaxed)
    }

    /// Collects the times of what a `clFinish` covered. It began when `now` was `before`.
    pub fn after_wait(&self, call: &Call<'_>, before: u64) -> Option<()> {
        let is_finish = call.function.role == Role::Finish && call.succeeded();
        if before == 0 || !is_finish || CALLBACKS.get() != 0 {
            return None;
        }
        let claim = self.queue(call.args[0]).filter(|queue| queue.held() > 0)?.claim()?;
        // The newest comes first: a driver may not answer about a running command until it ends.
        if let Some((ticket, event)) = claim.newest(before) {
            note_if_outlasting(call, ticket, event);
        }
        claim.collect(call.thread, Reach::Oldest);
        Some(())
    }
}

/// `event` is of a command that the wait has covered.
pub fn note_if_outlasting(wait: &Call<'_>, ticket: u64, event: Alive) {
    let (returned, mut status) = (Instant::now(), CL_COMPLETE);
    let is_pending = |_| {
        status = event.event_status().unwrap_or(CL_COMPLETE);
        status > CL_COMPLETE
    };
    if wait.thread.process.observers.events.outlasts_wait(is_pending) {
        let lag_ns = returned.elapsed().as_nanos() as u64;
        wait.note(&Note::OutlastedWait { ticket, status, lag_ns });
    }
}
