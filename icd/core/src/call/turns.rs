//! Lets one thread at a time into the driver, once a workaround has asked for that. It is here
//! because the library's own calls must take turns too.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::{PerProcess, in_callback, lock};

/// The call that has the turn may be waiting for the callback.
const CALLBACK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Door {
    /// Counts turns.
    turn: u64,
    /// When the current one began, if there is one.
    since: Option<Instant>,
    is_build: bool,
    waiting: u32,
}

static DOOR: PerProcess<Mutex<Door>> = PerProcess::new();
static FREED: PerProcess<Condvar> = PerProcess::new();
static PATIENCE: OnceLock<Duration> = OnceLock::new();

thread_local!(static OWN_TURN: Cell<Option<u64>> = const { Cell::new(None) });

/// From now on, threads take turns. One goes ahead when another has kept it waiting this long.
pub fn enforce(patience: Duration) {
    PATIENCE.get_or_init(|| patience);
}

/// This thread's turn, until it is dropped.
pub struct Turn {
    /// Another thread's turn had to be cut short.
    pub was_seized: bool,
}

impl Turn {
    /// `None` where none is needed. A build's turn is never cut short, unless by a callback.
    #[inline]
    pub fn take(is_build: bool) -> Option<Turn> {
        let patience = *PATIENCE.get()?;
        OWN_TURN.get().is_none().then(|| Turn { was_seized: enter(patience, is_build) })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        leave();
    }
}

/// Runs `work` outside this thread's turn, if it has one.
pub fn stand_aside(work: impl FnOnce()) {
    let had_turn = leave();
    work();
    if let Some(&patience) = PATIENCE.get().filter(|_| had_turn) {
        enter(patience, false);
    }
}

/// Gives whether another thread's turn had to be cut short.
fn enter(patience: Duration, is_build: bool) -> bool {
    let patience = if in_callback() { patience.min(CALLBACK_PATIENCE) } else { patience };
    let mut door = lock(&DOOR);
    while let Some(since) = door.since {
        let is_endless = door.is_build && !in_callback();
        let left = if is_endless { patience } else { patience.saturating_sub(since.elapsed()) };
        if left.is_zero() {
            break;
        }
        door.waiting += 1;
        door = FREED.wait_timeout(door, left).unwrap_or_else(PoisonError::into_inner).0;
        door.waiting -= 1;
    }
    let was_seized = door.since.is_some();
    door.turn += 1;
    door.since = Some(Instant::now());
    door.is_build = is_build;
    OWN_TURN.set(Some(door.turn));
    was_seized
}

/// Gives whether this thread had a turn.
fn leave() -> bool {
    let Some(turn) = OWN_TURN.take() else { return false };
    let mut door = lock(&DOOR);
    if door.turn == turn {
        door.since = None;
        if door.waiting > 0 {
            FREED.notify_one();
        }
    }
    true
}
