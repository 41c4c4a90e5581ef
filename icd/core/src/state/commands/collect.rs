//! Asks how commands stand, and lets go of those that have ended.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cltap_api::cl::{CL_COMPLETE, CL_QUEUED, CL_RUNNING};

use super::{Ahead, Command, TRACKER, When, count, order, tickets};
use crate::call::{PerProcess, Route, in_callback, lock, thread};
use crate::state::Reference;

/// Below this many commands, asking about them all costs little.
pub(super) const FEW: usize = 16;
/// Of [`When::Eventually`].
const BATCH: usize = 2048;
/// A program that enqueues only from callbacks has its commands asked about there, past this many.
const MAX_IN_CALLBACK: usize = 2 * BATCH;
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// In each queue, up to the first command that has not ended.
    Oldest,
    All,
    /// All, and the library's own commands get a moment to end if nothing of the program's holds
    /// them up.
    Settled,
}

/// Calls that are cancelling commands. PoCL still uses a failed event until such a call returns.
pub(super) static CANCELLING: PerProcess<AtomicUsize> = PerProcess::new();
/// The events whose callbacks are running, and the statuses that those were given.
pub(super) static CALLED_BACK: PerProcess<Mutex<Vec<(u64, i32)>>> = PerProcess::new();

/// One pass over some commands.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    depth: Depth,
    deadline: Option<Instant>,
    /// In a callback, drivers hold locks that a query may need.
    may_ask: bool,
    /// But only a query can tell which commands of an out-of-order queue an event has come after.
    pub may_ask_out_of_order: bool,
    /// Commands from this number on are left alone.
    pub before: u64,
}

impl Pass {
    pub fn new(depth: Depth) -> Pass {
        let deadline = (depth == Depth::Settled).then(|| Instant::now() + PATIENCE);
        Pass {
            depth,
            deadline,
            may_ask: !in_callback(),
            may_ask_out_of_order: true,
            before: u64::MAX,
        }
    }

    pub fn over_all(self, when: When) {
        if count(when) == 0 {
            return;
        }
        let mut from = 0;
        while let Some(queue) = first_queue(when, from) {
            self.over_queue(when, queue);
            from = queue + 1;
        }
        if self.depth != Depth::Oldest {
            TRACKER.left[when as usize].store(count(when), Ordering::Relaxed);
        }
    }

    pub fn over_queue(self, when: When, queue: u64) {
        if count(when) == 0 {
            return;
        }
        if when != When::Eventually {
            self.one_by_one(when, queue);
        } else if self.may_ask {
            tickets::collect(queue, self.depth, self.before);
        }
        TRACKER.left[when as usize].fetch_min(count(when), Ordering::Relaxed);
    }

    fn one_by_one(self, when: When, queue: u64) {
        let mut from = 0;
        while let Some(command) =
            first_from(when, queue, from).filter(|one| one.number < self.before)
        {
            from = command.number + 1;
            let status = self.status_of(&command);
            let is_implied = status > CL_COMPLETE && order::is_implied(&command);
            if is_over(status) || (is_implied && order::accepts_implied_end(&command)) {
                end(&command, (!is_implied).then_some(status));
            } else if self.depth == Depth::Oldest
                && !is_implied
                && order::holds_up_the_rest(&command)
            {
                break;
            }
        }
    }

    fn status_of(self, command: &Command) -> i32 {
        let event = match &command.event {
            Ok(event) => event,
            Err(last_status) => return *last_status,
        };
        let may_ask = self.may_ask || (self.may_ask_out_of_order && order::needs_asking(command));
        if !may_ask {
            return CL_QUEUED;
        }
        if let Some(status) = called_back_with(event)
            && (in_callback() || status <= CL_COMPLETE)
        {
            return status;
        }
        let is_free = || match &command.ahead {
            Ahead::Unknown => false,
            Ahead::Nothing => true,
            Ahead::Command(ahead) => event_status(ahead) == CL_COMPLETE,
        };
        if command.when == When::BeforeKnown && is_free() {
            _ = event.object().wait(Route::DIRECT);
        } else if let Some(deadline) = self.deadline.filter(|_| is_free()) {
            while event.status() > CL_COMPLETE && Instant::now() < deadline {
                thread::sleep(Duration::from_micros(100));
            }
        }
        command.follower().ask(event.object())
    }
}

/// rusticl locks an event while its callbacks run, so a query from one of them, or from one that
/// they wait for, would never return.
pub(super) fn called_back_with(event: &Reference) -> Option<i32> {
    let running = lock(&CALLED_BACK);
    running.iter().filter(|callback| callback.0 == event.handle()).map(|callback| callback.1).min()
}

