//! Asks about overdue commands from a thread of the library's, for a program that may make no
//! further call. It may be blocked on something that a failed command's follower would set free, or
//! waiting for the destructor of an object that a held event keeps alive.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use cltap_api::{Function, Role, id};

use super::collect::{Depth, Pass, is_over, position_in};
use super::{TRACKER, When, is_empty, now};
use crate::call::{AtExit, Call, PerProcess, lock, thread};

const OVERDUE: Duration = Duration::from_millis(100);

/// The destructor callbacks that the program has set, and has yet to get.
static AWAITED_DESTRUCTORS: PerProcess<AtomicUsize> = PerProcess::new();

struct Started(Once);

impl Default for Started {
    fn default() -> Started {
        Started(Once::new())
    }
}

fn is_destructor(id: usize) -> bool {
    [id::mem_destructor, id::context_destructor, id::program_destructor].contains(&id)
}

pub(super) fn concerns_destructors(function: &Function) -> bool {
    is_destructor(function.callback().map_or(function.id, |(_, callback)| callback))
}

pub(super) fn count_destructors(call: &Call<'_>) {
    if call.role() == Role::Callback && is_destructor(call.id()) {
        let one_less = |count: usize| count.checked_sub(1);
        _ = AWAITED_DESTRUCTORS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_less);
    } else if call.function().has(cltap_api::arg::pfn_notify) {
        AWAITED_DESTRUCTORS.fetch_add(1, Ordering::Relaxed);
        if !is_empty() {
            start();
        }
    }
}

pub(super) fn start_if_needed(when: When) {
    if when == When::AtOnce || AWAITED_DESTRUCTORS.load(Ordering::Relaxed) != 0 {
        start();
    }
}

fn start() {
    static STARTED: PerProcess<Started> = PerProcess::new();
    static EXITING: AtomicBool = AtomicBool::new(false);
    static STOP: AtExit = AtExit::new(|| EXITING.store(true, Ordering::Relaxed));
    STARTED.0.call_once(|| {
        STOP.register_once();
        thread::spawn("cltap-overdue", || {
            loop {
                let before = now();
                thread::sleep(OVERDUE);
                if EXITING.load(Ordering::Relaxed) {
                    return;
                }
                look(before);
            }
        });
    });
}

fn look(before: u64) {
    let mut pass = Pass::new(Depth::All);
    pass.before = before;
    pass.over_all(When::AtOnce);
    if AWAITED_DESTRUCTORS.load(Ordering::Relaxed) != 0 {
        pass.over_all(When::Soon);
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
        if let Some(list) =
            lists.get_mut(&(command.when, command.queue)).filter(|_| is_over(status))
            && let position = position_in(list, command.number)
            && let Some(listed) = list.get_mut(position).filter(|one| one.number == command.number)
        {
            // The copy in `command` outlives the lock, so this releases nothing yet.
            listed.event = Err(status);
            listed.behind = None;
        }
    }
}
