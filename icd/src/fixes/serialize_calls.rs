//! Lets only one thread into the driver at a time.
//!
//! For a driver that is not thread-safe. A call that blocks is turned into polls, so other threads
//! get their turns while it waits, and callbacks run outside any turn.
//!
//! It orders single calls: two threads that set one kernel's arguments and launch it still need a
//! lock of their own. So that nothing deadlocks, a call goes ahead once another has kept it waiting
//! for `--stall` seconds (1 in a callback), unless that one is a build.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use cltap_api::{Function, Role};
use cltap_config::Settings;

use super::support::{self, cannot_apply, lock, waits};
use crate::hook::{Call, Hook};

/// The call that has the turn may be waiting for the callback.
const CALLBACK_PATIENCE: Duration = Duration::from_secs(1);

struct Door {
    /// Counts turns.
    turn: u64,
    /// When the current one began, if there is one.
    since: Option<Instant>,
    is_build: bool,
    waiting: u32,
}

static DOOR: Mutex<Door> = Mutex::new(Door { turn: 0, since: None, is_build: false, waiting: 0 });
static FREED: Condvar = Condvar::new();
/// Set if the workaround is on.
static PATIENCE: OnceLock<Duration> = OnceLock::new();

thread_local!(static OWN_TURN: Cell<Option<u64>> = const { Cell::new(None) });

/// This thread's turn, until it is dropped.
pub struct Turn {
    was_seized: bool,
}

impl Turn {
    /// `None` where none is needed. cltap's own questions to the driver take one too.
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

/// Gives whether another thread's turn had to be cut short.
fn enter(patience: Duration, is_build: bool) -> bool {
    let in_callback = support::in_callback();
    let patience = if in_callback { patience.min(CALLBACK_PATIENCE) } else { patience };
    let mut door = lock(&DOOR);
    while let Some(since) = door.since {
        let is_endless = door.is_build && !in_callback;
        let left = if is_endless { patience } else { patience.saturating_sub(since.elapsed()) };
        if left.is_zero() {
            break;
        }
        door.waiting += 1;
        door = FREED.wait_timeout(door, left).unwrap_or_else(PoisonError::into_inner).0;
        door.waiting -= 1;
    }
    (door.turn, door.is_build) = (door.turn + 1, is_build);
    OWN_TURN.set(Some(door.turn));
    door.since.replace(Instant::now()).is_some()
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

fn in_turn<'a>(call: &mut Call<'a>, forward: fn(&mut Call<'a>)) {
    let turn = Turn::take(call.function.role == Role::Build);
    if turn.as_ref().is_some_and(|turn| turn.was_seized) {
        cannot_apply(call, "serialize-calls", "another thread's call does not return");
    }
    forward(call);
}

pub struct SerializeCalls;

impl SerializeCalls {
    pub fn new(settings: &Settings) -> SerializeCalls {
        PATIENCE.get_or_init(|| settings.stall);
        SerializeCalls
    }
}

impl Hook for SerializeCalls {
    fn wants(&self, _: &Function) -> bool {
        true
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.role == Role::Callback {
            let had_turn = leave();
            call.forward();
            if had_turn {
                enter(call.thread.process.settings.stall, false);
            }
        } else if !call.blocks() {
            in_turn(call, Call::forward);
        } else if call.function.enqueues {
            _ = waits::poll_behind(call, None, |call| in_turn(call, Call::forward_shown), ());
        } else {
            _ = waits::poll_ahead(call, None, |call| in_turn(call, Call::forward));
        }
    }
}
