//! New commands.

use cltap_api::{Kind, Role};
use cltap_trace::Call;

use super::Update;
use crate::{Access, Change, CommandId, Detail, Finish, Model, ObjectId, Observer};

/// A program that never waits would fill memory; past this, a queue's oldest command is forgotten.
const MAX_PENDING: usize = 200_000;

impl Model {
    /// The pending commands of the events in the current call's wait list.
    fn wait_list(&self, call: &Call) -> impl Iterator<Item = CommandId> {
        let events =
            call.function.wait_list.into_iter().flat_map(|param| self.frame().objects(param));
        events.filter_map(|event| self.command_of(event)).map(|command| command.id)
    }

    /// Adds what the current call's command would keep alive, and what it touches.
    fn collect_uses(&self, call: &Call, held: &mut Vec<ObjectId>, accesses: &mut Vec<Access>) {
        held.extend(self.frame().all.iter().filter_map(|handle| handle.object));
        let kernel = self.frame().first(Kind::Kernel).and_then(|id| self.objects.get(id)?.kernel());
        held.extend(
            kernel
                .iter()
                .flat_map(|kernel| &kernel.args)
                .filter_map(|argument| argument.as_ref()?.object),
        );
        self.collect_accesses(call, kernel, accesses);
    }

    /// Puts a new command at the end of its queue. Gives the commands there that it follows besides
    /// the one in `after`. In an out-of-order queue, only `joins` makes it follow them all.
    #[inline]
    pub(super) fn list_on_queue(&mut self, id: CommandId, joins: bool) -> Vec<CommandId> {
        let mut earlier = Vec::new();
        let Some(command) = self.commands.get_mut(id) else { return earlier };
        let Some(queue) = command.queue.and_then(|queue| self.objects.get_mut(queue)?.queue_mut())
        else {
            return earlier;
        };
        command.follows_all = joins || !queue.out_of_order;
        command.after =
            if queue.out_of_order { queue.barrier } else { queue.listed.back().copied() };
        if command.role() == Role::Barrier {
            queue.barrier = Some(id);
        }
        if queue.out_of_order && joins {
            // The last command that followed all the others stands for them.
            for &before in queue.listed.iter().rev() {
                earlier.push(before);
                if self.commands.get(before).is_some_and(|before| before.follows_all) {
                    break;
                }
            }
        }
        queue.listed.push_back(id);
        queue.pending += 1;
        earlier
    }

    fn queue_of(&self, call: &Call) -> Option<ObjectId> {
        let recorded_on =
            || match &self.objects.get(self.frame().first(Kind::CommandBuffer)?)?.detail {
                Detail::CommandBuffer { held, .. } => held.first().copied(),
                _ => None,
            };
        let queue = self
            .frame()
            .first(Kind::Queue)
            .or_else(|| call.function.queue.is_none().then(recorded_on)?);
        queue.filter(|&id| self.objects.get(id).is_some_and(|object| object.queue().is_some()))
    }
}

