//! Commands that only the trace waits to hear of. With `--profile` that is every command, so they are
//! handled in batches, and have no follower of their own.

use std::sync::atomic::Ordering;

use cltap_api::cl::*;
use cltap_trace::note::DeviceTimes;
use cltap_trace::{NoCancellation, Note};

use super::collect::{Depth, called_back_with, is_over, position_in, position_of};
use super::{Command, Listener, TRACKER, When, is_empty, watchdog};
use crate::call::{Object, in_callback, lock, thread};
use crate::state::Reference;

/// Batches grow from the first size to the last, since a pass for the oldest often stops at once.
const FIRST_BATCH: usize = 2;
const LARGEST_BATCH: usize = 256;

/// How the trace knows a command.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub ticket: u64,
    /// Its device times are noted once it has ended.
    pub is_timed: bool,
}

/// Follows a command [`When::Eventually`].
pub fn follow_by_ticket(queue: u64, event: Reference, ticket: Ticket) {
    Command::with_listener(queue, event, When::Eventually, Listener::Trace(ticket)).follow();
}

/// The ticket and the event of the queue's last command with a ticket, among those before `before`.
pub fn newest_with_ticket(queue: u64, before: u64) -> Option<(u64, Reference)> {
    if is_empty() || in_callback() {
        return None;
    }
    let lists = lock(&TRACKER.lists);
    let list = lists.get(&(When::Eventually, queue))?;
    let newest = Asked::about(list.range(..position_in(list, before)).next_back()?)?;
    Some((newest.ticket.ticket, newest.event))
}

/// What it takes to ask about a command with no lock held, and the answer.
struct Asked {
    number: u64,
    ticket: Ticket,
    event: Reference,
    has_ended: bool,
    times: Option<[u64; 4]>,
}

impl Asked {
    fn about(command: &Command) -> Option<Asked> {
        let Listener::Trace(ticket) = command.listener else { return None };
        let event = command.event.clone().ok()?;
        Some(Asked { number: command.number, ticket, event, has_ended: false, times: None })
    }

    fn ask(&mut self) {
        let event = self.event.object();
        let ask_times = || self.ticket.is_timed.then(|| times_of(event))?;
        // Only a complete command has times, which saves asking most for their status.
        let times = ask_times();
        let status = if times.is_some() { CL_COMPLETE } else { event.status() };
        self.times = if status == CL_COMPLETE { times.or_else(ask_times) } else { None };
        self.has_ended = is_over(status);
    }
}

/// Lets go of the queue's commands that have ended, among those before `before`.
pub(super) fn collect(queue: u64, depth: Depth, before: u64) {
    // Once for all the questions.
    let _uncancelled = NoCancellation::begin();
    let is_in_callback = in_callback();
    // A question can block, and the events of its batch must not hold up a destructor meanwhile.
    let largest = if watchdog::awaits_destructor() { 1 } else { LARGEST_BATCH };
    let mut size = if depth == Depth::Oldest { largest.min(FIRST_BATCH) } else { largest };
    let mut from = 0;
    let mut times = Vec::new();
    loop {
        let mut batch = next_batch(queue, from..before, size);
        let mut is_last_batch = batch.len() < size;
        for command in &mut batch {
            from = command.number + 1;
            if is_in_callback && called_back_with(&command.event).is_some() {
                continue;
            }
            command.ask();
            if !command.has_ended && depth == Depth::Oldest {
                is_last_batch = true;
                break;
            }
        }
        remove_ended(queue, &batch, &mut times);
        // The more times in a note, the better a reader can line the device's clock up with ours.
        if times.len() >= largest || (is_last_batch && !times.is_empty()) {
            thread::note(&Note::DeviceTimes(std::mem::take(&mut times)));
        }
        if is_last_batch {
            return;
        }
        size = largest.min(2 * size);
    }
}

fn next_batch(queue: u64, numbers: std::ops::Range<u64>, size: usize) -> Vec<Asked> {
    let lists = lock(&TRACKER.lists);
    let Some(list) = lists.get(&(When::Eventually, queue)) else { return Vec::new() };
    let commands = list.range(position_in(list, numbers.start)..).take(size);
    let mut batch = Vec::with_capacity(commands.len());
    batch.extend(commands.take_while(|one| one.number < numbers.end).filter_map(Asked::about));
    batch
}

/// Adds the times to note. Of two threads that find a command ended, the one that removes it does so.
fn remove_ended(queue: u64, batch: &[Asked], times: &mut Vec<DeviceTimes>) {
    let key = (When::Eventually, queue);
    let mut lists = lock(&TRACKER.lists);
    let Some(list) = lists.get_mut(&key) else { return };
    let old_length = list.len();
    for command in batch.iter().filter(|command| command.has_ended) {
        let Some(position) = position_of(list, command.number) else { continue };
        // The batch still holds the event, so this releases nothing yet.
        list.remove(position);
        if command.ticket.is_timed {
            times.push(DeviceTimes::new(command.ticket.ticket, command.times));
        }
    }
    TRACKER.counts[When::Eventually as usize].fetch_sub(old_length - list.len(), Ordering::Release);
    if list.is_empty() {
        lists.remove(&key);
    }
}

/// It takes all of them: rusticl 22.3 answers 0, 1, 2 and 3 for any command, complete or not.
fn times_of(event: Object<'_>) -> Option<[u64; 4]> {
    // A driver without a timer answers 0.
    let time = |name| event.profiling_info(name).value::<u64>().filter(|&time| time != 0);
    let end = time(CL_PROFILING_COMMAND_END)?;
    let queued = time(CL_PROFILING_COMMAND_QUEUED)?;
    let submitted = time(CL_PROFILING_COMMAND_SUBMIT).unwrap_or(queued);
    Some([queued, submitted, time(CL_PROFILING_COMMAND_START)?, end])
}
