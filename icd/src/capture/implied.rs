//! Which pending commands are over because a later one is.
//!
//! A command's own status may lag: rusticl can report a later command of an in-order queue as
//! complete first. The program may reuse a read's memory from that moment on.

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
/// its commands are over. Until then, each new event replaces the marks of its handle.
#[derive(Default)]
pub struct Implied {
    /// What each event's command comes after.
    before_event: DashMap<u64, Marks, FxBuildHasher>,
    /// What all later commands of each in-order queue come after, through wait lists.
    before_queue: DashMap<u64, Marks, FxBuildHasher>,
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

    fn are_over(&self, marks: &Marks) {
        for &(queue, ticket) in marks {
            let mut below = self.over.entry(queue).or_default();
            *below = ticket.max(*below);
        }
    }
}

pub struct Follower(pub &'static Capture);

impl Hook for Follower {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues || function.role == Role::Finish || makes(function, Kind::Event)
    }

    fn around(&self, call: &mut Call<'_>) {
        let Capture { implied, pending, .. } = self.0;
        let next_ticket = pending.next_ticket();
        call.forward();
        if !call.succeeded() || pending.is_empty() {
            return;
        } else if makes(call.function, Kind::Event) && !call.function.enqueues {
            implied.before_event.remove(&call.returned);
            return;
        }
        let event = call.function.event.and_then(|param| call.items(param).next());
        let waits: Vec<_> = wait_list(call).collect();
        if event.is_none() && waits.is_empty() && !call.blocks() {
            return;
        }
        let queue = queue_of(call);
        let mut marks = implied.before_queue.get(&queue).map_or_else(Marks::new, |all| all.clone());
        for awaited in &waits {
            implied.before_event.get(awaited).inspect(|more| merge(&mut marks, more));
        }
        if marks.len() > FEW_MARKS {
            marks.retain(|&(queue, ticket)| pending.has_before(queue, ticket));
        }
        if !waits.is_empty() && in_order(queue) {
            implied.before_queue.insert(queue, marks.clone());
        }
        merge(&mut marks, &[(queue, next_ticket)]);
        if call.blocks() {
            implied.are_over(&marks);
        }
        if let Some(event) = event {
            implied.before_event.insert(event, marks);
        }
    }
}
