//! What callbacks that have no event tell of commands.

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
        let (mut users, mut looked_at) = (Vec::new(), 0);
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
    /// A memory object is destroyed only once the commands that use it are over.
    pub(super) fn destroyed(&mut self) -> Option<()> {
        let mem = self.model.frame().first(Kind::Mem)?;
        for index in 0..self.model.objects.queues.len() {
            let object =
                self.model.objects.get(mem).filter(|o| o.references == 0 && !o.is_dead())?;
            let (made, holders) = (object.created?.seq, object.holders.max(1));
            let (users, looked_at) =
                self.model.users(self.model.objects.queues[index], mem, made, holders);
            self.reader.spend(1 + looked_at);
            users.into_iter().for_each(|user| self.complete(user, 0));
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
        let free = model.pending_on(model.frame().first(Kind::Queue)?).find(is_ours)?;
        let (id, before): (_, Vec<_>) =
            (free.id, model.predecessors(free).map(|before| before.id).collect());
        self.model.commands.get_mut(id)?.unblocked = true;
        before.into_iter().for_each(|before| self.complete(before, 0));
        Some(())
    }
}
