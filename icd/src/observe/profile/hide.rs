//! Turns profiling on for each queue, and answers the program as if it were not.

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, arg, id, properties};
use cltap_core::call::{Call, Hook, address_of};
use cltap_core::state::objects::Tag;

/// The queues for which the program has not asked for profiling.
static HIDDEN: Tag<()> = Tag::new();
/// The property list that the program gave, where the driver got another.
static GIVEN: Tag<Arc<[u64]>> = Tag::new();

pub struct Hide;

/// The creation of a queue that has been made to ask for profiling.
pub struct Changed {
    given: Option<Vec<u64>>,
    _list_for_driver: Option<Vec<u64>>,
}

impl Hook for Hide {
    type Kept = Option<Changed>;

    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.makes(Kind::Queue)
            || [clSetCommandQueueProperty, clGetCommandQueueInfo, clGetEventProfilingInfo]
                .contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) -> Option<Changed> {
        match call.id() {
            id::clGetEventProfilingInfo if hides_times(call) => {
                call.answer(Err(CL_PROFILING_INFO_NOT_AVAILABLE));
            }
            id::clGetCommandQueueInfo if call.asks_for(CL_QUEUE_PROPERTIES_ARRAY) => {
                give_list(call)
            }
            id::clSetCommandQueueProperty if call.get(arg::enable) == 0 => {
                let others = call.get(arg::properties) & !CL_QUEUE_PROFILING_ENABLE;
                // SAFETY: these properties are flags.
                unsafe { call.set(arg::properties, others) };
            }
            _ if call.function().makes(Kind::Queue) => return ask_for_profiling(call),
            _ => {}
        }
        None
    }

    fn after(&self, call: &mut Call<'_>, changed: Option<Changed>) {
        call.undo_changes();
        if let Some(Changed { given, .. }) = changed {
            // Where the driver refuses, the program gets its answer to the call as it was.
            let Some(queue) = call.made() else { return call.forward() };
            HIDDEN.put(queue, ());
            if let Some(given) = given {
                GIVEN.put(queue, given.into());
            }
        } else if call.id() == id::clSetCommandQueueProperty && call.succeeded() {
            property_was_set(call);
        } else if call.asks_for(CL_QUEUE_PROPERTIES) && is_hidden(call.get(arg::command_queue)) {
            call.amend_answer(CL_QUEUE_PROPERTIES, |flags: u64| flags & !CL_QUEUE_PROFILING_ENABLE);
        }
    }
}

fn is_hidden(queue: u64) -> bool {
    HIDDEN.get(queue).is_some()
}

fn ask_for_profiling(call: &mut Call<'_>) -> Option<Changed> {
    let takes_flags = [id::clCreateCommandQueue, id::clCreatePerfCountersCommandQueueINTEL];
    let given = if takes_flags.contains(&call.id()) { None } else { Some(call.properties()?) };
    let flags = match given {
        Some(_) => call.property(CL_QUEUE_PROPERTIES.into()).unwrap_or(0),
        None => call.get(arg::properties),
    };
    if flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) != 0 {
        return None;
    }
    let list = given.as_deref().map(with_profiling);
    let changed = list.as_deref().map_or(flags | CL_QUEUE_PROFILING_ENABLE, address_of);
    // SAFETY: it is of the function's own form, and the list is kept until the change is undone.
    unsafe { call.set(arg::properties, changed) };
    Some(Changed { given, _list_for_driver: list })
}

fn with_profiling(list: &[u64]) -> Vec<u64> {
    let mut list = if list.is_empty() { vec![0] } else { list.to_vec() };
    let flags = properties::walk(|index| list.get(index).copied())
        .find(|property| property.key == u64::from(CL_QUEUE_PROPERTIES));
    match flags {
        Some(flags) => list[flags.values.start] |= CL_QUEUE_PROFILING_ENABLE,
        None => _ = list.splice(..0, [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE]),
    }
    list
}

fn hides_times(call: &Call<'_>) -> bool {
    let Some(event) = call.subject() else { return false };
    let queue = event.info(CL_EVENT_COMMAND_QUEUE).value::<usize>().unwrap_or(0);
    // A driver without a timer, such as rusticl 22, answers 0 on any queue.
    is_hidden(queue as u64)
        && event.profiling_info(CL_PROFILING_COMMAND_QUEUED).value() != Some(0_u64)
}

fn give_list(call: &mut Call<'_>) {
    let Some(given) = GIVEN.get(call.get(arg::command_queue)) else { return };
    // The driver may not know the query, or keep no list.
    let Some(drivers) = call.full_answer() else { return };
    let list = if drivers.is_empty() { &[] } else { &given[..] };
    call.answer_query(&Vec::from_iter(list.iter().flat_map(|entry| entry.to_ne_bytes())));
}

fn property_was_set(call: &mut Call<'_>) {
    let Some(queue) = call.queue() else { return };
    if let Some(old) = call.items(arg::old_properties).next().filter(|_| is_hidden(queue.handle()))
    {
        // SAFETY: these are flags.
        unsafe { call.fill_output(arg::old_properties, &[old & !CL_QUEUE_PROFILING_ENABLE]) };
    }
    if call.get(arg::properties) & CL_QUEUE_PROFILING_ENABLE == 0 {
        return;
    }
    if call.get(arg::enable) != 0 {
        HIDDEN.take(queue.handle());
    } else {
        HIDDEN.put(queue, ());
    }
}
