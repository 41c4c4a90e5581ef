//! Runs the commands of out-of-order queues in the order that they were enqueued.
//!
//! For a program that leaves out an event or a barrier, or a driver that misses one. Each command
//! gets the one before it in its wait list; the queue keeps its properties.
//!
//! A command that waits for an unset user event holds up only those later commands that name the
//! same events. Others overtake it, since the program may wait for them before it sets the event.
//! Commands in different queues stay unordered: `finish-after-enqueue` orders those.

use std::sync::{Arc, Mutex};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Role};
use rustc_hash::FxHashMap;

use super::support::{self, Held, cannot_apply, event_is_gated, lock, waits};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "in-order-queues";
/// More commands than this, each behind a user event of its own, are not all remembered.
const MAX_TAILS: usize = 64;

/// A pending command that no later one is sure to follow.
#[derive(Clone)]
struct Tail {
    event: Arc<Held>,
    /// The events in its wait list that waited for a user event then.
    gates: Arc<[u64]>,
}

pub struct InOrderQueues;

static TAILS: Mutex<FxHashMap<u64, Vec<Tail>>> =
    Mutex::new(FxHashMap::with_hasher(rustc_hash::FxBuildHasher));

/// Whether each of `gates` that is still closed is among `others`.
fn are_among(gates: &[u64], others: &[u64]) -> bool {
    gates.iter().all(|gate| others.contains(gate) || !event_is_gated(*gate))
}

fn forget(queue: u64, is_gone: impl Fn(&Tail) -> bool) {
    let mut all = lock(&TAILS);
    let tails = all.entry(queue).or_default();
    let _gone: Vec<_> = tails.extract_if(.., |tail| is_gone(tail)).collect();
    if tails.is_empty() {
        all.remove(&queue);
    }
    drop(all);
}

impl Hook for InOrderQueues {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.wait_list.is_some() && function.event.is_some()
    }

    fn around(&self, call: &mut Call<'_>) {
        let queue = support::queue_of(call);
        let Some(asked) = support::valid_wait_list(call) else { return call.forward() };
        // With no wait list, these wait for everything already.
        let is_ordered =
            asked.is_empty() && matches!(call.function.role, Role::Marker | Role::Barrier);
        // SAFETY: the program vouches for its queue.
        let is_out_of_order = || queue != 0 && waits::is_out_of_order(unsafe { Alive::new(queue) });
        if is_ordered || !is_out_of_order() {
            return call.forward();
        }
        let mut tails = lock(&TAILS).get(&queue).cloned().unwrap_or_default();
        // To wait for a failed command would fail this one too.
        tails.retain(|tail| tail.event.status() > CL_COMPLETE);
        let (followed, overtaken): (Vec<_>, Vec<_>) = tails.into_iter().partition(|tail| {
            asked.contains(&tail.event.handle()) || are_among(&tail.gates, &asked)
        });
        if !overtaken.is_empty() {
            cannot_apply(
                call,
                NAME,
                "an earlier command waits for a user event that is not set yet",
            );
        }
        let gates: Arc<[u64]> =
            asked.iter().copied().filter(|&event| event_is_gated(event)).collect();
        let added = followed.iter().map(|tail| tail.event.handle()).filter(|e| !asked.contains(e));
        let list: Vec<_> = asked.iter().copied().chain(added).map(|event| event as usize).collect();
        let forward = if list.len() > asked.len() {
            call.set("num_events_in_wait_list", list.len() as u64);
            call.set("event_wait_list", list.as_ptr() as u64);
            Call::forward_shown
        } else {
            Call::forward
        };
        let Some(event) = support::forward_for_event(call, forward).map(Arc::new) else { return };
        // The signal may come from a later command of this queue.
        if call.function.role != Role::WaitSemaphores {
            let covered = followed.iter().filter(|tail| are_among(&gates, &tail.gates));
            let covered: Vec<_> = covered.map(|tail| tail.event.handle()).collect();
            forget(queue, |tail| covered.contains(&tail.event.handle()));
            let mut all = lock(&TAILS);
            let tails = all.entry(queue).or_default();
            tails.push(Tail { event: event.clone(), gates });
            let _oldest = (tails.len() > MAX_TAILS).then(|| tails.remove(0));
            drop(all);
        }
        let handle = event.handle();
        support::after_end(queue, event, move |_| {
            forget(queue, |tail| tail.event.handle() == handle)
        });
    }
}
