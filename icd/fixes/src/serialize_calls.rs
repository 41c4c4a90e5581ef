//! Lets only one thread into the driver at a time.

use cltap_api::{Function, Role};
use cltap_config::{Description, Settings};
use cltap_core::call::turns::{self, Turn};
use cltap_core::call::{Call, Link, Wrapper};
use cltap_core::state::Need;

use crate::Fix;
use crate::support::{cannot_apply, waits};

const NAME: &str = "serialize-calls";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Lets only one thread into the driver at a time.",
        explanation: "\
For a driver that is not thread-safe. A call that blocks is turned into polls, so other threads
get their turns while it waits, and callbacks run outside any turn.

It orders single calls: two threads that set one kernel's arguments and launch it still need a
lock of their own. So that nothing deadlocks, a call goes ahead once another has kept it waiting
for `--stall` seconds (1 in a callback), unless that one is a build.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Commands, Need::Gates, Need::Callbacks],
    start,
};

fn start(settings: &Settings) -> Link {
    turns::enforce(settings.stall);
    Link::wrapper(SerializeCalls)
}

struct SerializeCalls;

impl Wrapper for SerializeCalls {
    fn wants(&self, _: &Function) -> bool {
        true
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.role() == Role::Callback {
            turns::stand_aside(|| call.forward());
        } else if !call.blocks() {
            in_turn(call, Call::forward);
        } else if call.function().enqueues {
            let forward = |call: &mut _| in_turn(call, Call::forward_shown);
            // SAFETY: with no limit, the command ends before the call does.
            _ = unsafe { waits::poll_behind(call, None, forward, ()) };
        } else {
            _ = waits::poll_ahead(call, None, |call| in_turn(call, Call::forward));
        }
    }
}

fn in_turn<'a>(call: &mut Call<'a>, forward: fn(&mut Call<'a>)) {
    let turn = Turn::take(call.role() == Role::Build);
    if turn.as_ref().is_some_and(|turn| turn.was_seized) {
        cannot_apply(call, NAME, "another thread's call does not return");
    }
    forward(call);
}
