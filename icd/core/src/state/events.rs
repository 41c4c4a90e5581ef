//! The program's own events. The library takes no reference to these, which would cost two calls
//! each. It counts the program's instead, and so knows which are alive and may be asked about.

use std::collections::VecDeque;

use cltap_api::Kind;
use cltap_api::cl::CL_COMPLETE;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::{Reference, objects};
use crate::call::{Object, PerProcess};

/// Only a queue's newest events are followed, which bounds memory and the work after a wait.
const PER_QUEUE: usize = 1024;

/// An event's part of its entry in the table of objects.
#[derive(Default)]
pub(super) struct Followed {
    /// Its command is not known to have ended.
    pub is_followed: bool,
    /// Threads that are asking about it now.
    pub askers: u16,
    pub last_status: Option<i32>,
}

/// Events with their serials, oldest first. Some may be gone.
type Listed = VecDeque<(u64, u64)>;

/// By queue.
static QUEUES: PerProcess<DashMap<u64, Listed, FxBuildHasher>> = PerProcess::new();
/// References for the askers of events that the program has let go of meanwhile.
static KEPT: PerProcess<DashMap<u64, Reference, FxBuildHasher>> = PerProcess::new();

pub(super) fn list(queue: u64, event: u64, serial: u64) {
    let mut listed = QUEUES.entry(queue).or_default();
    listed.push_back((event, serial));
    let oldest = if listed.len() > PER_QUEUE { listed.pop_front() } else { None };
    drop(listed);
    if let Some((event, serial)) = oldest {
        objects::change(event, |entry| {
            if entry.known.serial == serial {
                entry.event.is_followed = false;
            }
        });
    }
}

/// For the program's last release of an event that has askers, before that is forwarded.
pub(super) fn keep_for_askers(event: Object<'_>) {
    KEPT.insert(event.handle(), Reference::retain_unseen(event));
    if objects::read(event.handle(), |entry| entry.event.askers).unwrap_or(0) == 0 {
        KEPT.remove(&event.handle());
    }
}

pub struct Answer {
    pub status: i32,
    /// It differs from the last answer about this event.
    pub is_news: bool,
}

/// Asks for the status of a followed event whose serial is below `before`. `tell` gets the answer
/// while the event is still alive.
pub fn ask(event: u64, before: u64, tell: impl FnOnce(Answer)) -> Option<i32> {
    let last_status = objects::change(event, |entry| {
        let may_ask = entry.event.is_followed && entry.known.is_programs();
        if !may_ask || entry.known.serial >= before {
            return None;
        }
        entry.event.askers += 1;
        Some(entry.event.last_status)
    })??;
    // SAFETY: while it has an asker, `keep_for_askers` keeps it alive.
    let object = unsafe { Object::new(Kind::Event, event) }?;
    let status = object.info(cltap_api::cl::CL_EVENT_COMMAND_EXECUTION_STATUS).value::<i32>();
    if let Some(status) = status {
        tell(Answer { status, is_news: Some(status) != last_status });
    }
    let was_last_asker = objects::change(event, |entry| {
        entry.event.askers = entry.event.askers.saturating_sub(1);
        entry.event.last_status = status;
        if status.is_none_or(|status| status <= CL_COMPLETE) {
            entry.event.is_followed = false;
        }
        entry.event.askers == 0 && !entry.known.is_programs()
    });
    if was_last_asker == Some(true) {
        KEPT.remove(&event);
    }
    status
}

/// Every followed event, oldest first.
pub fn all() -> Vec<u64> {
    objects::sorted_by(|entry| entry.event.is_followed.then_some(entry.known.serial))
}

/// Takes the queue's events from before this serial off its list, and gives each with its serial.
pub fn take_from_queue(queue: u64, before: u64) -> Vec<(u64, u64)> {
    let mut taken = Vec::new();
    QUEUES.remove_if_mut(&queue, |_, listed| {
        let count = listed.iter().take_while(|(_, serial)| *serial < before).count();
        taken.extend(listed.drain(..count));
        listed.is_empty()
    });
    taken
}
