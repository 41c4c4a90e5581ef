//! Runs work when a command ends, well or badly.
//!
//! A callback alone will not do: PoCL 3.1 never calls back for a command that fails. It also aborts
//! when a command fails whose event nobody holds, so each event is held until then.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use cltap_api::cl::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_RUNNING};
use cltap_api::{Blocks, Function, Role, id};

use super::{AtExit, Held, callbacks, lock};
use crate::hook::{Call, Watch};
use crate::{driver, sys};

/// A command whose callback is this late is asked about from a thread of our own.
const OVERDUE: Duration = Duration::from_millis(250);
/// The lane of the commands that have a callback. The others have their queue's.
const PROMPT: u64 = 0;
/// Below this many commands, none is asked about merely because another is enqueued.
const FEW: usize = 16;

type Work = Box<dyn FnOnce(i32) + Send>;
/// A lane, and a ticket that orders it.
type Key = (u64, u64);

static WAITING: Mutex<BTreeMap<Key, (Arc<Held>, Work)>> = Mutex::new(BTreeMap::new());
static COUNT: AtomicUsize = AtomicUsize::new(0);
static TICKETS: AtomicU64 = AtomicU64::new(1);
/// At this count every command is asked about, which costs each a constant share.
static NEXT_SWEEP: AtomicUsize = AtomicUsize::new(FEW);
/// Calls that are cancelling commands. PoCL still uses a failed event until such a call returns.
static CANCELLING: AtomicUsize = AtomicUsize::new(0);

/// How some commands stand, in a form that changes when any of them does.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Progress {
    statuses: u64,
    pub is_running: bool,
}

/// Runs `work` once, with the command's last status, as soon as it ends. That may be on any thread,
/// in a driver's callback, or before this returns; so `work` must not wait.
pub fn when_ended(event: Held, work: impl FnOnce(i32) + Send + 'static) {
    unsafe extern "system" fn called_back(_event: usize, status: i32, ticket: usize) {
        callbacks::inside(|| end((PROMPT, ticket as u64), status));
    }
    static WATCHDOG: Once = Once::new();
    WATCHDOG.call_once(start_watchdog);
    let event = Arc::new(event);
    let (_, ticket) = add(PROMPT, event.clone(), Box::new(work));
    let args = [event.handle(), CL_COMPLETE as u64, called_back as *const () as u64, ticket];
    // SAFETY: the event is held, and the callback has the right signature.
    unsafe { driver::call(id::clSetEventCallback, &args) };
    settle((PROMPT, ticket), &event);
}

/// Runs `work` once, with the command's last status, in some call of the program's after the
/// command has ended: at the latest in one that waits for it. It costs no callback and no thread.
pub fn after_end(queue: u64, event: impl Into<Arc<Held>>, work: impl FnOnce(i32) + Send + 'static) {
    let lane = queue.max(PROMPT + 1);
    reap_lane(lane);
    if COUNT.load(Ordering::Relaxed) >= NEXT_SWEEP.load(Ordering::Relaxed) {
        reap_all();
    }
    add(lane, event.into(), Box::new(work));
}

fn add(lane: u64, event: Arc<Held>, work: Work) -> Key {
    let key = (lane, TICKETS.fetch_add(1, Ordering::Relaxed));
    COUNT.fetch_add(1, Ordering::Relaxed);
    lock(&WAITING).insert(key, (event, work));
    key
}

fn end(key: Key, status: i32) {
    let entry = lock(&WAITING).remove(&key);
    if let Some((_event, work)) = entry {
        COUNT.fetch_sub(1, Ordering::Relaxed);
        work(status);
    }
}

/// Gives the command's status if it is still going.
fn settle(key: Key, event: &Held) -> Option<i32> {
    let status = event.status();
    if status == CL_COMPLETE || (status < CL_COMPLETE && CANCELLING.load(Ordering::SeqCst) == 0) {
        end(key, status);
    }
    (status > CL_COMPLETE).then_some(status)
}

/// Commands that are handed in from now on get this ticket or a later one.
pub fn next_ticket() -> u64 {
    TICKETS.load(Ordering::Relaxed)
}

