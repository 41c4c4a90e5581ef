//! Gives an error in place of a wait or a poll that would never end.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Blocks, Extent, Function, Kind, Region, Role, Use, arg, id};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Wrapper, lock};
use cltap_core::state::objects::Tag;
use cltap_core::state::{self, Need, commands, host_writes};
use cltap_trace::note::STALL_TIMEOUT as NAME;

use crate::Fix;
use crate::support::waits::{self, Patience, Stalled};
use crate::support::{Scratch, did, say_once, staging};

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Gives an error in place of a wait or a poll that would never end.",
        explanation: "\
When no command that was enqueued before it has made progress for `--stall` seconds, `clFinish`
gives `CL_OUT_OF_RESOURCES`, and `clWaitForEvents` and blocking transfers give
`CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST`. A poll gives `CL_OUT_OF_RESOURCES` as the
command's status, and after as long again as its own result too. Work that the driver reports as
running gets ten times as long.

A driver's wait cannot be interrupted, so waits become polls of a marker, and blocking reads and
writes go through private memory that a late command can harmlessly use. Every command gets an
event.

The stalled commands stay in their queue. A thread that rightly waits longer for a user event
gets the error too. Maps, SVM copies and transfers of memory that a command may still write are
covered until their own command starts; a call that hangs without waiting is not covered.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Commands, Need::Gates, Need::HostWrites],
    start: |settings| Link::wrapper(StallTimeout { limit: settings.stall }),
};

#[derive(Clone, Copy)]
enum Polled {
    Never,
    Since(Patience),
    GivenUp(Instant),
}

/// On the event of each pending command.
static POLLED: Tag<Arc<Mutex<Polled>>> = Tag::new();

struct StallTimeout {
    limit: Duration,
}

impl Wrapper for StallTimeout {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues || function.blocks != Blocks::Never || function.id == id::clGetEventInfo
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_EVENT_COMMAND_EXECUTION_STATUS])
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.id() == id::clGetEventInfo {
            self.poll(call);
        } else if call.blocks() {
            self.wait(call);
        } else if let Some(event) = state::forward_for_event(call, Call::forward) {
            POLLED.put(event.object(), Arc::new(Mutex::new(Polled::Never)));
            let handle = event.handle();
            commands::after_end(state::queue_handle(call), event, move |_| _ = POLLED.take(handle));
        }
    }
}

impl StallTimeout {
    fn report(&self, call: &Call<'_>) {
        let function = &call.function().name;
        say_once(format!("{NAME} ends a stalled {function} with an error after {:?}", self.limit));
        did(call, NAME, "gives up on the stalled command");
    }

    fn wait(&self, call: &mut Call<'_>) {
        let outcome = match Staged::new(call) {
            Some(staged) => staged.transfer(call, self.limit),
            None => waits::poll_ahead(call, Some(self.limit), Call::forward),
        };
        if let Err(Stalled) = outcome {
            self.report(call);
            call.answer(Err(match call.role() {
                Role::Finish => CL_OUT_OF_RESOURCES,
                _ => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            }));
        }
    }

    fn poll(&self, call: &mut Call<'_>) {
        call.forward();
        if call.polled_status().is_none_or(|status| status <= CL_COMPLETE) {
            return;
        }
        let Some(shared) = POLLED.get(call.get(arg::event)) else { return };
        // A copy, because a look at the commands' progress calls the driver.
        let mut polled = *lock(&shared);
        match &mut polled {
            Polled::Never => polled = Polled::Since(Patience::new(self.limit)),
            Polled::Since(patience) => {
                let outcome = patience.check();
                if let Err(Stalled) = outcome {
                    self.report(call);
                    polled = Polled::GivenUp(Instant::now());
                }
            }
            Polled::GivenUp(_) => {}
        }
        *lock(&shared) = polled;
        if let Polled::GivenUp(when) = polled {
            call.amend_answer(CL_EVENT_COMMAND_EXECUTION_STATUS, |_: i32| CL_OUT_OF_RESOURCES);
            // Some loops end only on `CL_COMPLETE` or on a failed call.
            if when.elapsed() > self.limit {
                call.answer(Err(CL_OUT_OF_RESOURCES));
            }
        }
    }
}

/// A blocking read or write, and the private memory that it is to go through.
struct Staged {
    region: &'static Region,
    host: Extent,
    memory: Arc<Scratch>,
}

impl Staged {
    /// `None` for a call that cannot be staged.
    fn new(call: &Call<'_>) -> Option<Staged> {
        let function = call.function();
        let region = function.host_region(Use::Writes).or(function.host_region(Use::Reads))?;
        let host = staging::host_extent(call, region)?;
        if function.takes(Kind::Svm) || host_writes::may_be_written(&host.span()) {
            return None;
        }
        let memory = match region.usage {
            Use::Reads => staging::gather(&host)?,
            _ => Scratch::new(host.bytes()).ok()?,
        };
        Some(Staged { region, host, memory: Arc::new(memory) })
    }

    /// For the call that it was made from.
    fn transfer(self, call: &mut Call<'_>, limit: Duration) -> Result<(), Stalled> {
        // SAFETY: the memory has the region's size, and is kept until the command has ended.
        unsafe {
            staging::redirect(call, self.region, &self.memory);
            waits::poll_behind(call, Some(limit), Call::forward_shown, self.memory.clone())?;
        }
        if self.region.usage == Use::Writes && call.succeeded() {
            // SAFETY: the read is complete, and the program gave this memory for it.
            unsafe { staging::scatter(&self.memory, &self.host) };
        }
        Ok(())
    }
}
