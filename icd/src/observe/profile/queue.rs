//! The events that the profiler holds on one queue.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cltap_api::cl::{
    CL_COMPLETE, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_START,
    CL_PROFILING_COMMAND_SUBMIT,
};
use cltap_api::{id, invoke};
use cltap_trace::Note;
use cltap_trace::note::DeviceTimes;

use crate::driver::{self, Alive};
use crate::fixes::support::lock;
use crate::thread::Thread;

/// Times are collected after waits, and otherwise after this many commands. Asking NVIDIA's driver
/// about a command that has not ended slows the launches that follow.
const BATCH: usize = 2048;
const MAX_IN_NOTE: usize = 256;
/// The thread that has a claim may itself be waiting for the one that wants it.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Up to the first command that has not ended.
    Oldest,
    All,
    /// All, giving up on those that have not ended.
    Abandon,
}

#[derive(Default)]
struct Held {
    /// With their tickets, oldest first. Each is held until it ends: PoCL aborts when a command
    /// fails whose event nobody holds.
    events: VecDeque<(u64, Alive)>,
    added: usize,
    /// How many were left when all were last asked about.
    left_by_all: usize,
}

#[derive(Default)]
pub struct Queue {
    /// The program did not ask for profiling.
    pub hidden: AtomicBool,
    /// The property list that the program gave, where the driver got another.
    given: Mutex<Option<Vec<u64>>>,
    /// The program's references.
    pub references: AtomicU32,
    held: Mutex<Held>,
    /// Also counts the events that a thread has taken out to ask about.
    count: AtomicUsize,
    claimed: AtomicBool,
}

impl Queue {
    pub fn begin(&self, hidden: bool, given: Option<Vec<u64>>) {
        self.hidden.store(hidden, Ordering::Relaxed);
        self.references.store(1, Ordering::Relaxed);
        *lock(&self.given) = given;
    }

    pub fn given(&self) -> Option<Vec<u64>> {
        lock(&self.given).clone()
    }

    pub fn held(&self) -> usize {
        self.count.load(Ordering::Acquire)
    }

    /// Takes over a reference to `event`, and says if it is time to collect.
    pub fn hold(&self, ticket: u64, event: Alive) -> Option<Reach> {
        let count = self.count.fetch_add(1, Ordering::Relaxed);
        let mut held = lock(&self.held);
        held.events.push_back((ticket, event));
        held.added += 1;
        // One command that is stuck must not keep the events of all that overtake it.
        let piled_up = count > 2 * held.left_by_all + 2 * BATCH;
        (held.added.is_multiple_of(BATCH) && count + 1 >= BATCH).then_some(if piled_up {
            Reach::All
        } else {
            Reach::Oldest
        })
    }

    /// Does nothing while another thread collects.
    pub fn collect(&self, thread: &Thread, reach: Reach) {
        if let Some(claim) = (self.held() > 0).then(|| self.claim()).flatten() {
            claim.collect(thread, reach);
        }
    }

    pub fn claim(&self) -> Option<Claim<'_>> {
        (!self.claimed.swap(true, Ordering::Acquire)).then(|| Claim(self))
    }

    pub fn claim_patiently(&self) -> Option<Claim<'_>> {
        let began = Instant::now();
        loop {
            match self.claim() {
                None if began.elapsed() < PATIENCE => std::thread::yield_now(),
                claim => return claim,
            }
        }
    }
}

/// While it lasts, no other thread lets go of the queue's events.
pub struct Claim<'a>(&'a Queue);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claimed.store(false, Ordering::Release);
    }
}

impl Claim<'_> {
    pub fn holds(&self, event: u64) -> bool {
        lock(&self.0.held).events.iter().rev().any(|held| held.1.handle() == event)
    }

    /// The last command with a ticket below `before`, with that ticket.
    pub fn newest(&self, before: u64) -> Option<(u64, Alive)> {
        lock(&self.0.held).events.iter().rfind(|held| held.0 < before).copied()
    }

    pub fn collect(&self, thread: &Thread, reach: Reach) {
        let mut events = std::mem::take(&mut lock(&self.0.held).events);
        let (before, mut batch) = (events.len(), Vec::new());
        for _ in 0..before {
            let Some((ticket, event)) = events.pop_front() else { break };
            let times = match (ask(event), reach) {
                (Some(times), _) => times,
                (None, Reach::Abandon) => None,
                (None, Reach::All) => {
                    events.push_back((ticket, event));
                    continue;
                }
                (None, Reach::Oldest) => {
                    events.push_front((ticket, event));
                    break;
                }
            };
            // SAFETY: the reference is ours.
            unsafe { driver::call(id::clReleaseEvent, &[event.handle()]) };
            batch.push(DeviceTimes::new(ticket, times));
            if batch.len() == MAX_IN_NOTE {
                thread.note(&Note::DeviceTimes(std::mem::take(&mut batch)));
            }
        }
        if !batch.is_empty() {
            thread.note(&Note::DeviceTimes(batch));
        }
        let left = events.len();
        if left == 0 {
            events.shrink_to(BATCH / 2);
        }
        let mut held = lock(&self.0.held);
        events.append(&mut held.events);
        held.events = events;
        held.left_by_all = if reach == Reach::Oldest { held.left_by_all.min(left) } else { left };
        self.0.count.fetch_sub(before - left, Ordering::Release);
    }
}

/// `None` if the command has not ended, and `Some(None)` if it has and the driver gives no times.
fn ask(event: Alive) -> Option<Option<[u64; 4]>> {
    // SAFETY: the event is alive, and every version has the function.
    let target = unsafe { driver::target(id::clGetEventProfilingInfo, event.handle()) };
    let time = |name: u32| {
        let mut time = 0_u64;
        let args = [event.handle(), name.into(), 8, (&raw mut time) as u64, 0];
        // SAFETY: the target is this function, and the output is ours.
        let status = unsafe { invoke(id::clGetEventProfilingInfo, target?, &args) } as i32;
        // A driver without a timer answers 0.
        (status == 0 && time != 0).then_some(time)
    };
    let times = || {
        let (end, queued) = (time(CL_PROFILING_COMMAND_END)?, time(CL_PROFILING_COMMAND_QUEUED)?);
        let submitted = time(CL_PROFILING_COMMAND_SUBMIT).unwrap_or(queued);
        Some([queued, submitted, time(CL_PROFILING_COMMAND_START)?, end])
    };
    // Only a complete command has times, which saves asking most for their status. It takes all of
    // them: rusticl 22.3 answers 0, 1, 2 and 3 for any command, complete or not.
    match times() {
        None if event.event_status().is_some_and(|status| status > CL_COMPLETE) => None,
        None => Some(times()),
        times => Some(times),
    }
}
