//! Which commands of [`When::BeforeKnown`] are over because a later one is.
//!
//! A command's own status may lag: rusticl can report a later command of an in-order queue as
//! complete first. The program may reuse a read's memory from that moment on. And in a callback no
//! status can be asked for, since the driver may hold its locks.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use cltap_api::cl::{CL_COMPLETE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
use cltap_api::{Function, Kind, Role, arg};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::collect::{called_back_with, end, first_from, position_in};
use super::{Command, TRACKER, When, count, now};
use crate::call::{Call, Hook, Object, PerProcess, lock};
use crate::state::{Learned, queue_of};

/// Where a command stands in its queue.
#[derive(Clone, Copy)]
pub struct Place {
    in_order: bool,
    /// For one of the program's: [`now`] from right before its enqueue. The memory of the library's
    /// own commands is freed when they end, so for those only a status will do.
    began: Option<u64>,
    /// The memory object that it reads or maps, and that one's parent; or 0.
    mems: [u64; 2],
    /// Set if a command with a higher number was enqueued at the same time, and so may be ahead of
    /// this one in the queue. This later number then stands for it in what other ends imply.
    late_number: Option<u64>,
}

fn is_in_order(queue: Option<Object<'_>>) -> bool {
    queue.and_then(|queue| queue.queue_has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) == Some(false)
}

impl Command {
    /// For a command of the program's, which `call` has enqueued since `began`.
    pub fn enqueued_by(self, call: &Call<'_>, began: u64) -> Command {
        let mem = call.function().mem_regions().next().map_or(0, |region| call.at(region.base));
        let parent = crate::state::objects::get(mem).map_or(0, |known| known.parent);
        let in_order = is_in_order(queue_of(call));
        let place = Place { in_order, began: Some(began), mems: [mem, parent], late_number: None };
        Command { place: Some(Box::new(place)), ..self }
    }

    /// For a command of the library's.
    pub fn in_order(self, in_order: bool) -> Command {
        Command {
            place: Some(Box::new(Place { in_order, began: None, mems: [0; 2], late_number: None })),
            ..self
        }
    }
}

/// For a command that is about to join the list.
pub(super) fn mark_rivals(list: &mut VecDeque<Command>, new: &Command) {
    let Some(began) = new.place.as_ref().and_then(|place| place.began) else { return };
    let first_rival = position_in(list, began);
    for rival in list.range_mut(first_rival..).filter_map(|rival| rival.place.as_mut()) {
        rival.late_number = Some(TRACKER.numbers.fetch_add(1, Ordering::Relaxed) + 1);
    }
}

pub(super) fn is_implied(command: &Command) -> bool {
    let Some(place) = command.place.as_ref().filter(|place| place.in_order) else { return false };
    let number = place.late_number.unwrap_or(command.number);
    ORDER.over.get(&command.queue).is_some_and(|below| number < *below)
        || command.event.as_ref().ok().and_then(called_back_with) == Some(CL_COMPLETE)
}

pub(super) fn accepts_implied_end(command: &Command) -> bool {
    command.place.as_ref().is_some_and(|place| place.began.is_some())
}

/// Whether nothing but its own status can show that it has ended.
pub(super) fn needs_asking(command: &Command) -> bool {
    command.place.as_ref().is_some_and(|place| !place.in_order && place.began.is_some())
}

/// Whether the later commands of its list may be taken for pending while it is.
pub(super) fn holds_up_the_rest(command: &Command) -> bool {
    command.place.as_ref().is_none_or(|place| place.in_order && place.late_number.is_none())
}

pub(super) fn take_in(learned: &Learned) {
    let Learned::Events(events) = learned else { return };
    if count(When::BeforeKnown) != 0 {
        for event in events {
            ORDER.before_event.get(event).inspect(|marks| are_over(marks));
        }
    }
}

/// An object's destructor callback shows that its commands are over.
pub(super) fn end_users_of(mem: u64) {
    let lists = lock(&TRACKER.lists);
    let uses =
        |command: &&Command| command.place.as_ref().is_some_and(|place| place.mems.contains(&mem));
    let users: Vec<_> = lists.values().flatten().filter(uses).cloned().collect();
    drop(lists);
    for user in users {
        if user.place.as_ref().is_some_and(|place| place.in_order) {
            are_over(&[(user.queue, user.number + 1)]);
        }
        if !holds_up_the_rest(&user) {
            end(&user, None);
        }
    }
}

/// Pairs of a queue and a number. Each stands for that queue's commands with lower numbers.
type Marks = Vec<(u64, u64)>;

/// Beyond this many marks, those that cover no pending command are dropped.
const FEW_MARKS: usize = 8;

