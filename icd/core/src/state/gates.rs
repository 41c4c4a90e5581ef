//! Knows which commands wait for a user event that is not set yet. A workaround that waited for
//! one of those could keep the program from ever setting it.
//!
//! The answers err towards "gated": every queue counts as in-order. A workaround's own user events
//! count if it makes and sets them through [`Call::route`].

use std::collections::BTreeSet;
use std::sync::Mutex;

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Function, Role, arg, id};
use rustc_hash::FxHashMap;

use super::queue_handle;
use crate::call::{Alarm, Call, Hook, Object, PerProcess, lock};

/// The first and last serial of the user events that something waits for. It may count some in
/// between that it does not wait for, and so stays this small.
type Span = (u64, u64);

#[derive(Default)]
struct State {
    /// The unset user events, with a serial from when a command first waits for one.
    unset: FxHashMap<u64, Option<u64>>,
    /// The serials of those.
    closed: BTreeSet<u64>,
    serials: u64,
    /// No reference is held: an entry goes when another event gets its address.
    events: FxHashMap<u64, Span>,
    queues: FxHashMap<u64, Span>,
}

static STATE: PerProcess<Mutex<State>> = PerProcess::new();
static UNSET_USER_EVENT: Alarm = Alarm::new();

impl State {
    /// Narrowed to the user events that are still unset.
    fn still(&self, span: Option<&Span>) -> Option<Span> {
        let mut closed = self.closed.range(span?.0..=span?.1);
        let first = *closed.next()?;
        Some((first, closed.next_back().map_or(first, |&last| last)))
    }

    fn holds_up(&self, event: u64) -> bool {
        self.unset.contains_key(&event) || self.still(self.events.get(&event)).is_some()
    }

    /// Takes in a command; gives what it waits for.
    fn enqueue(&mut self, queue: u64, wait_list: impl Iterator<Item = u64>) -> Option<Span> {
        let mut all = self.still(self.queues.get(&queue));
        for event in wait_list {
            let span = match self.unset.get_mut(&event) {
                Some(serial) => {
                    self.serials += 1;
                    let serial = *serial.get_or_insert(self.serials);
                    self.closed.insert(serial);
                    Some((serial, serial))
                }
                None => self.still(self.events.get(&event)),
            };
            all = all.into_iter().chain(span).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        }
        self.queues.extend(all.map(|span| (queue, span)));
        all
    }

    fn open(&mut self, event: u64) {
        if let Some(Some(serial)) = self.unset.remove(&event) {
            self.closed.remove(&serial);
        }
        if self.closed.is_empty() && !self.queues.is_empty() {
            (self.events, self.queues) = Default::default();
        }
        UNSET_USER_EVENT.set(!self.unset.is_empty());
    }
}

fn ask(question: impl FnOnce(&State) -> bool) -> bool {
    UNSET_USER_EVENT.is_raised() && question(&lock(&STATE))
}

/// Whether the event is an unset user event, or its command waits for one.
pub fn event_is_gated(event: u64) -> bool {
    ask(|state| state.holds_up(event))
}

/// Whether a command in the queue waits for an unset user event.
pub fn queue_is_gated(queue: u64) -> bool {
    ask(|state| state.still(state.queues.get(&queue)).is_some())
}

/// Whether the command of this call, through its queue or its wait list, waits for an unset user
/// event. Another thread may gate the queue at any time, so the answer is sure only once the call
/// has been forwarded.
pub fn is_gated(call: &Call<'_>) -> bool {
    queue_is_gated(queue_handle(call))
        || ask(|state| call.awaited_events().any(|event| state.holds_up(event.handle())))
}

pub(super) struct Gates;

impl Hook for Gates {
    /// What the call's command waits for, if any user event was unset when it began.
    type Kept = Option<Enqueued>;

    fn wants(&self, function: &Function) -> bool {
        function.enqueues
            || function.role == Role::SetStatus
            || function.id == id::clCreateUserEvent
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        (function.id != id::clCreateUserEvent).then_some(&UNSET_USER_EVENT)
    }

    /// An event may be gone by the time that setting it returns, and no thread must find a queue
    /// free once the command is in it.
    fn before(&self, call: &mut Call<'_>) -> Option<Enqueued> {
        if !UNSET_USER_EVENT.is_raised() {
            return None;
        }
        if call.role() == Role::SetStatus && call.get(arg::execution_status) <= CL_COMPLETE {
            lock(&STATE).open(call.get(arg::event));
        }
        if !call.function().enqueues {
            return None;
        }
        let queue = queue_handle(call);
        Some(Enqueued(lock(&STATE).enqueue(queue, call.awaited_events().map(Object::handle))))
    }

    fn after(&self, call: &mut Call<'_>, enqueued: Option<Enqueued>) {
        if let Some(user_event) = call.made() {
            let mut state = lock(&STATE);
            state.open(user_event.handle());
            state.unset.insert(user_event.handle(), None);
            UNSET_USER_EVENT.set(true);
        } else if let Some(Enqueued(span)) = enqueued
            && let Some(event) = call.event().map(Object::handle)
        {
            let mut state = lock(&STATE);
            state.open(event);
            match state.still(span.as_ref()) {
                Some(span) => state.events.insert(event, span),
                None => state.events.remove(&event),
            };
        }
    }
}

pub(super) struct Enqueued(Option<Span>);

#[cfg(test)]
mod tests {
    use super::*;

    /// Against sets of user events that are carried along exactly.
    #[test]
    fn misses_no_gate_and_forgets_each_that_opens() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut state =
                State { unset: (0..4).map(|e| (e, None)).collect(), ..State::default() };
            let mut events: Vec<u8> = (0..4).map(|gate| 1 << gate).collect();
            let (mut queues, mut unset) = ([0_u8; 3], 0b1111);
            for _ in 0..12 {
                let (queue, awaited) = (random.usize(..3), random.usize(..events.len()));
                let span = state.enqueue(queue as u64, [awaited as u64].into_iter());
                state.events.extend(span.map(|span| (events.len() as u64, span)));
                queues[queue] |= events[awaited];
                events.push(queues[queue]);
                if let gate @ 0..4 = random.u64(..10) {
                    state.open(gate);
                    unset &= !(1 << gate);
                }
                for (event, gates) in events.iter().enumerate() {
                    let said = state.holds_up(event as u64);
                    assert!(said || gates & unset == 0);
                    assert!(!said || unset != 0);
                }
            }
        }
    }
}
