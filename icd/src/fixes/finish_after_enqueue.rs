//! Waits for every command before its call returns.
//!
//! This takes timing out of the picture: a program that then works lacks a wait or an event
//! somewhere, or its driver does. A crash in a command also happens inside the call that caused it.
//! The host and the device no longer overlap, so expect it to be slow.
//!
//! It does not wait where that could deadlock: in a callback, for a command in a queue that waits
//! for an unset user event, or while an earlier command has made no progress for `--stall` seconds.

use std::sync::{Arc, Mutex, Weak};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Role};

use super::support::waits::{self, Stalled};
use super::support::{self, Held, cannot_apply, lock};
use crate::hook::{Call, Hook};

const NAME: &str = "finish-after-enqueue";

#[derive(Default)]
pub struct FinishAfterEnqueue {
    /// The last command that was given up on. Until it ends, others may be stuck behind it.
    stuck: Mutex<Weak<Held>>,
}

impl Hook for FinishAfterEnqueue {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.event.is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.blocks() {
            return call.forward();
        }
        let Some(event) = support::forward_for_event(call, Call::forward) else { return };
        let event = Arc::new(event);
        support::after_end(support::queue_of(call), event.clone(), |_| {});
        let stuck = lock(&self.stuck).upgrade();
        let reason = if support::in_callback() {
            "a callback must not wait"
        } else if support::is_gated(call) {
            "the command waits for a user event that is not set yet"
        } else if stuck.is_some_and(|stuck| stuck.status() > CL_COMPLETE) {
            "an earlier command is stalled"
        } else if call.function.role == Role::WaitSemaphores {
            *lock(&self.stuck) = Arc::downgrade(&event);
            "the semaphore's signal may not be enqueued yet"
        } else if let Err(Stalled) =
            waits::poll(&[event.object()], Some(call.thread.process.settings.stall))
        {
            *lock(&self.stuck) = Arc::downgrade(&event);
            "the command is stalled"
        } else {
            // The program learns of a failure as it would have.
            _ = waits::wait_for(call.below(), &event);
            return;
        };
        cannot_apply(call, NAME, reason);
    }
}
