//! Flushes the queue after every command.

use cltap_api::Function;
use cltap_config::Description;
use cltap_core::call::{Call, Hook, Link};
use cltap_core::state;

use crate::Fix;

const NAME: &str = "flush-after-enqueue";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Flushes the queue after every command.",
        explanation: "\
For a program that polls a command, or makes another queue wait for it, without `clFlush`. That
works on drivers that submit at once, and hangs on those that gather commands first.

Such drivers lose their batching, which slows programs with many small commands.",
        changes_code: false,
        section: None,
    },
    needs: &[],
    start: |_| Link::hook(FlushAfterEnqueue),
};

struct FlushAfterEnqueue;

impl Hook for FlushAfterEnqueue {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.enqueues
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if call.succeeded()
            && !call.blocks()
            && let Some(queue) = state::queue_of(call)
        {
            _ = queue.flush(call.route());
        }
    }
}
