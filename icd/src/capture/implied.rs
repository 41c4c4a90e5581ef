//! Which pending commands are over because a later one is.
//!
//! A command's own status may lag: rusticl can report a later command of an in-order queue as
//! complete first. The program may reuse a read's memory from that moment on. And in a callback no
//! status can be asked for, since the driver may hold its locks.

use cltap_api::{Function, Kind, Role};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::Capture;
use super::transfers::in_order;
use crate::fixes::support::handles::makes;
use crate::fixes::support::{queue_of, wait_list};
use crate::hook::{Call, Hook};

/// Pairs of a queue and a ticket. Each stands for that queue's commands with lower tickets.
type Marks = Vec<(u64, u64)>;

/// Beyond this many marks, those that cover no pending command are dropped.
const FEW_MARKS: usize = 8;

/// A ticket is never given out twice, so a mark that outlives its queue or event does no harm once
/// its commands are over. Until then, each new one replaces the marks of its handle.
#[derive(Default)]
pub struct Implied {
    /// What is over when each event is complete. The first pointer of a `clEnqueueSVMFree` stands
    /// for its callback.
    before_event: DashMap<u64, Marks, FxBuildHasher>,
    /// What all later commands of each queue come after, through wait lists.
    before_queue: DashMap<u64, Marks, FxBuildHasher>,
    /// What any command of an out-of-order queue has waited for.
    awaited_on: DashMap<u64, Marks, FxBuildHasher>,
    /// By queue.
    over: DashMap<u64, u64, FxBuildHasher>,
}

fn merge(marks: &mut Marks, more: &[(u64, u64)]) {
    for &(queue, ticket) in more {
        match marks.iter_mut().find(|mark| mark.0 == queue) {
            Some(mark) => mark.1 = mark.1.max(ticket),
            None => marks.push((queue, ticket)),
        }
    }
}

impl Implied {
    /// For a command of an in-order queue.
    pub fn is_over(&self, queue: u64, ticket: u64) -> bool {
        self.over.get(&queue).is_some_and(|below| ticket < *below)
    }

    pub fn event_is_complete(&self, event: u64) {
        if let Some(marks) = self.before_event.get(&event) {
            self.are_over(&marks);
        }
    }

    /// With all before it on its in-order queue.
    pub fn command_is_over(&self, queue: u64, ticket: u64) {
        self.are_over(&[(queue, ticket + 1)]);
    }

    fn are_over(&self, marks: &[(u64, u64)]) {
        for &(queue, ticket) in marks {
            let mut below = self.over.entry(queue).or_default();
            *below = ticket.max(*below);
        }
    }
}

pub struct Follower(pub &'static Capture);

impl Hook for Follower {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues
            || function.role == Role::Finish
            || makes(function, Kind::Event)
            || makes(function, Kind::Queue)
    }

    fn around(&self, call: &mut Call<'_>) {
        let Capture { implied, pending, .. } = self.0;
        let next_ticket = pending.next_ticket();
        call.forward();
        if !call.succeeded() || pending.is_empty() {
            return;
        } else if makes(call.function, Kind::Queue) {
            implied.before_queue.remove(&call.returned);
            implied.awaited_on.remove(&call.returned);
            return;
        } else if makes(call.function, Kind::Event) && !call.function.enqueues {
            implied.before_event.remove(&call.returned);
            return;
        }
        let event = call.function.event.and_then(|param| call.items(param).next());
        let waits: Vec<_> = wait_list(call).collect();
        let has_callback = call.function.role == Role::Free && call.get("pfn_free_func") != 0;
        let is_barrier = call.function.role == Role::Barrier;
        if event.is_none() && waits.is_empty() && !(call.blocks() || has_callback || is_barrier) {
            return;
        }
        let queue = queue_of(call);
        let mut marks = self.0.marks_before(call, queue, &waits);
        let own_ticket = event.and_then(|event| pending.ticket_of(queue, next_ticket, event));
        merge(&mut marks, &[(queue, own_ticket.map_or(next_ticket, |own| own + 1))]);
        if call.blocks() {
            implied.are_over(&marks);
        }
        let first_freed = has_callback.then(|| call.items(2).next()).flatten();
        for handle in event.into_iter().chain(first_freed) {
            implied.before_event.insert(handle, marks.clone());
        }
    }
}

impl Capture {
    /// What the call's command comes after through wait lists, its own and earlier ones.
    fn marks_before(&self, call: &Call<'_>, queue: u64, waits: &[u64]) -> Marks {
        let Implied { before_event, before_queue, awaited_on, .. } = &self.implied;
        let mut marks = Marks::new();
        before_queue.get(&queue).inspect(|more| merge(&mut marks, more));
        for awaited in waits {
            before_event.get(awaited).inspect(|more| merge(&mut marks, more));
        }
        let role = call.function.role;
        if waits.is_empty() && matches!(role, Role::Marker | Role::Barrier | Role::Finish) {
            awaited_on.get(&queue).inspect(|more| merge(&mut marks, more));
        }
        self.prune(&mut marks);
        if role == Role::Barrier || (!waits.is_empty() && in_order(queue)) {
            before_queue.insert(queue, marks.clone());
        } else if !waits.is_empty() {
            let mut all = awaited_on.entry(queue).or_default();
            merge(&mut all, &marks);
            self.prune(&mut all);
        }
        marks
    }

    fn prune(&self, marks: &mut Marks) {
        if marks.len() > FEW_MARKS {
            marks.retain(|&(queue, ticket)| self.pending.has_before(queue, ticket));
        }
    }
}
