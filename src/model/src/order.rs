//! Happens-before between pending commands.
//!
//! A command that the host knows to be over precedes all that is enqueued later, and leaves the
//! model. Among the rest, commands form chains: an in-order queue is one, and a command of an
//! out-of-order queue extends the chain of one on the same queue that it waits for. Each command has
//! a vector clock with the last command of each other chain that precedes it. Commands share clocks
//! until a wait list adds something, so the common enqueue costs nothing.

use std::sync::Arc;

use crate::{Command, CommandId, Commands, Model, ObjectId};

/// A command after more pending chains than this counts as after everything.
const MAX_CHAINS: usize = 256;

/// A queue's chain is even. An entry for an out-of-order queue's covers all its commands so far.
type Chain = u64;

fn chain_of_queue(queue: ObjectId) -> Chain {
    queue.number() << 1
}

#[derive(Clone, Debug)]
pub(crate) struct Order {
    chain: Chain,
    /// Another command continues the chain.
    extended: bool,
    /// Sorted by chain.
    clock: Option<Arc<[(Chain, CommandId)]>>,
    /// The trace cannot tell all that it follows.
    unknown: bool,
}

impl Order {
    #[inline]
    pub fn alone(seq: u64) -> Order {
        Order { chain: seq << 1 | 1, extended: false, clock: None, unknown: false }
    }

    pub fn follow_the_unknown(&mut self) {
        self.unknown = true;
    }

    fn entries(&self) -> &[(Chain, CommandId)] {
        self.clock.as_deref().unwrap_or_default()
    }

    fn covers(&self, chain: Chain, seq: u64) -> bool {
        let entries = self.entries();
        entries
            .binary_search_by_key(&chain, |entry| entry.0)
            .is_ok_and(|index| entries[index].1.seq >= seq)
    }
}

impl Command {
    /// Whether OpenCL guarantees that this command ends before `later` starts, or the trace cannot
    /// rule that out. Ordering by way of a user event that is still unset is not known yet: see
    /// [`Commands::gate`].
    #[inline]
    pub fn precedes(&self, later: &Command) -> bool {
        let on_chain = |chain| later.order.chain == chain || later.order.covers(chain, self.id.seq);
        self.id.seq < later.id.seq
            && (later.order.unknown
                || on_chain(self.order.chain)
                || self.queue.map(chain_of_queue).is_some_and(on_chain))
    }

    /// Whether the trace shows all that it follows, its gates included.
    #[inline]
    pub fn order_is_known(&self) -> bool {
        !self.order.unknown
    }
}

impl Commands {
    /// The unset user events that the command is behind, directly or not.
    pub fn gates<'a>(&'a self, command: &'a Command) -> impl Iterator<Item = &'a Command> {
        let before = command.order.entries().iter().filter_map(|entry| self.get(entry.1));
        before.filter(|before| before.is_user_event())
    }

    /// One of [`Commands::gates`].
    pub fn gate<'a>(&'a self, command: &'a Command) -> Option<&'a Command> {
        self.gates(command).next()
    }

    /// Works out a new command's order from its `waits`, `after` and `follows_all`.
    #[inline]
    pub(crate) fn place(&mut self, id: CommandId, earlier_on_queue: &[CommandId]) {
        if !earlier_on_queue.is_empty() || self.continue_queue(id).is_none() {
            self.merge_orders(id, earlier_on_queue);
        }
    }

    /// The common case: the command waits only for the one before it on its queue's chain.
    #[inline(always)]
    fn continue_queue(&mut self, id: CommandId) -> Option<()> {
        let command =
            self.get(id).filter(|command| command.follows_all && command.waits.is_empty())?;
        let chain = chain_of_queue(command.queue?);
        let (clock, unknown) = match command.after.and_then(|id| self.get(id)) {
            Some(after) if after.order.chain != chain => return None,
            Some(after) => (after.order.clock.clone(), after.order.unknown),
            None => (None, false),
        };
        let order = &mut self.get_mut(id)?.order;
        order.chain = chain;
        order.clock = clock;
        order.unknown = order.unknown || unknown;
        Some(())
    }

    fn merge_orders(&mut self, id: CommandId, earlier_on_queue: &[CommandId]) {
        let Some(command) = self.get(id) else { return };
        let after = command.after.and_then(|id| self.get(id));
        let waits = || command.waits.iter().chain(earlier_on_queue).filter_map(|&id| self.get(id));
        // Following all of a queue is the same as being on that queue's chain.
        let queue_chain = command.queue.filter(|_| command.follows_all).map(chain_of_queue);
        let extendable = |other: &&Command| {
            other.order.chain & 1 == 1 && !other.order.extended && other.queue == command.queue
        };
        let extends = waits().find(extendable).filter(|_| queue_chain.is_none());
        let chain =
            queue_chain.or(extends.map(|other| other.order.chain)).unwrap_or(command.order.chain);
        let mut order = Order { chain, ..command.order.clone() };
        order.unknown |= waits().chain(after).any(|before| before.order.unknown);

        if waits()
            .all(|wait| wait.order.chain == chain && after.is_some_and(|after| wait.id <= after.id))
            && after.is_none_or(|after| after.order.chain == chain)
        {
            order.clock = after.and_then(|after| after.order.clock.clone());
        } else if !order.unknown {
            let mut entries = Vec::new();
            for before in waits().chain(after) {
                entries.extend_from_slice(before.order.entries());
                if queue_chain.is_none() || before.queue != command.queue {
                    entries.push((before.order.chain, before.id));
                }
            }
            // Stable sorts merge runs that are sorted already.
            entries.sort_by_key(|&(chain, id)| (chain, std::cmp::Reverse(id)));
            entries.dedup_by_key(|entry| entry.0);
            entries.retain(|entry| entry.0 != chain && self.get(entry.1).is_some());
            order.unknown = entries.len() > MAX_CHAINS;
            order.clock = (!order.unknown && !entries.is_empty()).then(|| entries.into());
        }
        if let Some(extended) = extends.map(|other| other.id).and_then(|id| self.get_mut(id)) {
            extended.order.extended = true;
        }
        if let Some(command) = self.get_mut(id) {
            command.order = order;
        }
    }
}

impl Model {
    /// A queue's pending commands, oldest first.
    pub fn pending_on(&self, queue: ObjectId) -> impl DoubleEndedIterator<Item = &Command> {
        let listed =
            self.objects.get(queue).and_then(|object| object.queue()).map(|queue| &queue.listed);
        listed.into_iter().flatten().filter_map(|&id| self.commands.get(id))
    }

    /// The pending commands that this one directly waits for.
    pub fn predecessors<'a>(&'a self, command: &'a Command) -> impl Iterator<Item = &'a Command> {
        let after = command.after.and_then(|id| self.commands.get(id));
        let in_order = |queue| {
            self.objects.get(queue).and_then(|o| o.queue()).is_some_and(|q| !q.out_of_order)
        };
        let whole_queue = command
            .queue
            .filter(|&queue| command.follows_all && !(after.is_some() && in_order(queue)));
        (command.waits.iter().filter_map(|&id| self.commands.get(id))).chain(after).chain(
            whole_queue
                .into_iter()
                .flat_map(|queue| self.pending_on(queue))
                .take_while(|c| c.id < command.id),
        )
    }
}
