//! Asks about overdue commands from a thread of the library's, for a program that may make no
//! further call. It may be blocked on something that a failed command's follower would set free, or
//! waiting for the destructor of an object that a held event keeps alive.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cltap_api::{Function, arg, id};

use super::collect::{Depth, Pass, is_over, position_of};
use super::{Ahead, TRACKER, When, is_empty, now};
use crate::call::{AtExit, Call, PerProcess, in_callback, lock, thread};

const OVERDUE: Duration = Duration::from_millis(100);

/// The destructor callbacks that the program has set, and has yet to get.
static AWAITED_DESTRUCTORS: PerProcess<AtomicUsize> = PerProcess::new();

/// A callback has enqueued commands, and the program may never leave its callbacks to ask about them.
static ENQUEUES_IN_CALLBACKS: PerProcess<AtomicBool> = PerProcess::new();
static IS_EXITING: PerProcess<AtomicBool> = PerProcess::new();
static IS_LOOKING: PerProcess<AtomicBool> = PerProcess::new();

fn is_destructor(id: usize) -> bool {
    [id::mem_destructor, id::context_destructor, id::program_destructor].contains(&id)
}

pub(super) fn concerns_destructors(function: &Function) -> bool {
    is_destructor(function.callback().map_or(function.id, |(_, callback)| callback))
}

pub(super) fn count_destructor_run(call: &Call<'_>) {
    if is_destructor(call.id()) {
        let one_less = |count: usize| count.checked_sub(1);
        _ = AWAITED_DESTRUCTORS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less);
    }
}

pub(super) fn awaits_destructor() -> bool {
    AWAITED_DESTRUCTORS.load(Ordering::Relaxed) != 0
}

pub(super) fn count_destructor_set(call: &Call<'_>) {
    if call.function().has(arg::pfn_notify) && call.succeeded() {
        AWAITED_DESTRUCTORS.fetch_add(1, Ordering::Relaxed);
        if !is_empty() {
            start();
        }
    }
}

pub(super) fn start_if_needed(when: When) {
    if when == When::Soon && in_callback() {
        ENQUEUES_IN_CALLBACKS.store(true, Ordering::Relaxed);
        start();
    } else if when == When::AtOnce || awaits_destructor() {
        start();
    }
}

fn start() {
    static STARTED: PerProcess<OnceLock<bool>> = PerProcess::new();
    static STOP: AtExit = AtExit::new(stop);
    STARTED.get_or_init(|| {
        STOP.register_once();
        thread::spawn("cltap-overdue", keep_looking)
    });
}

fn keep_looking() {
    loop {
        let before = now();
        thread::sleep(OVERDUE);
        IS_LOOKING.store(true, Ordering::SeqCst);
        if IS_EXITING.load(Ordering::SeqCst) {
            return IS_LOOKING.store(false, Ordering::SeqCst);
        }
        look(before);
        IS_LOOKING.store(false, Ordering::SeqCst);
    }
}

/// The driver is about to be torn down. The wait is bounded, since a look may be stuck in it.
fn stop() {
    IS_EXITING.store(true, Ordering::SeqCst);
    let began = Instant::now();
    while IS_LOOKING.load(Ordering::SeqCst) && began.elapsed() < OVERDUE {
        thread::sleep(Duration::from_millis(1));
    }
}

fn look(before: u64) {
    let mut pass = Pass::new(Depth::All);
    pass.before = before;
    pass.over_all(When::AtOnce);
    let awaits_destructor = awaits_destructor();
    if awaits_destructor || ENQUEUES_IN_CALLBACKS.load(Ordering::Relaxed) {
        pass.over_all(When::Soon);
    }
    if awaits_destructor {
        pass.over_all(When::Eventually);
        let_go_of_ended_events(before);
    }
}

/// The followers of [`When::BeforeKnown`] hear of their ends later, in the program's own call.
fn let_go_of_ended_events(before: u64) {
    let lists = lock(&TRACKER.lists);
    let commands = lists.range((When::BeforeKnown, 0)..=(When::BeforeKnown, u64::MAX));
    let commands = commands.flat_map(|(_, list)| list).filter(|command| command.number < before);
    let commands: Vec<_> = commands.filter(|command| command.event.is_ok()).cloned().collect();
    drop(lists);
    for command in commands {
        let status = command.event.as_ref().map_or_else(|&status| status, |event| event.status());
        let mut lists = lock(&TRACKER.lists);
        if is_over(status)
            && let Some(list) = lists.get_mut(&(command.when, command.queue))
            && let Some(position) = position_of(list, command.number)
        {
            // The copy in `command` outlives the lock, so this releases nothing yet.
            list[position].event = Err(status);
            list[position].ahead = Ahead::Unknown;
        }
    }
}
