//! What the host learns of commands: flushes, statuses and completion.

use cltap_api::cl::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS};
use cltap_api::{Kind, Role};
use cltap_trace::Call;

use super::Update;
use crate::object::Swept;
use crate::{Change, Command, CommandId, Finish, Model, ObjectId, Observer};

impl Model {
    /// An event's command, while it is pending.
    #[inline]
    pub fn command_of(&self, event: ObjectId) -> Option<&Command> {
        self.commands.get(self.objects.get(event)?.event()?.command?)
    }

    /// Whether the command will never run, because an event that it waits for, directly or through
    /// other wait lists, has failed. Only its nearest predecessors are looked at.
    pub fn is_cancelled(&self, command: &Command) -> bool {
        const MAX_LOOKS: usize = 64;
        let status = |&held: &ObjectId| self.objects.get(held)?.event()?.status;
        let mut unvisited = vec![command];
        for _ in 0..MAX_LOOKS {
            let Some(command) = unvisited.pop() else { break };
            if command
                .held
                .iter()
                .take(MAX_LOOKS)
                .filter_map(status)
                .any(|status| status < CL_COMPLETE)
            {
                return true;
            }
            unvisited.extend(
                command.waits.iter().take(MAX_LOOKS).filter_map(|&id| self.commands.get(id)),
            );
        }
        false
    }

    /// The pending commands that an open call directly waits for.
    pub fn awaited_by(&self, call: &Call) -> Vec<&Command> {
        let Some(frame) = self.frame_of(call).filter(|_| call.blocks()) else { return Vec::new() };
        match (call.function.role, frame.first(Kind::Queue)) {
            (Role::Finish, Some(queue)) => {
                self.pending_on(queue).take_while(|c| c.id.seq < call.seq).collect()
            }
            (Role::Wait, _) => {
                frame.all.iter().filter_map(|handle| self.command_of(handle.object?)).collect()
            }
            _ => frame.command.and_then(|id| self.commands.get(id)).into_iter().collect(),
        }
    }

    /// The event and the status that the current call, a successful query, asked for and got.
    #[inline]
    pub fn polled_status(&self, call: &Call) -> Option<(ObjectId, i32)> {
        let asks = call.function.poll
            && call.at(1).number() == Some(CL_EVENT_COMMAND_EXECUTION_STATUS.into());
        if !asks {
            return None;
        }
        let event = self.frame().first(Kind::Event)?;
        Some((event, call.at(3).bytes_as_number()? as i32))
    }

    /// Adds to `unvisited` the commands of a queue whose calls had returned when the call `seq`
    /// was entered.
    #[inline]
    fn take_enqueued_before(&mut self, queue: ObjectId, seq: u64) {
        let Some(queue) = self.objects.get_mut(queue).and_then(|object| object.queue_mut()) else {
            return;
        };
        // Every command of an in-order queue asks, and the latest has left nothing for the others.
        let is_same_sweep = queue.swept.sweep == self.sweep;
        if is_same_sweep && queue.swept.before_call >= seq {
            return;
        }
        let done = if is_same_sweep { queue.swept.taken } else { 0 };
        let returned = |id: &&CommandId| {
            id.seq < seq && self.commands.get(**id).is_none_or(|c| c.returned_by < seq)
        };
        let before = self.unvisited.len();
        let batch = &mut self.unvisited;
        batch.extend(queue.listed.range(done..).take_while(returned).copied());
        queue.swept =
            Swept { sweep: self.sweep, before_call: seq, taken: done + batch.len() - before };
    }
}

