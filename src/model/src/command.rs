//! Commands that are not known to have finished.

use std::ops::Range;

use cltap_api::{Function, Role};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::order::Order;
use crate::{Access, CallRef, ObjectId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CommandId {
    /// The call that made it.
    pub seq: u64,
    slot: u32,
}

/// An enqueued command, or a user event that has not been set.
#[derive(Clone, Debug)]
pub struct Command {
    pub id: CommandId,
    pub call: CallRef,
    /// Nanoseconds into the trace.
    pub enqueued_at: u64,
    /// `None` for a user event.
    pub queue: Option<ObjectId>,
    pub event: Option<ObjectId>,
    pub kernel: Option<ObjectId>,
    /// The last status seen, and the call during which it was (0 outside any).
    pub status: Option<(i32, u64)>,
    /// What it waits for is over, by the marker ahead of an interop command or by a free's callback.
    pub unblocked: bool,
    /// The wait that has vouched for it. If it is pending all the same, its status said otherwise.
    pub waited_by: Option<CallRef>,
    /// The commands in its wait list that were pending.
    pub waits: SmallVec<[CommandId; 2]>,
    pub accesses: Vec<Access>,
    /// For a map or an unmap that has returned: the addresses that the host sees, if the trace tells.
    pub mapped: Option<Range<u64>>,
    /// The objects that it keeps alive: all that its call and its kernel's arguments name.
    pub held: Vec<ObjectId>,
    /// The previous command of an in-order queue, or the last barrier of another.
    pub(crate) after: Option<CommandId>,
    /// It follows everything enqueued before it on its queue.
    pub(crate) follows_all: bool,
    /// The latest call that had been entered when its own returned.
    pub(crate) returned_by: u64,
    pub(crate) order: Order,
    pub(crate) ticket: Option<u64>,
    pub(crate) finishing: bool,
}

impl Command {
    #[inline]
    pub fn is_user_event(&self) -> bool {
        self.queue.is_none()
    }

    #[inline]
    pub fn role(&self) -> Role {
        self.call.function.role
    }
}

#[derive(Clone, Default)]
pub struct Commands {
    /// A free slot keeps its last command, whose `seq` is zeroed, for the sake of its buffers.
    slots: Vec<Command>,
    free_slots: Vec<u32>,
    pub(crate) tickets: FxHashMap<u64, CommandId>,
}

impl Commands {
    /// `None` once the command has finished.
    #[inline]
    pub fn get(&self, id: CommandId) -> Option<&Command> {
        self.slots.get(id.slot as usize).filter(|command| command.id.seq == id.seq)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: CommandId) -> Option<&mut Command> {
        self.slots.get_mut(id.slot as usize).filter(|command| command.id.seq == id.seq)
    }

    /// In no particular order.
    pub fn pending(&self) -> impl Iterator<Item = &Command> {
        self.slots.iter().filter(|command| command.id.seq != 0)
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.slots.len() - self.free_slots.len()
    }

    /// The most that have been pending at once, which is what [`Commands::pending`] goes through.
    pub fn most_pending(&self) -> usize {
        self.slots.len()
    }

    pub(crate) fn footprint(&self) -> usize {
        let lists = |c: &Command| size_of_val(&c.accesses[..]) + size_of_val(&c.held[..]);
        size_of_val(&self.slots[..]) + self.slots.iter().map(lists).sum::<usize>()
    }

    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        call: CallRef,
        enqueued_at: u64,
        queue: Option<ObjectId>,
    ) -> &mut Command {
        let slot = self.free_slots.pop().unwrap_or_else(|| self.grow(call.function));
        // Filled in where it lies: a command is too large to build and then move.
        let command = &mut self.slots[slot as usize];
        command.id = CommandId { seq: call.seq, slot };
        command.call = call;
        command.enqueued_at = enqueued_at;
        command.queue = queue;
        command.event = None;
        command.kernel = None;
        command.status = None;
        command.waited_by = None;
        command.after = None;
        command.ticket = None;
        command.unblocked = false;
        command.follows_all = false;
        command.finishing = false;
        command.mapped = None;
        command.returned_by = u64::MAX;
        command.order = Order::alone(call.seq);
        command
    }

    /// Adds a slot, whose command is yet to be filled in.
    #[cold]
    fn grow(&mut self, function: &'static Function) -> u32 {
        let slot = self.slots.len() as u32;
        self.slots.push(Command {
            id: CommandId { seq: 0, slot },
            call: CallRef { seq: 0, thread: 0, function, caller: 0, stack: 0 },
            enqueued_at: 0,
            queue: None,
            event: None,
            kernel: None,
            status: None,
            unblocked: false,
            waited_by: None,
            waits: SmallVec::new(),
            accesses: Vec::new(),
            mapped: None,
            held: Vec::new(),
            after: None,
            follows_all: false,
            returned_by: 0,
            order: Order::alone(0),
            ticket: None,
            finishing: false,
        });
        slot
    }

    #[inline]
    pub(crate) fn remove(&mut self, id: CommandId) {
        let Some(command) = self.get_mut(id) else { return };
        command.id.seq = 0;
        command.waits.clear();
        command.accesses.clear();
        command.held.clear();
        command.order = Order::alone(0);
        if let Some(ticket) = command.ticket {
            self.tickets.remove(&ticket);
        }
        self.free_slots.push(id.slot);
    }
}
