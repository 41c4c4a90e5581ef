//! Samples the host memory of transfers: `sources` to see it change in flight, and `round_trips` to
//! see rows come back shifted. The samples stay in the process; the trace gets what they showed.

mod fit;
mod host;
mod round_trips;
mod sources;
mod transfer;

use cltap_api::{Function, Role, arg, id};
use cltap_core::call::{Call, Hook, Object};
use cltap_core::state::Learned;

pub use self::fit::{Layout, Sample};
pub use self::host::Host;
pub use self::round_trips::unmapped_by;
pub use self::transfer::Transfer;

#[derive(Default)]
pub struct Transfers {
    sources: sources::Sources,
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
        Enqueued {
            queue: call.get(arg::command_queue),
            event: call.event().map_or(0, Object::handle),
        }
    }

    fn is_named_by(self, learned: &Learned) -> bool {
        learned.names(self.queue, self.event)
    }
}

impl Hook for Transfers {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        Learned::can_come_from(function)
            || function.role == Role::Unmap
            || function.has(arg::host_ptr)
    }

    /// The program's callback may change a source, and the trace must have the last look before it.
    fn ahead_of_callback(&self, callback: &Call<'_>) {
        self.sources.look(callback.thread());
        if let Some(learned) = Learned::from_callback(callback) {
            self.take_in(callback, &learned);
        }
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.blocks() {
            self.sources.look(call.thread());
        } else if let Some(transfer) = unmapped_by(call) {
            round_trips::upload(call, transfer);
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if call.function().poll {
            return self.polled(call);
        }
        if call.role() == Role::Callback {
            return;
        }
        if call.succeeded() {
            round_trips::transferred(call);
        }
        if let Some(learned) = Learned::from_return(call) {
            self.take_in(call, &learned);
        } else if call.succeeded() {
            self.sources.watch(call);
        }
    }
}

impl Transfers {
    /// A busy loop would pay for a look on entry every time, so this looks on the way out, before
    /// the program has the answer.
    fn polled(&self, call: &Call<'_>) {
        if self.sources.is_empty() && round_trips::awaits_nothing() {
            return;
        }
        let Some(learned) = Learned::from_return(call) else { return };
        self.sources.look(call.thread());
        self.take_in(call, &learned);
        // Times tell the program of more commands than the one that it asked about.
        if call.id() == id::clGetEventProfilingInfo {
            self.sources.forget(|_| true);
        }
    }

    fn take_in(&self, call: &Call<'_>, learned: &Learned) {
        let may_be_any = matches!(learned, Learned::Unspecified | Learned::Failure);
        self.sources.forget(|command| may_be_any || command.is_named_by(learned));
        round_trips::completed(call.thread(), learned);
    }
}