/// A number is never given out twice, so a mark that outlives its queue or event does no harm once
/// its commands are over. Until then, each new one replaces the marks of its handle.
#[derive(Default)]
struct Order {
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

static ORDER: PerProcess<Order> = PerProcess::new();

fn merge(marks: &mut Marks, more: &[(u64, u64)]) {
    for &(queue, number) in more {
        match marks.iter_mut().find(|mark| mark.0 == queue) {
            Some(mark) => mark.1 = mark.1.max(number),
            None => marks.push((queue, number)),
        }
    }
}

fn are_over(marks: &[(u64, u64)]) {
    for &(queue, number) in marks {
        let mut below = ORDER.over.entry(queue).or_default();
        *below = number.max(*below);
    }
}

fn prune(marks: &mut Marks) {
    if marks.len() > FEW_MARKS {
        let lists = lock(&TRACKER.lists);
        let oldest = |queue| Some(lists.get(&(When::BeforeKnown, queue))?.front()?.number);
        marks.retain(|&(queue, number)| oldest(queue).is_some_and(|oldest| oldest < number));
    }
}

pub struct OrderKeeper;

impl Hook for OrderKeeper {
    /// [`now`] from before the call.
    type Kept = u64;

    fn wants(&self, function: &Function) -> bool {
        function.enqueues
            || function.role == Role::Finish
            || function.makes(Kind::Event)
            || function.makes(Kind::Queue)
    }

    fn before(&self, _: &mut Call<'_>) -> u64 {
        now()
    }

    fn after(&self, call: &mut Call<'_>, began: u64) {
        if !call.succeeded() || count(When::BeforeKnown) == 0 {
            return;
        }
        if let Some(made) = call.made() {
            ORDER.before_queue.remove(&made.handle());
            ORDER.awaited_on.remove(&made.handle());
            ORDER.before_event.remove(&made.handle());
            return;
        }
        let event = call.event().map(Object::handle);
        let waits: Vec<_> = call.awaited_events().map(Object::handle).collect();
        let has_callback = call.get(arg::pfn_free_func) != 0;
        let tells_something = event.is_some() || has_callback || call.blocks();
        if !tells_something && waits.is_empty() && call.role() != Role::Barrier {
            return;
        }
        let queue = crate::state::queue_handle(call);
        let mut marks = marks_before(call, queue, &waits);
        let own_number = event.and_then(|event| number_of(queue, began, event));
        merge(&mut marks, &[(queue, own_number.map_or(began, |own| own + 1))]);
        if call.blocks() {
            are_over(&marks);
        }
        let first_freed = call.items(arg::svm_pointers).next().filter(|_| has_callback);
        for handle in event.into_iter().chain(first_freed) {
            ORDER.before_event.insert(handle, marks.clone());
        }
    }
}

/// The number of the command with this event, which is `first` or a later one.
fn number_of(queue: u64, first: u64, event: u64) -> Option<u64> {
    let next = |from| first_from(When::BeforeKnown, queue, from);
    let mut commands = std::iter::successors(next(first), |command| next(command.number + 1));
    let has_event =
        |command: &Command| command.event.as_ref().is_ok_and(|one| one.handle() == event);
    commands.find(has_event).map(|command| command.number)
}

/// What the call's command comes after through wait lists, its own and earlier ones.
fn marks_before(call: &Call<'_>, queue: u64, waits: &[u64]) -> Marks {
    let Order { before_event, before_queue, awaited_on, .. } = &*ORDER;
    let mut marks = Marks::new();
    before_queue.get(&queue).inspect(|more| merge(&mut marks, more));
    for awaited in waits {
        before_event.get(awaited).inspect(|more| merge(&mut marks, more));
    }
    if waits.is_empty() && matches!(call.role(), Role::Marker | Role::Barrier | Role::Finish) {
        awaited_on.get(&queue).inspect(|more| merge(&mut marks, more));
    }
    prune(&mut marks);
    if call.role() == Role::Barrier || (!waits.is_empty() && is_in_order(queue_of(call))) {
        before_queue.insert(queue, marks.clone());
    } else if !waits.is_empty() {
        let mut all = awaited_on.entry(queue).or_default();
        merge(&mut all, &marks);
        prune(&mut all);
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::commands::{Listener, run_once};

    #[test]
    fn the_end_of_one_of_two_racing_commands_implies_nothing_of_the_other() {
        const QUEUE: u64 = 1;
        let follow = |began| {
            let place =
                Place { in_order: true, began: Some(began), mems: [0; 2], late_number: None };
            let command = Command {
                queue: QUEUE,
                when: When::BeforeKnown,
                event: Err(CL_COMPLETE),
                listener: Listener::Follower(std::sync::Arc::new(run_once(|_| {}))),
                ahead: crate::state::commands::Ahead::Unknown,
                place: Some(Box::new(place)),
                number: 0,
            };
            let number = now();
            command.follow();
            number
        };
        let is_over = |number| is_implied(&first_from(When::BeforeKnown, QUEUE, number).unwrap());
        let earlier = follow(now());
        let both_began_at = now();
        let (one, other) = (follow(both_began_at), follow(both_began_at));
        let later = follow(now());

        are_over(&[(QUEUE, other + 1)]);
        assert_eq!([earlier, one, other, later].map(is_over), [true, false, true, false]);
        are_over(&[(QUEUE, later + 1)]);
        assert!(is_over(one));
    }
}
