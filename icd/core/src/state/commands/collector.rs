//! The tracker's hook: it collects ended commands in the calls that tell the program of some, and
//! in those where the events that it holds would show.

use std::sync::atomic::Ordering;

use cltap_api::cl::*;
use cltap_api::{Function, Role, arg, id};

use super::collect::{CALLED_BACK, CANCELLING, Depth, FEW, Pass, collect};
use super::{When, count, is_empty, order, watchdog};
use crate::call::{
    Alarm, Call, Hook, Object, Release, asks_for_count, count_query, in_callback, lock,
};
use crate::state::Learned;

pub struct Collector;

/// What is going on while the call is in the driver. Dropping it says that it is over.
pub enum During {
    Cancelling,
    Callback { event: u64, status: i32 },
}

impl Drop for During {
    fn drop(&mut self) {
        match *self {
            During::Cancelling => _ = CANCELLING.fetch_sub(1, Ordering::SeqCst),
            During::Callback { event, status } => {
                let mut running = lock(&CALLED_BACK);
                if let Some(position) = running.iter().position(|&one| one == (event, status)) {
                    running.swap_remove(position);
                }
            }
        }
    }
}

/// Drivers' events count as references to their queues, contexts and memory objects.
fn would_show_events(call: &Call<'_>) -> bool {
    asks_for_count(call) || (call.role() == Role::Release && call.release != Release::NotLast)
}

impl Hook for Collector {
    type Kept = Option<During>;

    fn wants(&self, function: &Function) -> bool {
        Learned::can_come_from(function)
            || count_query(function).is_some()
            || watchdog::concerns_destructors(function)
            || matches!(function.role, Role::Acquire | Role::Unacquire | Role::SetStatus)
            || [id::clReleaseContext, id::clReleaseCommandQueue].contains(&function.id)
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        match function.id {
            id::clGetEventInfo => {
                Some(&[CL_EVENT_COMMAND_EXECUTION_STATUS, CL_EVENT_REFERENCE_COUNT])
            }
            _ => count_query(function),
        }
    }

    /// Only those who record need what a query of times tells, and their calls are never bypassed.
    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        static NEVER_RAISED: Alarm = Alarm::new();
        (function.id == id::clGetEventProfilingInfo).then_some(&NEVER_RAISED)
    }

    fn before(&self, call: &mut Call<'_>) -> Option<During> {
        watchdog::count_destructor_run(call);
        if call.role() == Role::SetStatus && call.get(arg::execution_status) < CL_COMPLETE {
            CANCELLING.fetch_add(1, Ordering::SeqCst);
            return Some(During::Cancelling);
        }
        if is_empty() {
            return None;
        }
        if call.role() == Role::Callback {
            return before_callback(call);
        }
        if would_show_events(call) {
            let waits = call.id() != id::clReleaseCommandQueue;
            collect(if waits { Depth::Settled } else { Depth::All });
            Pass::new(Depth::Oldest).over_all(When::BeforeKnown);
        }
        None
    }

    fn after(&self, call: &mut Call<'_>, during: Option<During>) {
        let has_cancelled = matches!(during, Some(During::Cancelling));
        drop(during);
        watchdog::count_destructor_set(call);
        if is_empty() {
            return;
        }
        if has_cancelled {
            collect(Depth::All);
        } else if let Some(learned) = Learned::from_return(call) {
            order::take_in(&learned);
            Pass::new(Depth::Oldest).over_all(When::BeforeKnown);
            collect_after(call, &learned);
        } else if matches!(call.role(), Role::Acquire | Role::Unacquire | Role::Release) {
            // Some drivers wait in these, and programs rely on it.
            Pass::new(Depth::Oldest).over_all(When::BeforeKnown);
            if call.release == Release::Last {
                Pass::new(Depth::Oldest).over_all(When::Eventually);
            }
        }
    }
}

fn collect_after(call: &Call<'_>, learned: &Learned) {
    let oldest = Pass::new(Depth::Oldest);
    match learned {
        Learned::Failure if call.blocks() => return collect(Depth::All),
        _ if count(When::Eventually) == 0 => {}
        Learned::Queue(queue) => oldest.over_queue(When::Eventually, *queue),
        // The program asks for each command's times in turn.
        Learned::Events(_) if call.id() == id::clGetEventProfilingInfo || in_callback() => {}
        Learned::Events(_) => {
            let queue_of = |event: Object<'_>| event.info(CL_EVENT_COMMAND_QUEUE).value::<usize>();
            for queue in call.named_objects().filter_map(queue_of) {
                oldest.over_queue(When::Eventually, queue as u64);
            }
        }
        Learned::Failure | Learned::Unspecified => oldest.over_all(When::Eventually),
    }
    for when in [When::AtOnce, When::Soon] {
        let asks_all = call.blocks() && count(when) < FEW;
        Pass::new(if asks_all { Depth::All } else { Depth::Oldest }).over_all(when);
    }
}

fn before_callback(callback: &Call<'_>) -> Option<During> {
    let mut during = None;
    let mut pass = Pass::new(Depth::Oldest);
    pass.may_ask_out_of_order = false;
    match callback.id() {
        id::event_notify => {
            let event = callback.get(arg::event);
            let status = callback.get(arg::event_command_status);
            lock(&CALLED_BACK).push((event, status));
            during = Some(During::Callback { event, status });
            // When PoCL reports a command as submitted or running, it still holds the lock of the
            // one before it.
            pass.may_ask_out_of_order = status <= CL_COMPLETE;
        }
        id::mem_destructor => order::end_users_of(callback.get(arg::memobj)),
        id::svm_free => {
            order::take_in(&Learned::Events(callback.items(arg::svm_pointers).take(1).collect()))
        }
        _ => return None,
    }
    if let Some(learned) = Learned::from_callback(callback) {
        order::take_in(&learned);
    }
    pass.over_all(When::BeforeKnown);
    during
}