impl<O: Observer> Update<'_, O> {
    /// Blocking calls, waits and releases of a queue flush too.
    #[inline]
    pub(super) fn flush(&mut self, call: &Call) {
        if !call.blocks() && !matches!(call.function.role, Role::Flush | Role::Release) {
            return;
        }
        let objects = &mut self.model.objects;
        for id in self.model.frames.current.all.iter().filter_map(|handle| handle.object) {
            let queue = if call.function.role == Role::Wait {
                objects.get(id).and_then(|event| event.parent)
            } else {
                Some(id)
            };
            if let Some(queue) = queue.and_then(|id| objects.get_mut(id)?.queue_mut()) {
                queue.flushed_through = call.seq;
            }
        }
    }

    pub(super) fn waited(&mut self, call: &Call) {
        self.wait = Some(call.into());
        match self.model.frame().first(Kind::Queue) {
            Some(queue) => self.model.take_enqueued_before(queue, call.seq),
            None => {
                let mut unvisited = std::mem::take(&mut self.model.unvisited);
                unvisited.extend(self.model.awaited_by(call).iter().map(|command| command.id));
                self.model.unvisited = unvisited;
            }
        }
        self.complete_unvisited(call.seq);
    }

    pub(super) fn polled(&mut self, call: &Call) {
        if let Some((event, status)) = self.model.polled_status(call) {
            self.program_learns(event, status, call.seq);
        } else if call.function.name == "clGetEventProfilingInfo"
            && let Some(event) = self.model.frame().first(Kind::Event)
            && !self.model.command_of(event).is_some_and(Command::is_user_event)
        {
            // Only a complete command has times.
            self.event_status(event, CL_COMPLETE, call.seq);
        }
    }

    pub(super) fn enter_callback(&mut self, call: &Call) {
        if let (Some(event), Some(status)) =
            (self.model.frame().first(Kind::Event), call.at(1).number())
        {
            self.program_learns(event, status as i32, call.seq);
        } else if call.function.name == "mem_destructor" {
            self.destroyed(Kind::Mem);
        } else if call.function.name == "svm_free" {
            self.free_began();
        }
    }

    pub(super) fn set_user_event(&mut self, call: &Call) {
        let status =
            call.at(1).number().map(|status| status as i32).filter(|&status| status <= CL_COMPLETE);
        let event = self.model.frame().first(Kind::Event);
        let event =
            event.filter(|&event| self.model.command_of(event).is_some_and(Command::is_user_event));
        if let (Some(event), Some(status)) = (event, status) {
            self.event_status(event, status, call.seq);
        }
    }

    pub(super) fn event_status(&mut self, event: ObjectId, status: i32, during: u64) {
        let Some(event) = self.model.objects.get_mut(event).and_then(|object| object.event_mut())
        else {
            return;
        };
        event.status = Some(status);
        if let Some(command) = event.command {
            self.command_status(command, status, during);
        }
    }

    pub(super) fn follow(&mut self, ticket: u64) {
        let commands = &mut self.model.commands;
        if let Some(command) = self.model.frames.current.command.and_then(|id| commands.get_mut(id))
        {
            let id = command.id;
            let is_first = command.ticket.is_none();
            command.ticket = Some(ticket);
            if is_first {
                commands.tickets.insert(ticket, id);
            }
        }
    }

    pub(super) fn followed_status(
        &mut self,
        ticket: u64,
        status: i32,
        unblocked: bool,
        during: u64,
    ) {
        let commands = &mut self.model.commands;
        if let Some(command) =
            commands.tickets.get(&ticket).copied().and_then(|id| commands.get_mut(id))
        {
            command.unblocked = unblocked;
            let id = command.id;
            self.command_status(id, status, during);
        }
    }

    fn command_status(&mut self, id: CommandId, status: i32, during: u64) {
        let Some(command) = self.model.commands.get_mut(id) else { return };
        let before = command.status.replace((status, during));
        if let Some(command) =
            self.model.commands.get(id).filter(|_| before.map(|seen| seen.0) != Some(status))
        {
            self.observer.observe(self.model, Change::Progressed(command));
        }
        if status == CL_COMPLETE {
            self.complete(id, 0);
        } else if status < CL_COMPLETE {
            // A failure says nothing of the commands before it.
            self.finish(id, Finish::Failed(status));
        }
    }

    /// Finishes a command and all that precede it. `wait` is the call that implies so, or 0.
    pub(super) fn complete(&mut self, id: CommandId, wait: u64) {
        self.model.unvisited.push(id);
        self.complete_unvisited(wait);
    }

    fn complete_unvisited(&mut self, wait: u64) {
        let mut over = std::mem::take(&mut self.model.over);
        let mut doubted = Vec::new();
        while let Some(id) = self.model.unvisited.pop() {
            let Some(command) =
                self.model.commands.get_mut(id).filter(|command| !command.finishing)
            else {
                continue;
            };
            // A wait can return early, or because something else failed: trust what is known.
            let seen_running = wait != 0
                && command.status.is_some_and(|(status, during)| status > 0 && during == wait);
            if command.is_user_event() && command.status.is_none_or(|seen| seen.0 > 0) {
                continue;
            }
            command.finishing = true;
            if self.wait.is_some() {
                command.waited_by = self.wait;
            }
            if seen_running {
                doubted.push(id)
            } else {
                over.push(id)
            }
            for &before in &command.waits {
                self.model.unvisited.push(before);
            }
            match command.queue.filter(|_| command.follows_all) {
                Some(queue) => self.model.take_enqueued_before(queue, id.seq),
                None => self.model.unvisited.extend(command.after),
            }
        }
        self.model.sweep += 1;
        for id in doubted {
            if let Some(c) = self.model.commands.get_mut(id) {
                c.finishing = false;
            }
        }
        // A queue's commands were visited newest first, so this leaves little to sort.
        over.reverse();
        over.sort_unstable_by_key(|id| id.seq);
        for id in over.drain(..) {
            self.finish(id, Finish::Over);
        }
        self.model.over = over;
    }

    pub(super) fn finish(&mut self, id: CommandId, how: Finish) {
        let model = &mut *self.model;
        let Some(command) = model.commands.get(id) else { return };
        self.observer.observe(model, Change::Finished(command, how));
        for &held in &command.held {
            model.objects.let_go(held);
        }
        let queue = command.queue;
        let after = command.after;
        model.commands.remove(id);
        if let Some(queue) = queue.and_then(|id| model.objects.get_mut(id)?.queue_mut()) {
            queue.pending -= 1;
            // A barrier that was refused leaves the one before it in force.
            if queue.barrier == Some(id) {
                queue.barrier = after;
            }
            let finished = |id: &CommandId| model.commands.get(*id).is_none();
            while queue.listed.front().is_some_and(finished) {
                queue.listed.pop_front();
            }
            while queue.listed.back().is_some_and(finished) {
                queue.listed.pop_back();
            }
            if queue.listed.len() > 2 * queue.pending + 16 {
                queue.listed.retain(|id| !finished(id));
            }
        }
    }
}
