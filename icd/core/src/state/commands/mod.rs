//! The tracker of pending commands: it holds each one's event, and tells its follower or the trace
//! when it ends.
//!
//! Commands are asked about inside the program's own calls, since some drivers are not thread-safe.
//! A driver's callback alone will not do: PoCL 3.1 never calls back for a command that fails. It
//! also aborts when a command fails whose event nobody holds.

mod collect;
mod collector;
mod order;
mod tickets;
mod watchdog;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::calls;
use cltap_api::cl::CL_COMPLETE;
pub use collect::{Depth, Progress, collect, progress};
pub(super) use collector::Collector;
pub(super) use order::OrderKeeper;
pub use tickets::{Ticket, follow_by_ticket, newest_with_ticket};

use super::Reference;
use crate::call::{Object, PerProcess, Route, in_callback, inside_own_callback, lock};

/// How soon a command's end must be heard of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum When {
    /// From the driver's callback, and so on any thread.
    AtOnce,
    /// In whichever call or callback first lets the program know, and in no other place.
    BeforeKnown,
    /// In a later call of the program's, as a rule the one that waits for the command.
    Soon,
    /// After a wait on its queue, or in batches. Asking NVIDIA's driver about a command that has
    /// not ended slows the launches that follow. Only for [`follow_by_ticket`].
    Eventually,
}

pub trait Follower: Send + Sync + 'static {
    /// Gives the command's status.
    fn ask(&self, event: Object<'_>) -> i32 {
        event.status()
    }

    /// `status` is `None` where the end is only implied by that of a later command. Two threads may
    /// both find the command ended, and this must not wait for the driver.
    fn ended(&self, status: Option<i32>);
}

/// Who is told of a command's end.
#[derive(Clone)]
enum Listener {
    Follower(Arc<dyn Follower>),
    Trace(Ticket),
}

/// What may hold up a command of the library's. Once the program knows of its end, it may take the
/// queue for idle, and exit. So from then on the library's command is waited for.
#[derive(Clone)]
pub enum Ahead {
    Unknown,
    Nothing,
    /// The program's command that it comes right after.
    Command(Reference),
}

/// A command to follow.
#[derive(Clone)]
pub struct Command {
    queue: u64,
    when: When,
    /// `Err` once it has been let go of, with its last status.
    event: Result<Reference, i32>,
    listener: Listener,
    ahead: Ahead,
    /// Only for [`When::BeforeKnown`], and apart, so that other commands are cheap to move.
    place: Option<Box<order::Place>>,
    /// Counts the commands that have been followed.
    number: u64,
}

impl Command {
    /// `queue` picks its list, in which commands are taken to end in order. For [`When::AtOnce`], use
    /// [`when_ended`], and for [`When::Eventually`], [`follow_by_ticket`].
    pub fn new(queue: u64, event: Reference, when: When, follower: impl Follower) -> Command {
        assert!(when != When::Eventually);
        Command::with_listener(queue, event, when, Listener::Follower(Arc::new(follower)))
    }

    fn with_listener(queue: u64, event: Reference, when: When, listener: Listener) -> Command {
        let event = Ok(event);
        Command { queue, when, event, listener, ahead: Ahead::Unknown, place: None, number: 0 }
    }

    fn follower(&self) -> &dyn Follower {
        match &self.listener {
            Listener::Follower(follower) => &**follower,
            Listener::Trace(_) => unreachable!("only `tickets` asks about these"),
        }
    }

    pub fn behind(self, ahead: Ahead) -> Command {
        Command { ahead, ..self }
    }

    /// Follows it until it ends. That may be before this returns.
    pub fn follow(mut self) {
        let (when, queue) = (self.when, self.queue);
        let event = (when == When::AtOnce).then(|| self.event.clone());
        let mut lists = lock(&TRACKER.lists);
        let number = TRACKER.numbers.fetch_add(1, Ordering::Relaxed) + 1;
        self.number = number;
        let list = lists.entry((when, queue)).or_default();
        order::mark_rivals(list, &self);
        list.push_back(self);
        let length = list.len();
        let count = TRACKER.counts[when as usize].fetch_add(1, Ordering::Release) + 1;
        drop(lists);

        watchdog::start_if_needed(when);
        match (when, event) {
            (When::AtOnce, Some(Ok(event))) => set_callback(&event, number),
            (When::Soon | When::Eventually, _) => collect::after_adding(when, queue, length, count),
            _ => {}
        }
    }
}

/// Each list is oldest first, and never empty.
type Lists = BTreeMap<(When, u64), VecDeque<Command>>;

#[derive(Default)]
struct Tracker {
    lists: Mutex<Lists>,
    numbers: AtomicU64,
    /// By [`When`].
    counts: [AtomicUsize; 4],
    /// By [`When`]: how many were left when all were last asked about, or the fewest since.
    left: [AtomicUsize; 4],
}

static TRACKER: PerProcess<Tracker> = PerProcess::new();

/// Commands that are followed from now on have this number or a later one.
pub fn now() -> u64 {
    TRACKER.numbers.load(Ordering::Relaxed) + 1
}

#[inline]
fn count(when: When) -> usize {
    TRACKER.counts[when as usize].load(Ordering::Acquire)
}

#[inline]
fn is_empty() -> bool {
    TRACKER.counts.iter().all(|count| count.load(Ordering::Acquire) == 0)
}

struct RunOnce<F>(Mutex<Option<F>>);

impl<F: FnOnce(i32) + Send + 'static> Follower for RunOnce<F> {
    fn ended(&self, status: Option<i32>) {
        let work = lock(&self.0).take();
        if let Some(work) = work {
            work(status.unwrap_or(CL_COMPLETE));
        }
    }
}

/// A follower that runs `work` once, with the command's last status.
pub fn run_once(work: impl FnOnce(i32) + Send + 'static) -> impl Follower {
    RunOnce(Mutex::new(Some(work)))
}

/// Runs `work` with the command's last status, [`When::Soon`].
pub fn after_end(queue: u64, event: Reference, work: impl FnOnce(i32) + Send + 'static) {
    Command::new(queue, event, When::Soon, run_once(work)).follow();
}

/// Runs `work` with the command's last status, [`When::AtOnce`].
pub fn when_ended(event: Reference, work: impl FnOnce(i32) + Send + 'static) {
    Command::new(0, event, When::AtOnce, run_once(work)).follow();
}

fn set_callback(event: &Reference, number: u64) {
    extern "system" fn called_back(_event: usize, status: i32, number: usize) {
        inside_own_callback(|| collect::end_by_number(number as u64, Some(status)));
    }
    let callback = calls::clSetEventCallback {
        event: event.handle(),
        command_exec_callback_type: CL_COMPLETE,
        pfn_notify: called_back as *const () as u64,
        user_data: number,
    };
    // SAFETY: the event is held, and the callback has the right signature.
    _ = unsafe { Route::DIRECT.call(callback) };
    if !in_callback() {
        collect::end_by_number(number, None);
    }
}
