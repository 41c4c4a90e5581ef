//! New commands.

use cltap_api::{Kind, Role};
use cltap_trace::Call;

use super::Update;
use crate::{
    Access, Change, Command, CommandId, Detail, Finish, Frame, Model, ObjectId, Objects, Observer,
};

/// A program that never waits would fill memory; past this, a queue's oldest command is forgotten.
const MAX_PENDING: usize = 200_000;
/// A command that uses no more than this costs about what its record does.
const FEW_USES: usize = 8;

/// Adds what a call's command would keep alive, and what it touches. Gives its kernel.
#[inline(always)]
fn collect_uses(
    call: &Call,
    frame: &Frame,
    objects: &Objects,
    held: &mut Vec<ObjectId>,
    accesses: &mut Vec<Access>,
) -> Option<ObjectId> {
    for id in frame.all.iter().filter_map(|handle| handle.object) {
        held.push(id);
    }
    let kernel = frame.first(Kind::Kernel);
    // An access is large, and a list's usual first room is for four.
    if accesses.capacity() == 0 {
        let arguments = kernel.map_or(&[][..], |kernel| objects.arguments(kernel));
        let named = arguments.iter().flatten().filter(|argument| argument.object.is_some());
        accesses.reserve_exact(call.function.regions.len() + named.count());
    }
    if !call.function.regions.is_empty() {
        objects.collect_regions(call, frame, accesses);
    }
    let kernel = kernel?;
    // A launch of no work-items touches nothing. One in a command buffer may yet be given some.
    let size = call.function.global_size.filter(|_| call.function.enqueues).map(|at| call.at(at));
    let is_empty =
        size.is_some_and(|size| size.is_null() || size.items().any(|n| n.number() == Some(0)));
    for (index, argument) in objects.arguments(kernel).iter().enumerate() {
        if let Some(id) = argument.as_ref().and_then(|argument| argument.object) {
            held.push(id);
            if !is_empty {
                objects.collect_argument(index, id, accesses);
            }
        }
    }
    Some(kernel)
}

impl Model {
    /// Puts a new command at the end of its queue. Gives the commands there that it follows besides
    /// the one in `after`. In an out-of-order queue, only `joins` makes it follow them all.
    #[inline(always)]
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

    /// Makes a new command wait for the pending commands of the events in a parameter.
    fn take_wait_list(&mut self, id: CommandId, param: usize) {
        for event in self.frames.current.objects(param) {
            if let Some(before) = self.command_of(event).map(|before| before.id)
                && let Some(command) = self.commands.get_mut(id)
            {
                command.waits.push(before);
            }
        }
    }

    #[inline(always)]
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
            if let Some(oldest) = oldest {
                self.finish(oldest, Finish::Forgotten);
            }
        }
        let model = &mut *self.model;
        let role = call.function.role;
        let Model { objects, commands, frames, .. } = model;
        let command = commands.add(call.into(), call.start, Some(queue_id));
        let frame = &frames.current;
        let room = |command: &Command| {
            command.accesses.capacity() * size_of::<Access>()
                + command.held.capacity() * size_of::<ObjectId>()
        };
        let room_before = room(command);
        command.kernel =
            collect_uses(call, frame, objects, &mut command.held, &mut command.accesses);
        let buffer = frame.first(Kind::CommandBuffer).and_then(|id| objects.get(id));
        if let Some(Detail::CommandBuffer { held, accesses }) = buffer.map(|object| &object.detail)
        {
            command.accesses.extend_from_slice(accesses);
            // It is ordered with the commands of each of its queues, and is listed on only one.
            if held.get(1).is_some_and(|second| second.kind == Kind::Queue) {
                command.order.follow_the_unknown();
            }
        }
        if command.held.len().max(command.accesses.len()) > FEW_USES {
            let looked_at = 16 * command.held.len() + command.accesses.len();
            self.reader.spend(room(command) - room_before + looked_at);
        }
        for &object in &command.held {
            objects.hold(object);
        }
        let id = command.id;
        let wait_list = call.function.wait_list.filter(|&param| call.at(param).items().len() != 0);
        if let Some(param) = wait_list {
            model.take_wait_list(id, param);
        }
        let earlier = model
            .list_on_queue(id, wait_list.is_none() && matches!(role, Role::Marker | Role::Barrier));
        model.frames.current.command = Some(id);
        if matches!(role, Role::WaitSemaphores | Role::SignalSemaphores) {
            self.pair_semaphores(id, role);
        }
        self.model.commands.place(id, &earlier);
    }

    /// Makes each wait on a semaphore wait for its signal, whichever is enqueued first.
    fn pair_semaphores(&mut self, id: CommandId, role: Role) {
        let Model { objects, commands, frames, .. } = &mut *self.model;
        // AMD's signals are in memory, where another device may set them.
        if role == Role::WaitSemaphores
            && frames.current.first(Kind::Mem).is_some()
            && let Some(waiting) = commands.get_mut(id)
        {
            waiting.order.follow_the_unknown();
        }
        for semaphore in frames.current.all.iter().filter(|handle| handle.kind == Kind::Semaphore) {
            let detail = semaphore
                .object
                .and_then(|id| objects.get_mut(id))
                .map(|object| &mut object.detail);
            let Some(Detail::Semaphore { signal, waiter }) = detail else { continue };
            if role == Role::WaitSemaphores {
                *waiter = Some(id);
            } else {
                *signal = Some(id);
            }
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
        match call.function.role {
            Role::Map => self.mapped(call),
            Role::Unmap => self.unmapped(call),
            Role::Acquire | Role::Unacquire => {
                let Model { sharing, frames, objects, .. } = &mut *self.model;
                sharing.handed_over(call, &frames.current, objects);
            }
            _ => {}
        }
        let model = &mut *self.model;
        let event = call.function.event.and_then(|param| model.frame().object(param));
        let Some(command) = model.frames.current.command.and_then(|id| model.commands.get_mut(id))
        else {
            return;
        };
        command.event = event;
        command.returned_by = model.seq;
        if let Some(event) = event {
            command.held.push(event);
            model.objects.hold(event);
        }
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
        let mut uses = Vec::new();
        let mut touched = Vec::new();
        collect_uses(call, self.model.frame(), &self.model.objects, &mut uses, &mut touched);
        // The buffer's lists double as they grow.
        self.reader.spend(2 * (size_of_val(&uses[..]) + size_of_val(&touched[..])));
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
            self.reader.spend(accesses.len());
            accesses.retain(|access| access.argument.is_none());
        }
        for used in uses {
            objects.hold(used);
        }
    }
}
