//! Gives an error in place of a wait or a poll that would never end.
//!
//! When no command that was enqueued before it has made progress for `--stall` seconds, `clFinish`
//! gives `CL_OUT_OF_RESOURCES`, and `clWaitForEvents` and blocking transfers give
//! `CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`. A poll gives `CL_OUT_OF_RESOURCES` as the
//! command's status, and after as long again as its own result too. Work that the driver reports as
//! running gets ten times as long.
//!
//! A driver's wait cannot be interrupted, so waits become polls of a marker, and blocking reads and
//! writes go through private memory that a late command can harmlessly use. Every command gets an
//! event.
//!
//! The stalled commands stay in their queue. A thread that rightly waits longer for a user event
//! gets the error too. Maps, SVM copies and transfers of memory that a command may still write are
//! covered until their own command starts; a call that hangs without waiting is not covered.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Blocks, Function, Kind, Role, Use, id};
use cltap_trace::note::STALL_TIMEOUT as NAME;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::support::waits::{self, Patience, Stalled};
use super::support::{self, Scratch, handles, queries, staging};
use crate::hook::{Call, Hook};

#[derive(Clone, Copy)]
enum Polled {
    Never,
    Since(Patience),
    GivenUp(Instant),
}

pub struct StallTimeout {
    limit: Duration,
    /// The events of the pending commands.
    pending: Arc<DashMap<u64, Polled, FxBuildHasher>>,
}

impl Hook for StallTimeout {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues || function.blocks != Blocks::Never || function.id == id::clGetEventInfo
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_EVENT_COMMAND_EXECUTION_STATUS])
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.id == id::clGetEventInfo {
            call.forward();
            if support::polled_status(call).is_some_and(|status| status > CL_COMPLETE) {
                self.polled(call);
            }
        } else if !call.blocks() {
            let Some(event) = support::forward_for_event(call, Call::forward) else { return };
            let (pending, handle) = (self.pending.clone(), event.handle());
            pending.insert(handle, Polled::Never);
            support::after_end(support::queue_of(call), event, move |_| {
                _ = pending.remove(&handle)
            });
        } else if let Err(Stalled) = self.wait(call) {
            self.note(call);
            call.answer(Err(match call.function.role {
                Role::Finish => CL_OUT_OF_RESOURCES,
                _ => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            }));
        }
    }
}

impl StallTimeout {
    pub fn new(limit: Duration) -> StallTimeout {
        StallTimeout { limit, pending: Arc::default() }
    }

    fn note(&self, call: &Call<'_>) {
        let (name, limit) = (&call.function.name, self.limit);
        support::say_once(format!("{NAME} ends a stalled {name} with an error after {limit:?}"));
        support::did(call, NAME, "gives up on the stalled command");
    }

    fn wait(&self, call: &mut Call<'_>) -> Result<(), Stalled> {
        self.transfer_staged(call)
            .unwrap_or_else(|| waits::poll_ahead(call, Some(self.limit), Call::forward))
    }

    /// `None`, with nothing done, for a call that cannot be staged.
    fn transfer_staged(&self, call: &mut Call<'_>) -> Option<Result<(), Stalled>> {
        let function = Some(call.function).filter(|f| !handles::takes(f, Kind::Svm))?;
        let region = support::host_region(function, Use::Writes)
            .or_else(|| support::host_region(function, Use::Reads))?;
        let host = staging::host_extent(call, region)?;
        if support::may_be_written(&host.span()) {
            return None;
        }
        let staging = match region.usage {
            Use::Reads => staging::gather(&host)?,
            _ => Scratch::new(host.bytes()).ok()?,
        };
        staging::redirect(call, region, &staging);
        let staging = Arc::new(staging);
        let outcome =
            waits::poll_behind(call, Some(self.limit), Call::forward_shown, staging.clone());
        if region.usage == Use::Writes && outcome.is_ok() && call.succeeded() {
            // SAFETY: the read is complete, and the program gave this memory for it.
            unsafe { staging::scatter(&staging, &host) };
        }
        Some(outcome)
    }

    fn polled(&self, call: &mut Call<'_>) {
        let event = call.args[0];
        // A copy, because a look at the commands' progress changes the table.
        let Some(mut polled) = self.pending.get(&event).map(|polled| *polled) else { return };
        if let Polled::Never = polled {
            polled = Polled::Since(Patience::new(self.limit));
        } else if let Polled::Since(patience) = &mut polled
            && patience.is_spent()
        {
            self.note(call);
            polled = Polled::GivenUp(Instant::now());
        }
        self.pending.alter(&event, |_, _| polled);
        if let Polled::GivenUp(when) = polled {
            queries::amend(call, CL_EVENT_COMMAND_EXECUTION_STATUS, |_: i32| CL_OUT_OF_RESOURCES);
            // Some loops end only on `CL_COMPLETE` or on a failed call.
            if when.elapsed() > self.limit {
                call.answer(Err(CL_OUT_OF_RESOURCES));
            }
        }
    }
}
