//! What a call tells the program about its commands. From then on the program may free or reuse
//! their memory, so whoever follows a command has to act before that call returns.

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Blocks, Function, Role, arg, id};
use smallvec::{SmallVec, smallvec};

use crate::call::Call;

pub enum Learned {
    /// These events are complete.
    Events(SmallVec<[u64; 4]>),
    /// A blocking call on this queue has returned.
    Queue(u64),
    /// Some commands are over, and nothing says which: an object or an allocation is gone.
    Unspecified,
    /// A command has failed, and may have taken any others with it.
    Failure,
}

impl Learned {
    /// Whether calls of this function can tell anything.
    pub fn can_come_from(function: &Function) -> bool {
        use id::*;
        function.blocks != Blocks::Never
            || [clGetEventInfo, clGetEventProfilingInfo].contains(&function.id)
            || [event_notify, mem_destructor, context_destructor, svm_free].contains(&function.id)
    }

    /// Of a call that has been forwarded.
    pub fn from_return(call: &Call<'_>) -> Option<Learned> {
        let event = call.get(arg::event);
        match call.id() {
            id::clGetEventInfo => Learned::from_status(event, call.polled_status()?),
            // Times are only given for a complete command.
            id::clGetEventProfilingInfo if call.succeeded() => {
                Learned::from_status(event, CL_COMPLETE)
            }
            _ if !call.blocks() => None,
            _ if !call.succeeded() => Some(Learned::Failure),
            _ if call.role() == Role::Wait => {
                Some(Learned::Events(call.items(arg::event_list).collect()))
            }
            _ => Some(
                call.queue().map_or(Learned::Unspecified, |queue| Learned::Queue(queue.handle())),
            ),
        }
    }

    /// Of a callback that is about to run.
    pub fn from_callback(callback: &Call<'_>) -> Option<Learned> {
        match callback.id() {
            id::event_notify => Learned::from_status(
                callback.get(arg::event),
                callback.get(arg::event_command_status),
            ),
            id::mem_destructor | id::context_destructor | id::svm_free => {
                Some(Learned::Unspecified)
            }
            _ => None,
        }
    }

    fn from_status(event: u64, status: i32) -> Option<Learned> {
        match status {
            CL_COMPLETE => Some(Learned::Events(smallvec![event])),
            ..CL_COMPLETE => Some(Learned::Failure),
            _ => None,
        }
    }

    /// Whether it names this command, whose event is 0 if the program has none. A blocking transfer
    /// counts for its whole queue, which is true of an in-order one.
    pub fn names(&self, queue: u64, event: u64) -> bool {
        match self {
            Learned::Events(events) => event != 0 && events.contains(&event),
            Learned::Queue(waited_on) => *waited_on == queue,
            Learned::Unspecified | Learned::Failure => false,
        }
    }
}
