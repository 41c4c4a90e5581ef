//! Lets pending commands finish at exit, and drops releases that come too late.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, mpsc};

use cltap_api::{Function, Kind, Role, arg, id};
use cltap_config::Description;
use cltap_core::call::{
    Alarm, AtExit, Call, Link, PerProcess, Process, Release, Route, Wrapper, lock, thread,
};
use cltap_core::state::{Need, Reference, commands, gates};

use crate::Fix;
use crate::support::{did, say_once, waits};

const NAME: &str = "safe-exit";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Lets pending commands finish when the process exits, and drops releases that come too late.",
        explanation: "\
A driver's exit handlers free what its own threads, and the program's global destructors, still
use. So at exit this first waits for every queue, for `--stall` seconds at most. Once the
driver's handlers may have begun, releases and frees succeed without reaching it.

A queue that waits for an unset user event is not waited for. Other calls after the driver's
teardown still reach it, a dropped release runs no destructor callback, and `_exit` and signals
run no handlers at all.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Counts(Kind::Queue), Need::Commands, Need::Gates],
    start: |_| Link::wrapper(SafeExit),
};

/// What the exit has to wait for.
#[derive(Default)]
struct Awaited {
    /// The queues that the program has.
    queues: Mutex<BTreeMap<u64, Reference>>,
    /// Markers behind the commands of released queues, until they end.
    markers: Mutex<BTreeMap<u64, Reference>>,
    route: OnceLock<Route>,
    has_given_up: AtomicBool,
}

static AWAITED: PerProcess<Awaited> = PerProcess::new();
static TORN_DOWN: Alarm = Alarm::new();

/// Handlers run newest first, and a driver registers its own as it starts, as it makes a context,
/// and as it loads its compiler. So each of these steps gets one of ours after it.
static AFTER_CONTEXT: AtExit = AtExit::new(tear_down);
static AFTER_QUEUE: AtExit = AtExit::new(tear_down);
static AFTER_BUILD: AtExit = AtExit::new(tear_down);
/// A driver may register more from its own threads, later still.
static BEFORE_ALL: AtExit = AtExit::new(drain);

/// The handler to register after a call of this function.
fn handler_after(function: &Function) -> Option<&'static AtExit> {
    if function.role == Role::Build {
        Some(&AFTER_BUILD)
    } else if function.makes(Kind::Context) {
        Some(&AFTER_CONTEXT)
    } else {
        function.makes(Kind::Queue).then_some(&AFTER_QUEUE)
    }
}

fn lets_go(function: &Function) -> bool {
    matches!(function.role, Role::Release | Role::Free) && !function.enqueues
}

struct SafeExit;

impl Wrapper for SafeExit {
    fn wants(&self, function: &Function) -> bool {
        lets_go(function) || handler_after(function).is_some()
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        (lets_go(function) && function.id != id::clReleaseCommandQueue).then_some(&TORN_DOWN)
    }

    fn around(&self, call: &mut Call<'_>) {
        if !lets_go(call.function()) {
            return prepare_exit(call);
        }
        if TORN_DOWN.is_raised() {
            did(call, NAME, "dropped, since the driver may be gone");
            return call.answer(Ok(()));
        }
        if call.id() == id::clReleaseCommandQueue && call.release == Release::Last {
            replace_with_marker(call.get(arg::command_queue));
        }
        call.forward();
    }
}

/// Forwards a call after which the driver may have new exit handlers.
fn prepare_exit(call: &mut Call<'_>) {
    call.forward();
    let Some(handler) = handler_after(call.function()).filter(|_| call.succeeded()) else { return };
    AWAITED.route.get_or_init(|| call.route());
    if let Some(queue) = call.made().filter(|made| made.kind() == Kind::Queue) {
        let queue = Reference::retain(queue);
        let replaced = lock(&AWAITED.queues).insert(queue.handle(), queue);
        drop(replaced);
    }
    BEFORE_ALL.register_ahead_of_all();
    handler.register_once();
}

/// For a queue that the program lets go of.
fn replace_with_marker(queue: u64) {
    let queue = lock(&AWAITED.queues).remove(&queue);
    let Some(queue) = queue.filter(|queue| !gates::queue_is_gated(queue.handle())) else { return };
    let Ok(marker) = Reference::marker(Route::DIRECT, queue.object()) else { return };
    let handle = marker.handle();
    lock(&AWAITED.markers).insert(handle, marker.clone());
    // At once, since the marker keeps the queue and its context alive.
    commands::when_ended(marker, move |_| {
        let marker = lock(&AWAITED.markers).remove(&handle);
        drop(marker);
    });
}

fn tear_down() {
    if !TORN_DOWN.is_raised() {
        drain();
        TORN_DOWN.set(true);
    }
}

/// On a thread of its own, because a driver's wait cannot be interrupted.
fn drain() {
    let Some(&route) = AWAITED.route.get() else { return };
    let Some(limit) = Process::existing().map(|process| process.settings.stall) else { return };
    if AWAITED.has_given_up.load(Ordering::Relaxed) {
        return;
    }
    let queues: Vec<_> = lock(&AWAITED.queues).values().cloned().collect();
    let markers: Vec<_> = lock(&AWAITED.markers).values().cloned().collect();
    if queues.is_empty() && markers.is_empty() {
        return;
    }
    let (done, wait) = mpsc::channel::<()>();
    thread::spawn("cltap-drain", move || {
        for queue in queues {
            if gates::queue_is_gated(queue.handle()) {
                say_once(format!("{NAME} leaves a queue that waits for an unset user event"));
            } else {
                _ = queue.object().finish(route);
            }
        }
        for marker in markers {
            _ = waits::poll(&[marker.object()], Some(limit));
        }
        drop(done);
    });
    let outcome = wait.recv_timeout(limit);
    if outcome == Err(mpsc::RecvTimeoutError::Timeout) {
        AWAITED.has_given_up.store(true, Ordering::Relaxed);
        tracing::warn!("cltap: {NAME} gives up on commands that are pending after {limit:?}");
    }
}
