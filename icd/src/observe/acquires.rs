//! Gives each interop acquire an event, and a marker ahead of it. A complete marker before an
//! incomplete acquire shows that nothing of the program's stands in its way.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cltap_api::cl::{CL_COMPLETE, CL_EVENT_REFERENCE_COUNT};
use cltap_api::{Function, Role, id};
use cltap_trace::Note;

use crate::driver::{self, Alive};
use crate::hook::{Call, Hook};
use crate::thread::Thread;

/// Further acquires are not followed while this many are unfinished.
const MAX_FOLLOWED: usize = 256;

/// It holds a reference to each of its events until they end: PoCL aborts when a command fails
/// whose event nobody holds.
struct Acquire {
    ticket: u64,
    event: Alive,
    /// The marker, and the wait list.
    ahead: Vec<Alive>,
    has_marker: bool,
    noted: Option<(i32, bool)>,
}

#[derive(Default)]
pub struct Acquires {
    /// Oldest first.
    followed: Mutex<VecDeque<Acquire>>,
    /// How many there are, counting those that a thread has taken out to ask about.
    count: AtomicU64,
    tickets: AtomicU64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    All,
    /// Up to the first that has not ended.
    Ended,
}

impl Hook for Acquires {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Acquire
            || [id::clGetEventInfo, id::clReleaseContext].contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        match call.function.id {
            _ if call.function.role == Role::Acquire => self.acquire(call),
            _ if self.count.load(Ordering::Relaxed) == 0 => call.forward(),
            id::clGetEventInfo => self.query(call),
            _ => {
                // Our events would keep the context alive.
                self.survey(call.thread, Reach::All);
                call.forward();
            }
        }
    }
}

fn release(event: Alive) {
    // SAFETY: the reference is ours.
    unsafe { driver::call(id::clReleaseEvent, &[event.handle()]) };
}

impl Acquires {
    fn lock(&self) -> MutexGuard<'_, VecDeque<Acquire>> {
        self.followed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn acquire(&self, call: &mut Call<'_>) {
        self.survey(call.thread, Reach::Ended);
        let (Some(output), Some(wait_list)) = (call.function.event, call.function.wait_list) else {
            return call.forward();
        };
        // An acquire of nothing may succeed without making an event.
        if call.args[0] == 0
            || call.args[1] == 0
            || self.count.load(Ordering::Relaxed) >= MAX_FOLLOWED as u64
        {
            return call.forward();
        }
        // SAFETY: the program vouches for its queue, and a call that succeeds for the events.
        let alive = |handle| unsafe { Alive::new(handle) };
        let marker = alive(call.args[0]).enqueue_marker();
        let (asked_for, mut own) = (call.args[output] != 0, 0_usize);
        if !asked_for {
            call.args[output] = (&raw mut own) as u64;
        }
        call.forward();
        let Some(event) =
            call.items(output).find(|&event| event != 0 && call.succeeded()).map(alive)
        else {
            return marker.into_iter().for_each(release);
        };
        let mut ahead: Vec<_> = call.items(wait_list).map(alive).collect();
        for shared in ahead.iter().chain(asked_for.then_some(&event)) {
            // SAFETY: the program holds it.
            unsafe { driver::call(id::clRetainEvent, &[shared.handle()]) };
        }
        ahead.extend(marker);
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        call.note(&Note::Followed { ticket });
        self.count.fetch_add(1, Ordering::Relaxed);
        self.lock().push_back(Acquire {
            ticket,
            event,
            ahead,
            has_marker: marker.is_some(),
            noted: None,
        });
    }

    fn query(&self, call: &mut Call<'_>) {
        // Before, so that the trace has a failed acquire ahead of the failures that follow from it.
        self.survey(call.thread, Reach::Ended);
        call.forward();
        let (event, value) = (call.args[0], call.args[3] as *mut u32);
        if call.args[1] == u64::from(CL_EVENT_REFERENCE_COUNT)
            && call.succeeded()
            && !value.is_null()
        {
            let held = |acquire: &Acquire| {
                acquire.ahead.iter().chain([&acquire.event]).filter(|e| e.handle() == event).count()
            };
            let ours: usize = self.lock().iter().map(held).sum();
            // SAFETY: the driver has just written it.
            unsafe { value.write_unaligned(value.read_unaligned().saturating_sub(ours as u32)) };
        } else {
            self.survey(call.thread, Reach::Ended);
        }
    }

    /// Notes news of the acquires, and lets go of those that have ended. Gives whether one is left
    /// that has nothing to wait for.
    pub fn survey(&self, thread: &Thread, reach: Reach) -> bool {
        if self.count.load(Ordering::Relaxed) == 0 {
            return false;
        }
        let (mut unasked, mut left) = (std::mem::take(&mut *self.lock()), VecDeque::new());
        while let Some(mut acquire) = unasked.pop_front() {
            let ask = |acquire: &Acquire| {
                acquire.has_marker
                    && acquire.ahead.iter().all(|e| e.event_status() == Some(CL_COMPLETE))
            };
            let (unblocked, status) =
                (ask(&acquire), acquire.event.event_status().unwrap_or(CL_COMPLETE));
            // All that was ahead may have completed between the two questions.
            let unblocked = unblocked || (status < CL_COMPLETE && ask(&acquire));
            if acquire.noted.replace((status, unblocked)) != Some((status, unblocked)) {
                thread.note(&Note::FollowedStatus { ticket: acquire.ticket, status, unblocked });
            }
            if status <= CL_COMPLETE {
                acquire.ahead.into_iter().chain([acquire.event]).for_each(release);
                self.count.fetch_sub(1, Ordering::Relaxed);
                continue;
            }
            left.push_back(acquire);
            if reach == Reach::Ended {
                left.append(&mut unasked);
            }
        }
        let free_to_run = left.iter().any(|acquire| acquire.noted.is_some_and(|noted| noted.1));
        let mut followed = self.lock();
        left.append(&mut followed);
        *followed = left;
        free_to_run
    }
}
