//! Makes the last event of a [`super::Chain`] answer as the program's own command would.
//!
//! This is the outermost hook. Only there does an event go to the program, whose retains and
//! releases then tell how long it lives; the hooks in between ask for events of their own.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use cltap_api::cl::{
    CL_EVENT_COMMAND_TYPE, CL_PROFILING_COMMAND_COMPLETE, CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_COMMAND_START,
};
use cltap_api::{Function, Role, id};

use super::{Counts, Held};
use crate::bypass::Alarm;
use crate::hook::{Call, Hook};

struct Disguise {
    command_type: u32,
    /// The command began with this event.
    first: Option<Arc<Held>>,
}

/// `None` outside the program's calls that ask for an event.
type Offer = Option<Option<(u64, Disguise)>>;

// It has no destructor, because calls arrive from exit handlers.
thread_local!(static OFFER: ManuallyDrop<Cell<Offer>> = const { ManuallyDrop::new(Cell::new(None)) });

fn swap_offer(offer: Offer) -> Offer {
    OFFER.with(|cell| cell.replace(offer))
}

/// Takes effect if `event` is what the program's current call gives it.
pub fn offer(event: u64, command_type: u32, first: Option<&Held>) {
    if swap_offer(None).is_some() {
        let first = first.cloned().map(Arc::new);
        swap_offer(Some(Some((event, Disguise { command_type, first }))));
    }
}

#[derive(Default)]
pub struct Disguises {
    events: Counts<Disguise>,
}

impl Hook for Disguises {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        let replaced = function.sharing.is_some()
            || [clEnqueueMapImage, clEnqueueUnmapMemObject].contains(&function.id)
            || function.regions.iter().any(|region| region.row.is_some());
        (function.enqueues && replaced)
            || [clRetainEvent, clReleaseEvent, clGetEventInfo, clGetEventProfilingInfo]
                .contains(&function.id)
    }

    fn sleeps_until(&self, function: &Function) -> Option<Alarm> {
        (!function.enqueues).then_some(Alarm::DisguisedEvent)
    }

    fn around(&self, call: &mut Call<'_>) {
        let event = call.args[0];
        match call.function.role {
            _ if call.function.enqueues => return self.enqueue(call),
            _ if !Alarm::DisguisedEvent.is_raised() => {}
            Role::Retain => self.events.retain(event),
            Role::Release => self.events.release(event),
            _ => return self.query(call),
        }
        call.forward();
    }
}

impl Disguises {
    fn enqueue(&self, call: &mut Call<'_>) {
        let output = call.function.event.filter(|&param| call.args[param] != 0);
        let outer = swap_offer(output.map(|_| None));
        call.forward();
        if let Some((event, disguise)) = swap_offer(outer).flatten()
            && call.succeeded()
            && output.and_then(|param| call.items(param).next()) == Some(event)
        {
            self.events.insert(event, disguise);
            Alarm::DisguisedEvent.set(true);
        }
    }

    fn query(&self, call: &mut Call<'_>) {
        call.forward();
        let [event, name, _, value, ..] = call.args;
        let name = name as u32;
        let is_time = (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).contains(&name);
        if !(is_time || name == CL_EVENT_COMMAND_TYPE) || value == 0 || !call.succeeded() {
            return;
        }
        match self.events.read(event, |event| (event.command_type, event.first.clone())) {
            // SAFETY: the driver has just written one there.
            Some((command_type, _)) if !is_time => unsafe {
                (value as *mut u32).write_unaligned(command_type)
            },
            Some((_, Some(first))) => {
                let Some(of_first) =
                    first.object().ask(id::clGetEventProfilingInfo, name).value::<u64>()
                else {
                    return;
                };
                // On NVIDIA's driver, the last command's end may lie before the first's start.
                let ends = name > CL_PROFILING_COMMAND_START;
                let time = value as *mut u64;
                // SAFETY: the driver has just written a time there.
                unsafe {
                    time.write_unaligned(if ends {
                        of_first.max(time.read_unaligned())
                    } else {
                        of_first
                    })
                };
            }
            _ => {}
        }
    }
}
