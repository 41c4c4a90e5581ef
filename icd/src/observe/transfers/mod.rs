//! Samples the host memory of transfers: `sources` to see it change in flight, and `round_trips` to
//! see rows come back shifted. The samples stay in the process; the trace gets what they showed.

mod fit;
mod host;
mod round_trips;
mod sources;
mod transfer;

use std::sync::atomic::{AtomicU64, Ordering};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Blocks, Function, Role, id};

pub use self::fit::{Layout, Sample};
pub use self::host::Host;
pub use self::transfer::Transfer;
use crate::fixes::support::polled_status;
use crate::hook::{Call, Watch};
use crate::thread::Thread;

#[derive(Default)]
pub struct Transfers {
    sources: sources::Sources,
    round_trips: round_trips::RoundTrips,
}

/// A number by which later notes refer to a call.
pub fn new_ticket() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// How the program can ask about a command.
#[derive(Clone, Copy)]
struct Enqueued {
    queue: u64,
    /// 0 if it asked for none.
    event: u64,
}

impl Enqueued {
    fn by(call: &Call<'_>) -> Enqueued {
        let event = call.function.event.and_then(|param| call.items(param).next());
        Enqueued { queue: call.args[0], event: event.unwrap_or(0) }
    }
}

/// What the program has just learned is complete.
#[derive(Clone, Copy)]
enum Learned<'a> {
    Event(u64),
    /// What this blocking call waited for.
    Wait(&'a Call<'a>),
}

impl Learned<'_> {
    /// A blocking transfer counts for its whole queue, which is true of an in-order one.
    fn covers(self, command: Enqueued) -> bool {
        match self {
            Learned::Event(event) => command.event == event,
            Learned::Wait(call) if call.function.role == Role::Wait => {
                command.event != 0 && call.items(1).any(|event| event == command.event)
            }
            Learned::Wait(call) => call.args[0] == command.queue,
        }
    }
}

impl Watch for Transfers {
    fn wants(&self, function: &Function) -> bool {
        function.blocks != Blocks::Never
            || function.role == Role::Unmap
            || transfer::creates_from_host(function)
            || [id::clGetEventInfo, id::clGetEventProfilingInfo].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.blocks() {
            self.sources.look(call.thread);
        } else if let Some(transfer) = self.unmapped_by(call) {
            self.round_trips.upload(call, transfer);
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        let call = &*call;
        if call.function.poll {
            return self.polled(call);
        }
        if !call.succeeded() {
            // A failed wait ends commands, and nothing says which.
            return if call.blocks() {
                self.sources.forget(|_| true)
            };
        }
        self.round_trips.transferred(call);
        if call.blocks() {
            self.learned(call.thread, Learned::Wait(call));
        } else {
            self.sources.watch(call);
        }
    }
}

impl Transfers {
    /// A busy loop would pay for a look on entry every time, so this looks on the way out, before
    /// the program has the answer.
    fn polled(&self, call: &Call<'_>) {
        let status = match call.function.id {
            _ if self.sources.is_empty() && self.round_trips.awaits_nothing() => None,
            // Times are only given for a complete command.
            id::clGetEventProfilingInfo => call.succeeded().then_some(CL_COMPLETE),
            _ => polled_status(call),
        };
        if let Some(status) = status.filter(|&status| status <= CL_COMPLETE) {
            self.event_ended(call.thread, call.args[0], status);
            if call.function.id == id::clGetEventProfilingInfo {
                self.sources.forget(|_| true);
            }
        }
    }

    /// The image rows that an unmap uploads.
    pub fn unmapped_by(&self, call: &Call<'_>) -> Option<Transfer> {
        self.round_trips.unmapped_by(call)
    }

    /// The program's callback is about to be recorded and run.
    pub fn before_callback(&self, thread: &Thread, callback: usize, args: &[u64]) {
        match callback {
            id::event_notify => self.event_ended(thread, args[0], args[1] as i32),
            // These tell the program that commands are over, without saying which.
            id::mem_destructor | id::context_destructor | id::svm_free => {
                self.sources.look(thread);
                self.sources.forget(|_| true);
            }
            _ => {}
        }
    }

    fn event_ended(&self, thread: &Thread, event: u64, status: i32) {
        self.sources.look(thread);
        match status {
            CL_COMPLETE => self.learned(thread, Learned::Event(event)),
            ..CL_COMPLETE => self.sources.forget(|_| true),
            _ => {}
        }
    }

    fn learned(&self, thread: &Thread, learned: Learned<'_>) {
        self.sources.forget(|command| learned.covers(command));
        self.round_trips.completed(thread, learned);
    }
}