impl<O: Observer> Update<'_, O> {
    pub(super) fn enqueue(&mut self, call: &Call) {
        let Some(queue_id) = self.model.queue_of(call) else { return };
        if self.model.commands.count() >= MAX_PENDING {
            let oldest = self.model.pending_on(queue_id).next().map(|command| command.id);
            oldest.into_iter().for_each(|oldest| self.finish(oldest, Finish::Forgotten));
        }
        let (model, role) = (&mut *self.model, call.function.role);
        let command = model.commands.add(call.into(), call.start, Some(queue_id));
        let (id, mut held, mut accesses) =
            (command.id, std::mem::take(&mut command.held), std::mem::take(&mut command.accesses));
        model.collect_uses(call, &mut held, &mut accesses);
        if let Some(Detail::CommandBuffer { accesses: recorded, .. }) = model
            .frame()
            .first(Kind::CommandBuffer)
            .and_then(|id| model.objects.get(id))
            .map(|object| &object.detail)
        {
            accesses.extend_from_slice(recorded);
        }
        held.iter().for_each(|&object| model.objects.hold(object));
        let waits = model.wait_list(call).collect();
        let kernel = model.frame().first(Kind::Kernel);
        let waits_for_nothing =
            call.function.wait_list.is_none_or(|param| call.at(param).items().len() == 0);

        if let Some(command) = model.commands.get_mut(id) {
            (command.held, command.accesses, command.waits, command.kernel) =
                (held, accesses, waits, kernel);
        }
        let earlier = model
            .list_on_queue(id, waits_for_nothing && matches!(role, Role::Marker | Role::Barrier));
        model.frames.current_mut().command = Some(id);
        if matches!(role, Role::WaitSemaphores | Role::SignalSemaphores) {
            self.pair_semaphores(id, role);
        }
        self.model.commands.place(id, &earlier);
    }

    /// Makes each wait on a semaphore wait for its signal, whichever is enqueued first.
    fn pair_semaphores(&mut self, id: CommandId, role: Role) {
        let Model { objects, commands, frames, .. } = &mut *self.model;
        for semaphore in
            frames.current_mut().all.iter().filter(|handle| handle.kind == Kind::Semaphore)
        {
            let detail = semaphore
                .object
                .and_then(|id| objects.get_mut(id))
                .map(|object| &mut object.detail);
            let Some(Detail::Semaphore { signal, waiter }) = detail else { continue };
            *if role == Role::WaitSemaphores { &mut *waiter } else { &mut *signal } = Some(id);
            let Some(waiting) = waiter.and_then(|id| commands.get_mut(id)) else { continue };
            match signal.take() {
                Some(signal) => {
                    waiting.waits.push(signal);
                    *waiter = None;
                }
                // The signal may come later, or from another API.
                None => waiting.order.follow_the_unknown(),
            }
        }
    }

    pub(super) fn enqueued(&mut self, call: &Call) {
        let model = &mut *self.model;
        let event = call.function.event.and_then(|param| model.frame().object(param));
        let Some(command) = model.frame().command.and_then(|id| model.commands.get_mut(id)) else {
            return;
        };
        (command.event, command.returned_by) = (event, model.seq);
        command.held.extend(event);
        event.into_iter().for_each(|event| model.objects.hold(event));
        let id = command.id;
        if let Some(command) = model.commands.get(id) {
            self.observer.observe(model, Change::Enqueued { call, command });
        }
        if call.blocks() {
            self.wait = Some(call.into());
            self.complete(id, call.seq);
        }
    }

    pub(super) fn add_user_event(&mut self, call: &Call, event: ObjectId) {
        let command = self.model.commands.add(call.into(), call.start, None);
        command.event = Some(event);
        if let Some(detail) =
            self.model.objects.get_mut(event).and_then(|object| object.event_mut())
        {
            detail.command = Some(command.id);
        }
    }

    /// A call on a command buffer that is no enqueue.
    pub(super) fn record_in(&mut self, buffer: ObjectId, call: &Call) {
        let updates = call.function.name.starts_with("clUpdate");
        if !updates && call.function.param("sync_point").is_none() {
            return;
        }
        let (mut uses, mut touched) = (Vec::new(), Vec::new());
        self.model.collect_uses(call, &mut uses, &mut touched);
        let objects = &mut self.model.objects;
        let Some(Detail::CommandBuffer { held, accesses }) =
            objects.get_mut(buffer).map(|object| &mut object.detail)
        else {
            return;
        };
        // Updates repeat without end, and few objects with them.
        uses.retain(|used| *used != buffer && !held.iter().rev().take(64).any(|held| held == used));
        held.extend_from_slice(&uses);
        accesses.extend(touched);
        if updates {
            accesses.retain(|access| access.argument.is_none());
        }
        uses.into_iter().for_each(|used| objects.hold(used));
    }
}