fn event_status(event: &Reference) -> i32 {
    called_back_with(event)
        .filter(|&status| status <= CL_COMPLETE)
        .unwrap_or_else(|| event.status())
}

pub(super) fn is_over(status: i32) -> bool {
    status == CL_COMPLETE || (status < CL_COMPLETE && CANCELLING.load(Ordering::SeqCst) == 0)
}

fn first_queue(when: When, from: u64) -> Option<u64> {
    lock(&TRACKER.lists).range((when, from)..=(when, u64::MAX)).next().map(|(key, _)| key.1)
}

/// A copy, so that no lock is held while the driver is asked.
pub(super) fn first_from(when: When, queue: u64, number: u64) -> Option<Command> {
    let lists = lock(&TRACKER.lists);
    let list = lists.get(&(when, queue))?;
    list.get(position_in(list, number)).cloned()
}

/// Of the first command with this number or a later one.
pub(super) fn position_in(list: &VecDeque<Command>, number: u64) -> usize {
    if list.front().is_none_or(|oldest| oldest.number >= number) {
        return 0;
    }
    list.partition_point(|command| command.number < number)
}

pub(super) fn position_of(list: &VecDeque<Command>, number: u64) -> Option<usize> {
    let position = position_in(list, number);
    (list.get(position)?.number == number).then_some(position)
}

/// The command stays listed until its follower is done, so that any other thread that learns of the
/// same end calls the follower too, which may hold it back.
pub(super) fn end(command: &Command, status: Option<i32>) {
    command.follower().ended(status);
    let key = (command.when, command.queue);
    let mut lists = lock(&TRACKER.lists);
    let Some(list) = lists.get_mut(&key) else { return };
    let Some(position) = position_of(list, command.number) else { return };
    let removed = list.remove(position);
    if list.is_empty() {
        lists.remove(&key);
    }
    TRACKER.counts[command.when as usize].fetch_sub(1, Ordering::Release);
    drop(lists);
    drop(removed);
}

/// For a command of [`When::AtOnce`]. Without a status it is asked for one, and may stay.
pub(super) fn end_by_number(number: u64, status: Option<i32>) {
    let found = first_from(When::AtOnce, 0, number).filter(|command| command.number == number);
    let Some(command) = found else { return };
    let asked =
        || Some(Pass::new(Depth::All).status_of(&command)).filter(|&status| is_over(status));
    if let Some(status) = status.or_else(asked) {
        end(&command, Some(status));
    }
}

/// Keeps ended commands from piling up, at a constant cost for each. `length` is that of the queue's
/// list, and `count` the number of all such commands.
pub(super) fn after_adding(when: When, queue: u64, length: usize, count: usize) {
    let batch = if when == When::Eventually { BATCH } else { 1 };
    let few = FEW.max(2 * batch);
    let may_ask = !in_callback() || count >= MAX_IN_CALLBACK;
    if !may_ask {
        return;
    }
    // One command that is stuck must not keep the events of all that overtake it.
    if count >= few + 2 * TRACKER.left[when as usize].load(Ordering::Relaxed) {
        Pass { may_ask, ..Pass::new(Depth::All) }.over_all(when);
    } else if length > 1 && length.is_multiple_of(batch) {
        Pass { may_ask, ..Pass::new(Depth::Oldest) }.over_queue(when, queue);
    }
}

/// Lets go of the commands that have ended, but for those of [`When::BeforeKnown`].
pub fn collect(mut depth: Depth) {
    if depth == Depth::Settled {
        Pass::new(depth).over_all(When::Soon);
        // Commands that it found pending may have ended while it waited for later ones.
        depth = Depth::All;
    }
    let pass = Pass::new(depth);
    pass.over_all(When::AtOnce);
    pass.over_all(When::Soon);
    if depth != Depth::Oldest {
        pass.over_all(When::Eventually);
    }
}

/// How some commands stand, in a form that changes when any of them does.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Progress {
    statuses: u64,
    pub is_running: bool,
}

/// Of the commands from before this number.
pub fn progress(before: u64) -> Progress {
    let lists = lock(&TRACKER.lists);
    let commands = lists.values().flatten().filter(|command| command.number < before);
    let events: Vec<_> = commands.filter_map(|command| command.event.clone().ok()).collect();
    drop(lists);
    let mut progress = Progress::default();
    for status in events.iter().map(event_status).filter(|&status| status > CL_COMPLETE) {
        progress.statuses += status as u64;
        progress.is_running |= status == CL_RUNNING;
    }
    progress
}
