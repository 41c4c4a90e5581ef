//! Lets pending commands finish when the process exits, and drops releases that come too late.
//!
//! A driver's exit handlers free what its own threads, and the program's global destructors, still
//! use. So at exit this first waits for every queue, for `--stall` seconds at most. Once the
//! driver's handlers may have begun, releases and frees succeed without reaching it.
//!
//! A queue that waits for an unset user event is not waited for. Other calls after the driver's
//! teardown still reach it, a dropped release runs no destructor callback, and `_exit` and signals
//! run no handlers at all.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use cltap_api::{Function, Kind, Role, id};

use super::support::{self, AtExit, Held, handles, lock, waits};
use crate::below::Below;
use crate::bypass::Alarm;
use crate::hook::{Call, Hook};
use crate::sys;

const NAME: &str = "safe-exit";

/// The program's queues, each with its count of references.
static QUEUES: Mutex<BTreeMap<u64, (Arc<Held>, u32)>> = Mutex::new(BTreeMap::new());
/// Markers behind the commands of released queues, until they end.
static ORPHANS: Mutex<BTreeMap<u64, Arc<Held>>> = Mutex::new(BTreeMap::new());
static WAY: OnceLock<(Below, Duration)> = OnceLock::new();

/// Handlers run newest first, and a driver registers its own as it starts, as it makes a context,
/// and as it loads its compiler. So each of these steps gets one of ours after it.
static AFTER_CONTEXT: AtExit = AtExit::new(tear_down);
static AFTER_QUEUE: AtExit = AtExit::new(tear_down);
static AFTER_BUILD: AtExit = AtExit::new(tear_down);
/// A driver may register more from its own threads, later still.
static BEFORE_ALL: AtExit = AtExit::new(drain);

pub struct SafeExit;

fn is_about_queues(function: &Function) -> bool {
    handles::makes(function, Kind::Queue)
        || [id::clRetainCommandQueue, id::clReleaseCommandQueue].contains(&function.id)
}

fn starts_something(function: &Function) -> bool {
    function.role == Role::Build || handles::makes(function, Kind::Context)
}

fn lets_go(function: &Function) -> bool {
    matches!(function.role, Role::Release | Role::Free) && !function.enqueues
}

impl Hook for SafeExit {
    fn wants(&self, function: &Function) -> bool {
        is_about_queues(function) || starts_something(function) || lets_go(function)
    }

    fn sleeps_until(&self, function: &Function) -> Option<Alarm> {
        (lets_go(function) && !is_about_queues(function)).then_some(Alarm::TornDown)
    }

    fn around(&self, call: &mut Call<'_>) {
        if lets_go(call.function) && Alarm::TornDown.is_raised() {
            support::did(call, NAME, "dropped, since the driver may be gone");
            return call.answer(Ok(0));
        } else if call.function.id == id::clReleaseCommandQueue {
            release(call.args[0]);
        }
        call.forward();
        if lets_go(call.function) || !call.succeeded() {
            return;
        }
        WAY.get_or_init(|| (call.below(), call.thread.process.settings.stall));
        BEFORE_ALL.register_ahead_of_all();
        match call.function.role {
            Role::Retain => _ = lock(&QUEUES).get_mut(&call.args[0]).map(|queue| queue.1 += 1),
            Role::Build => AFTER_BUILD.register_once(),
            _ if starts_something(call.function) => AFTER_CONTEXT.register_once(),
            _ => {
                // SAFETY: the driver has just made it.
                let queue = Arc::new(unsafe { Held::retain(Kind::Queue, call.returned) });
                lock(&QUEUES).entry(call.returned).or_insert((queue.clone(), 0)).1 += 1;
                AFTER_QUEUE.register_once();
            }
        }
    }
}

fn release(handle: u64) {
    let mut queues = lock(&QUEUES);
    let Some((_, references)) = queues.get_mut(&handle) else { return };
    *references -= 1;
    let released = (*references == 0).then(|| queues.remove(&handle)).flatten();
    drop(queues);
    let awaited = released.filter(|_| !support::queue_is_gated(handle));
    if let Some(marker) = awaited.and_then(|(queue, _)| queue.object().enqueue_marker()) {
        let event = marker.handle();
        // SAFETY: the reference is new.
        let marker = unsafe { Held::adopt(Kind::Event, event) };
        let orphan = Arc::new(marker.clone());
        lock(&ORPHANS).insert(event, orphan);
        // At once, since the marker keeps the queue and its context alive.
        support::when_ended(marker, move |_| {
            let _marker = lock(&ORPHANS).remove(&event);
        });
    }
}

fn tear_down() {
    if !Alarm::TornDown.is_raised() {
        drain();
        Alarm::TornDown.set(true);
    }
}

/// On a thread of its own, because a driver's wait cannot be interrupted.
fn drain() {
    static GAVE_UP: AtomicBool = AtomicBool::new(false);
    let Some(&(below, deadline)) = WAY.get().filter(|_| !GAVE_UP.load(Ordering::Relaxed)) else {
        return;
    };
    let queues: Vec<_> = lock(&QUEUES).values().map(|queue| queue.0.clone()).collect();
    let orphans: Vec<_> = lock(&ORPHANS).values().cloned().collect();
    if queues.is_empty() && orphans.is_empty() {
        return;
    }
    let (done, wait) = mpsc::channel::<()>();
    sys::spawn("cltap-drain", move || {
        for queue in queues {
            if support::queue_is_gated(queue.handle()) {
                support::say_once(format!(
                    "{NAME} leaves a queue that waits for an unset user event"
                ));
            } else {
                // SAFETY: the queue is held.
                _ = unsafe { below.call(id::clFinish, &[queue.handle()]) };
            }
        }
        orphans.into_iter().for_each(|marker| _ = waits::poll(&[marker.object()], Some(deadline)));
        drop(done);
    });
    if wait.recv_timeout(deadline) == Err(mpsc::RecvTimeoutError::Timeout) {
        GAVE_UP.store(true, Ordering::Relaxed);
        tracing::warn!("cltap: {NAME} gives up on commands that are pending after {deadline:?}");
    }
}
