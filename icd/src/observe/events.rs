//! Follows the program's own events, to note how their commands stand after waits and in stalls.
//!
//! It takes no reference, which the program could see. It counts the program's instead, and so knows
//! which events are alive.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cltap_api::cl::{CL_COMPLETE, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST};
use cltap_api::{Function, Role, id};
use cltap_trace::Note;
use cltap_trace::note::STATUS_LAG;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use crate::driver::{self, Alive};
use crate::hook::{Call, Watch};
use crate::thread::Thread;

/// Only a queue's newest events are followed, which bounds memory and the work after a wait.
const PER_QUEUE: usize = 1024;
/// Holding a wait that returned early hides the bug from the program, so only a few are held.
const MAX_HELD_WAITS: u64 = 3;

struct Followed {
    serial: u64,
    references: u32,
    /// Threads that are asking about it now.
    askers: u32,
    /// The program let go meanwhile, and left a reference for the last asker to release.
    lent: bool,
    noted: Option<i32>,
}

#[derive(Default)]
pub struct Events {
    alive: DashMap<u64, Followed, FxBuildHasher>,
    /// Each queue's events with their serials, oldest first. Some may be gone.
    queues: DashMap<u64, VecDeque<(u64, u64)>, FxBuildHasher>,
    serials: AtomicU64,
    held_waits: AtomicU64,
}

impl Watch for Events {
    fn wants(&self, function: &Function) -> bool {
        (function.event.is_some() && function.queue.is_some())
            || [id::clRetainEvent, id::clReleaseEvent].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        match call.function.role {
            Role::Retain => {
                _ = self.alive.get_mut(&call.args[0]).map(|mut event| event.references += 1)
            }
            Role::Release => self.release(call.args[0]),
            _ => {}
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        let (Some(param), Some(queue)) = (call.function.event, call.function.queue) else { return };
        if call.asked_for_event && call.succeeded() && !call.blocks() {
            call.items(param)
                .filter(|&event| event != 0)
                .for_each(|event| self.follow(event, call.args[queue]));
        }
    }
}

impl Events {
    /// Events that are followed from now on have this serial or a later one.
    pub fn now(&self) -> u64 {
        self.serials.load(Ordering::Relaxed)
    }

    fn follow(&self, event: u64, queue: u64) {
        let serial = self.serials.fetch_add(1, Ordering::Relaxed);
        self.alive
            .insert(event, Followed { serial, references: 1, askers: 0, lent: false, noted: None });
        let mut listed = self.queues.entry(queue).or_default();
        listed.push_back((event, serial));
        let oldest = (listed.len() > PER_QUEUE).then(|| listed.pop_front()).flatten();
        drop(listed);
        if let Some((event, serial)) = oldest {
            self.alive
                .remove_if(&event, |_, followed| followed.serial == serial && followed.askers == 0);
        }
    }

    fn release(&self, event: u64) {
        let mut asked_about = false;
        self.alive.remove_if_mut(&event, |_, followed| {
            followed.references = followed.references.saturating_sub(1);
            asked_about = followed.references == 0 && followed.askers > 0;
            followed.references == 0 && !asked_about
        });
        if asked_about {
            // SAFETY: the program's last release has not been forwarded yet.
            unsafe { driver::call(id::clRetainEvent, &[event]) };
            if self.alive.get_mut(&event).map(|mut followed| followed.lent = true).is_none() {
                // SAFETY: the reference is the one just taken.
                unsafe { driver::call(id::clReleaseEvent, &[event]) };
            }
        }
    }

    /// Notes the status of an event that is older than `before`, if it is news or `always`.
    fn ask(&self, thread: &Thread, event: u64, before: u64, always: bool) -> Option<i32> {
        let begin = |followed: &mut Followed| {
            (followed.references > 0 && followed.serial < before)
                .then(|| (followed.askers += 1, followed.noted).1)
        };
        let noted = self.alive.get_mut(&event).and_then(|mut followed| begin(&mut followed))?;
        // SAFETY: while it has an asker, `release` keeps it alive.
        let status = unsafe { Alive::new(event) }.event_status();
        if let Some(status) = status.filter(|_| always || status != noted) {
            thread.note(&Note::EventStatus { event, status });
        }
        let done = self.alive.remove_if_mut(&event, |_, followed| {
            (followed.askers, followed.noted) = (followed.askers.saturating_sub(1), status);
            followed.askers == 0
                && (followed.references == 0 || status.is_none_or(|status| status <= CL_COMPLETE))
        });
        if done.is_some_and(|(_, followed)| followed.lent) {
            // SAFETY: `release` left this reference.
            unsafe { driver::call(id::clReleaseEvent, &[event]) };
        }
        status
    }

    /// Notes the status of an event that a wait covered, and again if that changes soon.
    fn ask_after_wait(&self, thread: &Thread, event: u64, before: u64) {
        self.outlasts_wait(|always| self.ask(thread, event, before, always) > Some(CL_COMPLETE));
    }

    /// If a command that a wait covered is not complete, looks for long enough to tell a status
    /// that lags from a wait that returned early. `is_pending` gets true for the first and last look.
    pub fn outlasts_wait(&self, mut is_pending: impl FnMut(bool) -> bool) -> bool {
        if !is_pending(true) || self.held_waits.fetch_add(1, Ordering::Relaxed) >= MAX_HELD_WAITS {
            return false;
        }
        // The margin covers the trace's clock running a little differently.
        let deadline = Instant::now() + STATUS_LAG.mul_f32(1.1);
        while Instant::now() < deadline && is_pending(false) {
            std::thread::sleep(Duration::from_micros(200));
        }
        let outlasts = is_pending(true);
        if outlasts {
            self.held_waits.store(MAX_HELD_WAITS, Ordering::Relaxed);
        }
        outlasts
    }

    /// Notes news of every event that is older than `before`, oldest first.
    pub fn survey(&self, thread: &Thread, before: u64) {
        let mut events: Vec<_> =
            self.alive.iter().map(|entry| (entry.serial, *entry.key())).collect();
        events.sort_unstable();
        events.into_iter().for_each(|(_, event)| _ = self.ask(thread, event, before, false));
    }

    /// Notes the statuses of what a wait covered. It began when `now` was `before`.
    pub fn after_wait(&self, call: &Call<'_>, before: u64) {
        if call.status() == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
            // The command that failed first may be any.
            self.survey(call.thread, before);
        } else if call.succeeded() && call.function.role == Role::Wait {
            call.items(1).for_each(|event| self.ask_after_wait(call.thread, event, before));
        } else if call.succeeded() && call.function.role == Role::Finish {
            let mut covered = Vec::new();
            self.queues.remove_if_mut(&call.args[0], |_, listed| {
                covered.extend(
                    listed.drain(..listed.iter().take_while(|entry| entry.1 < before).count()),
                );
                listed.is_empty()
            });
            covered
                .into_iter()
                .for_each(|(event, serial)| self.ask_after_wait(call.thread, event, serial + 1));
        }
    }
}
