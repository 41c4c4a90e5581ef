//! Keeps the event of each queue's newest download, to tell when `clFinish` has returned before the
//! data is there, even to a program that asks for no event.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cltap_api::{Function, Role, Use};
use cltap_trace::Note;

use crate::fixes::support::{Held, after_end, forward_for_event, host_region, lock, queue_of};
use crate::hook::{Call, Hook, Watch};
use crate::observe::profile::note_if_outlasting;
use crate::observe::transfers::new_ticket;

/// By queue: the ticket and the event of a download that is not known to have ended.
static NEWEST: Mutex<BTreeMap<u64, (u64, Arc<Held>)>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// This thread's `clFinish` covers the tickets below this one. Others may enqueue while it waits.
    static COVERS_BELOW: Cell<u64> = const { Cell::new(0) };
}

pub struct Downloads;

impl Hook for Downloads {
    fn wants(&self, function: &Function) -> bool {
        let brings_data =
            function.role == Role::Map || host_region(function, Use::Writes).is_some();
        function.enqueues && brings_data
    }

    fn around(&self, call: &mut Call<'_>) {
        // The program's own events are followed at every depth.
        if call.blocks() || call.asked_for_event {
            return call.forward();
        }
        let Some(event) = forward_for_event(call, Call::forward).map(Arc::new) else { return };
        let (queue, ticket) = (queue_of(call), new_ticket());
        call.note(&Note::EventKept { ticket });
        let _older = lock(&NEWEST).insert(queue, (ticket, event.clone()));
        after_end(queue, event, move |_| forget(queue, ticket));
    }
}

/// `after_end` still holds the event, so this releases nothing under the lock.
fn forget(queue: u64, ticket: u64) {
    let mut newest = lock(&NEWEST);
    if newest.get(&queue).is_some_and(|(newest, _)| *newest == ticket) {
        newest.remove(&queue);
    }
}

pub struct Finishes;

impl Watch for Finishes {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Finish
    }

    fn before(&self, _: &mut Call<'_>) {
        COVERS_BELOW.set(new_ticket());
    }

    fn after(&self, call: &mut Call<'_>) {
        let covers_below = COVERS_BELOW.take();
        let newest = lock(&NEWEST).get(&call.args[0]).cloned();
        if let Some((ticket, event)) = newest
            && ticket < covers_below
            && call.succeeded()
        {
            note_if_outlasting(call, ticket, event.object());
        }
    }
}
