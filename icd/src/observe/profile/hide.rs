//! Turns profiling on for each queue, and answers the program as if it were not.

use std::sync::atomic::Ordering::Relaxed;

use cltap_api::cl::{
    CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_INFO_NOT_AVAILABLE, CL_QUEUE_ON_DEVICE,
    CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PROPERTIES, CL_QUEUE_PROPERTIES_ARRAY,
};
use cltap_api::{Function, id, properties};
use cltap_trace::Memory;

use super::Profiler;
use super::queue::{Queue, Reach};
use crate::driver::{self, Alive};
use crate::fixes::support::{asks_for_count, gives_count};
use crate::hook::{Call, Hook};

const OTHERS: [usize; 10] = [
    id::clCreateCommandQueue,
    id::clCreateCommandQueueWithProperties,
    id::clCreateCommandQueueWithPropertiesKHR,
    id::clSetCommandQueueProperty,
    id::clRetainCommandQueue,
    id::clReleaseCommandQueue,
    id::clReleaseContext,
    id::clGetEventProfilingInfo,
    id::clSetContextDestructorCallback,
    id::clSetMemObjectDestructorCallback,
];

impl Hook for Profiler {
    fn wants(&self, function: &Function) -> bool {
        OTHERS.contains(&function.id) || gives_count(function)
    }

    fn around(&self, call: &mut Call<'_>) {
        let handle = call.args[0];
        if handle == 0 {
            return call.forward();
        }
        // Drivers' events keep objects alive, so those that have ended go before a count is read.
        let asks_count = asks_for_count(call);
        if asks_count {
            self.collect_all(call.thread);
        }
        match call.function.id {
            id::clCreateCommandQueue
            | id::clCreateCommandQueueWithProperties
            | id::clCreateCommandQueueWithPropertiesKHR => self.create(call),
            id::clGetEventInfo if asks_count => self.count_references(call),
            id::clGetEventProfilingInfo if self.hides_times_of(handle) => {
                call.answer(Err(CL_PROFILING_INFO_NOT_AVAILABLE))
            }
            id::clGetCommandQueueInfo => match self.queue(handle) {
                Some(queue) => describe(call, queue),
                None => call.forward(),
            },
            id::clSetCommandQueueProperty => match self.queue(handle) {
                Some(queue) => set_property(call, queue),
                None => call.forward(),
            },
            id::clRetainCommandQueue => {
                self.queue(handle).map(|queue| queue.references.fetch_add(1, Relaxed));
                call.forward();
            }
            id::clReleaseCommandQueue => self.release(call),
            id::clReleaseContext => {
                self.sweep(call.thread);
                call.forward();
            }
            id::clSetContextDestructorCallback | id::clSetMemObjectDestructorCallback => {
                self.awaits_destruction.store(true, Relaxed);
                call.forward();
            }
            _ => call.forward(),
        }
    }
}

