//! What the program learns of commands that it has neither waited for nor seen complete.

use cltap_api::cl::CL_RUNNING;
use cltap_api::{Kind, Role};

use super::Update;
use crate::{Command, CommandId, Model, ObjectId, Observer};

impl Model {
    /// A queue's pending commands that use `mem`, which the call `made` created and which has this many
    /// holders. Also gives how many commands it looked at.
    fn users(
        &self,
        queue: ObjectId,
        mem: ObjectId,
        made: u64,
        mut holders: u32,
    ) -> (Vec<CommandId>, usize) {
        let Some(queue) = self.objects.get(queue).and_then(|object| object.queue()) else {
            return (Vec::new(), 0);
        };
        // Through a sub-buffer or an image, any number of commands may use it.
        let holds = |command: &Command| command.held.contains(&mem);
        let touches = |command: &Command| command.accesses.iter().any(|a| a.storage == Some(mem));
        let mut users = Vec::new();
        let mut looked_at = 0;
        let later = queue.listed.range(queue.listed.partition_point(|id| id.seq < made)..);
        for command in later.filter_map(|&id| self.commands.get(id)) {
            looked_at += 1;
            if holds(command) || touches(command) {
                users.push(command.id);
            }
            holders -= u32::from(holds(command));
            if holders == 0 {
                break;
            }
        }
        (users, looked_at)
    }
}

impl<O: Observer> Update<'_, O> {
    /// A memory object is destroyed, and a blocking free returns, only once the commands that use the
    /// memory are over. `kind` is that of the call's handle for it.
    pub(super) fn destroyed(&mut self, kind: Kind) -> Option<()> {
        let mem = self.model.frame().first(kind)?;
        for index in 0..self.model.objects.queues.len() {
            let object =
                self.model.objects.get(mem).filter(|o| o.references == 0 && !o.is_dead())?;
            let made = object.created?.seq;
            let holders = object.holders.max(1);
            let (users, looked_at) =
                self.model.users(self.model.objects.queues[index], mem, made, holders);
            self.reader.spend(1 + looked_at);
            for user in users {
                self.complete(user, 0);
            }
        }
        Some(())
    }

    /// The callback of `clEnqueueSVMFree` runs once all that its command waits for is over.
    pub(super) fn free_began(&mut self) -> Option<()> {
        let model = &*self.model;
        let allocation =
            model.frame().all.iter().filter(|h| h.kind == Kind::Svm).find_map(|h| h.object);
        let is_ours = |command: &&Command| {
            self.reader.spend(1);
            command.role() == Role::Free
                && !command.unblocked
                && allocation.is_none_or(|allocation| command.held.contains(&allocation))
        };
        let free = model.pending_on(model.frame().first(Kind::Queue)?).find(is_ours)?.id;
        self.model.commands.get_mut(free)?.unblocked = true;
        self.complete_predecessors(free)
    }

    /// A poll or a callback gives the program an event's status.
    pub(super) fn program_learns(&mut self, event: ObjectId, status: i32, during: u64) {
        let is_news = |command: &&Command| command.status.is_none_or(|seen| seen.0 != status);
        if status == CL_RUNNING
            && let Some(running) = self.model.command_of(event).filter(is_news)
        {
            self.complete_predecessors(running.id);
        }
        self.event_status(event, status, during);
    }

    /// A command begins only once these are over.
    fn complete_predecessors(&mut self, begun: CommandId) -> Option<()> {
        let predecessors = self.model.predecessors(self.model.commands.get(begun)?);
        let predecessors: Vec<_> = predecessors.map(|before| before.id).collect();
        self.reader.spend(predecessors.len());
        for before in predecessors {
            self.complete(before, 0);
        }
        Some(())
    }
}
