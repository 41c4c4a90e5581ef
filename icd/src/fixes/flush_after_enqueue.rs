//! Flushes the queue after every command.
//!
//! For a program that polls a command, or makes another queue wait for it, without `clFlush`. That
//! works on drivers that submit at once, and hangs on those that gather commands first.
//!
//! Such drivers lose their batching, which slows programs with many small commands.

use cltap_api::{Function, id};

use super::support::queue_of;
use crate::hook::{Call, Watch};

pub struct FlushAfterEnqueue;

impl Watch for FlushAfterEnqueue {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues
    }

    fn after(&self, call: &mut Call<'_>) {
        if call.succeeded() && !call.blocks() && queue_of(call) != 0 {
            // SAFETY: the driver has just accepted the queue.
            _ = unsafe { call.below().call(id::clFlush, &[queue_of(call)]) };
        }
    }
}