/// A property list with its terminator; empty for null, and `None` if it cannot be read.
fn read_list(call: &Call<'_>, list: u64) -> Option<Vec<u64>> {
    if list == 0 {
        return Some(Vec::new());
    }
    let entry = |index| call.thread.memory.item(list, index, 8);
    let end = properties::walk(entry).last().map_or(0, |property| property.end());
    (0..=end).map(entry).collect::<Option<Vec<_>>>().filter(|entries| entries[end] == 0)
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

/// Changes a number that the driver has just written at `place`, if that is not null.
fn amend<T>(place: u64, change: impl FnOnce(T) -> T) {
    if place != 0 {
        // SAFETY: the call has succeeded, so the place has room for its answer.
        unsafe { (place as *mut T).write_unaligned(change((place as *mut T).read_unaligned())) };
    }
}

impl Profiler {
    fn create(&self, call: &mut Call<'_>) {
        let (asked, takes_list) = (call.args[2], call.function.id != id::clCreateCommandQueue);
        let given = takes_list.then(|| read_list(call, asked)).flatten();
        let flags = match &given {
            Some(list) => {
                properties::find(|index| list.get(index).copied(), CL_QUEUE_PROPERTIES.into())
            }
            None if takes_list => return call.forward(),
            None => Some(asked),
        };
        let mut hidden = flags.unwrap_or(0) & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0;
        if hidden {
            let list = given.as_deref().map(with_profiling);
            call.args[2] = list
                .as_ref()
                .map_or(asked | CL_QUEUE_PROFILING_ENABLE, |list| list.as_ptr() as u64);
            call.forward();
            (call.args[2], hidden) = (asked, call.succeeded());
        }
        // Where the driver refuses, the program gets its answer to the call as it was.
        if !hidden {
            call.forward();
        }
        if call.succeeded() {
            let queue =
                *self.queues.entry(call.returned).or_insert_with(|| Box::leak(Box::default()));
            queue.begin(hidden, given.filter(|_| hidden));
        }
    }

    fn hides_times_of(&self, event: u64) -> bool {
        // SAFETY: the program vouches for it.
        let alive = unsafe { Alive::new(event) };
        let queued = || alive.ask(id::clGetEventProfilingInfo, CL_PROFILING_COMMAND_QUEUED);
        // A driver without a timer, such as rusticl 22, answers 0 on any queue.
        self.queue_of(event).is_some_and(|queue| queue.hidden.load(Relaxed))
            && queued().value() != Some(0_u64)
    }

    fn count_references(&self, call: &mut Call<'_>) {
        let claim = self.queue_of(call.args[0]).and_then(Queue::claim_patiently);
        call.forward();
        if call.succeeded() && claim.is_some_and(|claim| claim.holds(call.args[0])) {
            amend(call.args[3], |count: u32| count.saturating_sub(1));
        }
    }

    fn release(&self, call: &mut Call<'_>) {
        let Some(queue) = self.queue(call.args[0]) else { return call.forward() };
        let is_last = queue.references.fetch_sub(1, Relaxed) == 1;
        call.forward();
        // No later call need come, and a program may wait for what our events keep alive to die.
        if is_last && self.awaits_destruction.load(Relaxed) {
            queue.claim_patiently().inspect(|claim| claim.collect(call.thread, Reach::Abandon));
        } else if is_last {
            self.collect(call.thread, queue);
        }
    }
}

fn describe(call: &mut Call<'_>, queue: &Queue) {
    let [_, name, room, value, size, ..] = call.args;
    let Some(given) = (name as u32 == CL_QUEUE_PROPERTIES_ARRAY).then(|| queue.given()).flatten()
    else {
        call.forward();
        if name as u32 == CL_QUEUE_PROPERTIES && call.succeeded() && queue.hidden.load(Relaxed) {
            amend(value, |flags: u64| flags & !CL_QUEUE_PROFILING_ENABLE);
        }
        return;
    };
    // Whether the driver knows the query, and keeps the list.
    let mut kept = 0_usize;
    call.args[2..5].copy_from_slice(&[0, 0, (&raw mut kept) as u64]);
    call.forward();
    if call.succeeded() {
        let list = given.iter().filter(|_| kept != 0);
        let bytes: Vec<_> = list.flat_map(|entry| entry.to_ne_bytes()).collect();
        // SAFETY: the outputs are the program's own, or one that we lent.
        let status = unsafe { driver::answer_query(&bytes, room as usize, value as _, size as _) };
        call.answer(if status == 0 { Ok(0) } else { Err(status) });
    }
}

fn set_property(call: &mut Call<'_>, queue: &Queue) {
    let (touches, enable) = (call.args[1] & CL_QUEUE_PROFILING_ENABLE != 0, call.args[2] != 0);
    if !enable {
        call.args[1] &= !CL_QUEUE_PROFILING_ENABLE;
    }
    call.forward();
    if call.succeeded() {
        if queue.hidden.load(Relaxed) {
            amend(call.args[3], |flags: u64| flags & !CL_QUEUE_PROFILING_ENABLE);
        }
        if touches {
            queue.hidden.store(!enable, Relaxed);
        }
    }
}
