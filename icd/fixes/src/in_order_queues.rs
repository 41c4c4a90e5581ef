//! Runs the commands of out-of-order queues in order.

use std::sync::{Arc, Mutex};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Role};
use cltap_config::Description;
use cltap_core::call::{Call, Link, WaitList, Wrapper, lock};
use cltap_core::state::gates::event_is_gated;
use cltap_core::state::objects::Tag;
use cltap_core::state::{self, Need, Reference, commands};

use crate::Fix;
use crate::support::cannot_apply;

const NAME: &str = "in-order-queues";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Runs the commands of out-of-order queues in the order that they were enqueued.",
        explanation: "\
For a program that leaves out an event or a barrier, or a driver that misses one. Each command
gets the one before it in its wait list; the queue keeps its properties.

A command that waits for an unset user event holds up only those later commands that name the
same events. Others overtake it, since the program may wait for them before it sets the event.
Commands in different queues stay unordered: `finish-after-enqueue` orders those.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::Commands, Need::Gates],
    start: |_| Link::wrapper(InOrderQueues),
};

/// More commands than this, each behind a user event of its own, are not all remembered.
const MAX_TAILS: usize = 64;

/// A pending command that no later one is sure to follow.
#[derive(Clone)]
struct Tail {
    event: Reference,
    /// The events in its wait list that waited for a user event then.
    gates: Arc<[usize]>,
}

impl Tail {
    /// As a wait list has it.
    fn handle(&self) -> usize {
        self.event.handle() as usize
    }
}

/// Those of one queue, oldest first.
#[derive(Default)]
struct Tails(Mutex<Vec<Tail>>);

static TAILS: Tag<Arc<Tails>> = Tag::new();

// Dropping a tail may call the driver, so each is kept until the lock is free.
impl Tails {
    fn add(&self, tail: Tail) {
        let mut tails = lock(&self.0);
        tails.push(tail);
        let excess = tails.len().saturating_sub(MAX_TAILS);
        let oldest: Vec<_> = tails.drain(..excess).collect();
        drop(tails);
        drop(oldest);
    }

    fn remove(&self, events: &[usize]) {
        let is_listed = |tail: &mut Tail| events.contains(&tail.handle());
        let removed: Vec<_> = lock(&self.0).extract_if(.., is_listed).collect();
        drop(removed);
    }

    /// To wait for a failed command would fail the next one too, so those are left out.
    fn pending(&self) -> Vec<Tail> {
        let mut tails = lock(&self.0).clone();
        tails.retain(|tail| tail.event.status() > CL_COMPLETE);
        tails
    }
}

/// Whether each of `gates` that is still closed is among `others`.
fn are_among(gates: &[usize], others: &[usize]) -> bool {
    gates.iter().all(|gate| others.contains(gate) || !event_is_gated(*gate as u64))
}

struct InOrderQueues;

impl Wrapper for InOrderQueues {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.wait_list.is_some() && function.event.is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        let Some(asked) = call.valid_wait_list() else { return call.forward() };
        // With no wait list, these wait for everything already.
        if asked.is_empty() && matches!(call.role(), Role::Marker | Role::Barrier) {
            return call.forward();
        }
        let Some(queue) = state::queue_of(call).filter(|queue| queue.is_out_of_order()) else {
            return call.forward();
        };
        let tails = TAILS.get_or_put(queue, &Arc::default());
        let can_follow =
            |tail: &Tail| asked.contains(&tail.handle()) || are_among(&tail.gates, &asked);
        let (followed, overtaken): (Vec<_>, Vec<_>) =
            tails.pending().into_iter().partition(can_follow);
        if !overtaken.is_empty() {
            cannot_apply(
                call,
                NAME,
                "an earlier command waits for a user event that is not set yet",
            );
        }
        let gates: Arc<[usize]> =
            asked.iter().copied().filter(|&event| event_is_gated(event as u64)).collect();
        let Some(event) = forward_behind(call, &asked, &followed) else { return };
        // The signal may come from a later command of this queue.
        if call.role() != Role::WaitSemaphores {
            let covered = followed.iter().filter(|tail| are_among(&gates, &tail.gates));
            tails.remove(&covered.map(Tail::handle).collect::<Vec<_>>());
            tails.add(Tail { event: event.clone(), gates });
        }
        let handle = event.handle() as usize;
        commands::after_end(queue.handle(), event, move |_| tails.remove(&[handle]));
    }
}

/// Forwards the call with these tails added to the wait list that it `asked` for. Gives its event.
fn forward_behind(call: &mut Call<'_>, asked: &[usize], tails: &[Tail]) -> Option<Reference> {
    let added = tails.iter().map(Tail::handle).filter(|event| !asked.contains(event));
    let list: Vec<_> = asked.iter().copied().chain(added).collect();
    if list.len() == asked.len() {
        return state::forward_for_event(call, Call::forward);
    }
    // SAFETY: the tails hold the added events, and the change is undone before the list goes.
    unsafe { call.set_wait_list(WaitList::of(&list)) };
    let event = state::forward_for_event(call, Call::forward_shown);
    call.undo_changes();
    event
}