/// Of the commands from before this ticket.
pub fn progress(before: u64) -> Progress {
    let (mut progress, mut from) = (Progress::default(), (0, 0));
    while let Some((key, event)) = first_from(from) {
        let status = (key.1 < before).then(|| settle(key, &event)).flatten();
        progress.statuses += status.unwrap_or(0) as u64;
        progress.is_running |= status == Some(CL_RUNNING);
        from = (key.0, key.1 + 1);
    }
    progress
}

fn first_from(key: Key) -> Option<(Key, Arc<Held>)> {
    lock(&WAITING).range(key..).next().map(|(key, entry)| (*key, entry.0.clone()))
}

/// Settles commands from `from` up to `until`; with `in_order`, a lane's only up to the first that
/// is still going.
fn reap(mut from: Key, until: Key, in_order: bool) {
    while let Some((key, event)) = first_from(from).filter(|(key, _)| *key < until) {
        let stops_lane = settle(key, &event).is_some() && in_order;
        from = if stops_lane { (key.0 + 1, 0) } else { (key.0, key.1 + 1) };
    }
}

fn reap_lane(lane: u64) {
    reap((lane, 0), (lane + 1, 0), true);
}

/// A cheaper [`reap_all`], which stops at each lane's first command that is still going.
pub fn reap_ended() {
    reap((0, 0), (u64::MAX, 0), true);
}

/// Runs the work of every command that has ended.
pub fn reap_all() {
    if COUNT.load(Ordering::Relaxed) != 0 {
        reap((0, 0), (u64::MAX, 0), false);
    }
    NEXT_SWEEP.store(FEW + 2 * COUNT.load(Ordering::Relaxed), Ordering::Relaxed);
}

/// The program may be blocked on something that a failed command's work would set free.
fn start_watchdog() {
    static EXITING: AtomicBool = AtomicBool::new(false);
    static STOP: AtExit = AtExit::new(|| EXITING.store(true, Ordering::Relaxed));
    STOP.register_once();
    sys::spawn("cltap-endings", || {
        loop {
            let old = next_ticket();
            std::thread::sleep(OVERDUE);
            if EXITING.load(Ordering::Relaxed) {
                return;
            }
            callbacks::inside(|| reap((PROMPT, 0), (PROMPT, old), false));
        }
    });
}

/// Looks for ended commands in the calls that let the program know of some.
pub struct Reaper;

impl Watch for Reaper {
    fn wants(&self, function: &Function) -> bool {
        function.blocks != Blocks::Never
            || function.role == Role::SetStatus
            || [id::clGetEventInfo, id::clReleaseContext, id::clReleaseCommandQueue]
                .contains(&function.id)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_EVENT_COMMAND_EXECUTION_STATUS])
    }

    fn before(&self, call: &mut Call<'_>) {
        // Our events would keep the object alive.
        if call.function.role == Role::Release {
            reap_all();
        } else if cancels(call) {
            CANCELLING.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        if cancels(call) {
            CANCELLING.fetch_sub(1, Ordering::SeqCst);
        }
        let count = COUNT.load(Ordering::Relaxed);
        if count == 0 {
            return;
        }
        if cancels(call) || (call.blocks() && (count < FEW || !call.succeeded())) {
            reap_all();
        } else if call.blocks() || polled_status(call).is_some_and(|status| status <= CL_COMPLETE) {
            reap_ended();
        }
    }
}

fn cancels(call: &Call<'_>) -> bool {
    call.function.role == Role::SetStatus && (call.args[1] as i32) < CL_COMPLETE
}

/// The status that this call, once forwarded, has given the program.
pub fn polled_status(call: &Call<'_>) -> Option<i32> {
    use cltap_trace::Memory;
    let polls = call.function.id == id::clGetEventInfo
        && call.args[1] == u64::from(CL_EVENT_COMMAND_EXECUTION_STATUS);
    let status = (polls && call.succeeded()).then(|| call.thread.memory.item(call.args[3], 0, 4));
    Some(status?? as i32)
}
