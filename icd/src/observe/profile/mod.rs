//! `--profile`: gives every command an event, and notes its device times once it has ended.
//!
//! The times are collected in batches, inside the program's own calls. They are noted as the device
//! gives them; readers put them on the host's axis.

mod early_waits;
mod hide;
mod queue;

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cltap_api::cl::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_COMMAND_QUEUE};
use cltap_api::{Function, Role, id};
use cltap_trace::{Memory, Note};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

pub use self::early_waits::note_if_outlasting;
use self::queue::{Queue, Reach};
use crate::driver::{self, Alive};
use crate::hook::{Call, Watch};
use crate::thread::Thread;

/// After this many commands, queues that the program has left alone are looked at too.
const SWEEP_EVERY: u64 = 1 << 14;
/// A program that enqueues only from callbacks has its times collected there, past this many.
const MAX_HELD_IN_CALLBACK: usize = 4096;

thread_local! {
    /// Callbacks that this thread is inside. It may be a driver's, with the driver's locks held.
    static CALLBACKS: Cell<u32> = const { Cell::new(0) };
}

#[derive(Default)]
pub struct Profiler {
    /// An entry outlives its queue, as events do, and serves the next queue at that address.
    queues: DashMap<u64, &'static Queue, FxBuildHasher>,
    tickets: AtomicU64,
    /// The program has asked to be told when an object dies, and may wait for that.
    awaits_destruction: AtomicBool,
}

impl Watch for Profiler {
    fn wants(&self, function: &Function) -> bool {
        (function.enqueues && function.event.is_some())
            || matches!(function.role, Role::Wait | Role::Callback)
            || function.id == id::clGetEventInfo
    }

    fn before(&self, call: &mut Call<'_>) {
        match call.function.event {
            _ if call.function.role == Role::Callback => CALLBACKS.set(CALLBACKS.get() + 1),
            // `clEnqueueMarker` without an event is an error, and must stay one.
            Some(event) if call.args[event] == 0 && call.function.id != id::clEnqueueMarker => {
                call.args[event] = (&raw mut call.own_event) as u64;
            }
            _ => {}
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        let collect = |queue: &Queue| self.collect(call.thread, queue);
        match (call.function.role, call.function.event) {
            (Role::Callback, _) => CALLBACKS.set(CALLBACKS.get().saturating_sub(1)),
            _ if !call.succeeded() => {}
            (_, Some(event)) => self.enqueued(call, call.args[event]),
            (Role::Wait, _) => {
                call.items(1).filter_map(|event| self.queue_of(event)).for_each(collect)
            }
            _ if polled_complete(call) => self.queue_of(call.args[0]).into_iter().for_each(collect),
            _ => {}
        }
    }
}

fn polled_complete(call: &Call<'_>) -> bool {
    call.args[1] == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS)
        && call.thread.memory.item(call.args[3], 0, 4) == Some(CL_COMPLETE as u64)
}

impl Profiler {
    fn queue(&self, handle: u64) -> Option<&'static Queue> {
        self.queues.get(&handle).map(|queue| *queue)
    }

    /// `event` is an argument of the call in progress.
    fn queue_of(&self, event: u64) -> Option<&'static Queue> {
        // SAFETY: the program vouches for it.
        let event = unsafe { Alive::new(event) };
        self.queue(event.ask(id::clGetEventInfo, CL_EVENT_COMMAND_QUEUE).object()?.handle())
    }

    fn enqueued(&self, call: &Call<'_>, output: u64) {
        let event = call.thread.memory.item(output, 0, size_of::<usize>());
        let Some(event) = event.filter(|&event| event != 0) else { return };
        let is_ours = output == (&raw const call.own_event) as u64;
        // An acquire of nothing may succeed and leave the program's variable as it was.
        let shares = matches!(call.function.role, Role::Acquire | Role::Unacquire);
        if shares && call.args[1] == 0 && !is_ours {
            return;
        }
        let queue = match call.function.queue {
            Some(queue) => self.queue(call.args[queue]),
            None => self.queue_of(event),
        };
        // SAFETY: the call has just made the event, and a reference to it is ours or becomes so.
        let (queue, event) = unsafe {
            match (queue, is_ours) {
                (None, true) => {
                    driver::call(id::clReleaseEvent, &[event]);
                    return;
                }
                (None, false) => return,
                (Some(_), false) if driver::call(id::clRetainEvent, &[event]) != 0 => return,
                (Some(queue), _) => (queue, Alive::new(event)),
            }
        };
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        call.note(&Note::Profiled { ticket });
        let due = queue.hold(ticket, event);
        if CALLBACKS.get() > 0 && queue.held() < MAX_HELD_IN_CALLBACK {
            return;
        }
        if let Some(reach) = due.or(call.blocks().then_some(Reach::Oldest)) {
            queue.collect(call.thread, reach);
        }
        if (ticket + 1).is_multiple_of(SWEEP_EVERY) {
            self.sweep(call.thread);
        }
    }

    fn collect(&self, thread: &Thread, queue: &Queue) {
        if CALLBACKS.get() == 0 {
            queue.collect(thread, Reach::Oldest);
        }
    }

    fn busy_queues(&self) -> Vec<&'static Queue> {
        self.queues.iter().map(|queue| *queue).filter(|queue| queue.held() > 0).collect()
    }

    fn sweep(&self, thread: &Thread) {
        self.busy_queues().into_iter().for_each(|queue| self.collect(thread, queue));
    }

    /// Notes the times of every command that has ended, and lets go of its event.
    pub fn collect_all(&self, thread: &Thread) {
        for queue in self.busy_queues() {
            queue.claim_patiently().into_iter().for_each(|claim| claim.collect(thread, Reach::All));
        }
    }
}
