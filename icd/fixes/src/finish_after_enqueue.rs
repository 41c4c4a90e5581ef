//! Waits for every command before its call returns.

use std::sync::{Arc, Mutex, Weak};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Role};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Wrapper, in_callback, lock};
use cltap_core::state::{self, Need, Reference, commands, gates};

use crate::Fix;
use crate::support::{cannot_apply, waits};

const NAME: &str = "finish-after-enqueue";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Waits for every command before its call returns.",
        explanation: "\
This takes timing out of the picture: a program that then works lacks a wait or an event
somewhere, or its driver does. A crash in a command also happens inside the call that caused it.
The host and the device no longer overlap, so expect it to be slow.

It does not wait where that could deadlock: in a callback, for a command in a queue that waits
for an unset user event, or while an earlier command has made no progress for `--stall` seconds.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Commands, Need::Gates],
    start: |_| Link::wrapper(FinishAfterEnqueue::default()),
};

#[derive(Default)]
struct FinishAfterEnqueue {
    /// The last command that was given up on. Until it ends, others may be stuck behind it.
    stuck: Mutex<Weak<Reference>>,
}

impl Wrapper for FinishAfterEnqueue {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.event.is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.blocks() {
            return call.forward();
        }
        let Some(event) = state::forward_for_event(call, Call::forward) else { return };
        let shared = Arc::new(event.clone());
        let until_it_ends = shared.clone();
        commands::after_end(state::queue_handle(call), event, |_| drop(until_it_ends));
        if let Err(reason) = self.finish(call, &shared) {
            cannot_apply(call, NAME, reason);
        }
    }
}

impl FinishAfterEnqueue {
    /// Waits for the call's command, or gives the reason why not.
    fn finish(&self, call: &Call<'_>, event: &Arc<Reference>) -> Result<(), &'static str> {
        if in_callback() {
            return Err("a callback must not wait");
        }
        if gates::is_gated(call) {
            return Err("the command waits for a user event that is not set yet");
        }
        let stuck = lock(&self.stuck).upgrade();
        if stuck.is_some_and(|stuck| stuck.status() > CL_COMPLETE) {
            return Err("an earlier command is stalled");
        }
        if call.role() == Role::WaitSemaphores {
            *lock(&self.stuck) = Arc::downgrade(event);
            return Err("the semaphore's signal may not be enqueued yet");
        }
        let outcome = waits::poll(&[event.object()], Some(call.process().settings.stall));
        if outcome.is_err() {
            *lock(&self.stuck) = Arc::downgrade(event);
            return Err("the command is stalled");
        }
        // The program learns of a failure as it would have.
        _ = event.object().wait(call.route());
        Ok(())
    }
}
