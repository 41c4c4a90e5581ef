//! Condenses the model into notes that stand in for all that it has read; `apply::inherit` undoes it.

mod piles;

use cltap_api::Kind;
use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_trace::Note;
use cltap_trace::earlier::{self, Earlier, Name, Pile};
use cltap_trace::sanitized::Sanitized;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{CallRef, Command, Detail, Model, Object, ObjectId};

fn name(id: ObjectId) -> Name {
    (id.kind, id.number())
}

fn names(ids: &[ObjectId]) -> Vec<Name> {
    ids.iter().copied().map(name).collect()
}

impl From<CallRef> for earlier::Call {
    fn from(CallRef { seq, thread, function, caller, stack }: CallRef) -> earlier::Call {
        earlier::Call { seq, thread, function: function.id as u32, caller, stack }
    }
}

impl Model {
    /// Whether later calls on other objects are judged the same without this one: a buffer of the
    /// driver's own memory or a completed event, which nothing else refers to.
    fn stands_alone(&self, object: &Object) -> bool {
        let is_plain = match &object.detail {
            Detail::Mem(mem) => {
                object.id.kind == Kind::Mem
                    && mem.flags & CL_MEM_USE_HOST_PTR == 0
                    && (object.parent.is_none() && mem.image.is_none() && mem.surface.is_none())
            }
            Detail::Event(event) => {
                self.command_of(object.id).is_none() && event.status.is_none_or(|seen| seen >= 0)
            }
            _ => false,
        };
        is_plain && object.holders == 0 && object.bindings == 0
    }

    /// The notes that rebuild the process and its drivers, around those that hold the objects.
    pub fn notes_around(&self, objects: [Note; 3], most_stacks: usize) -> Vec<Note> {
        let [before, earlier, after] = objects;
        let mut notes: Vec<_> = self.program.notes(most_stacks, earlier).collect();
        let position = notes.iter().position(Note::is_of_checkpoint).unwrap_or(0);
        notes.insert(position, before);
        notes.push(after);
        let coverage = self.checked.coverage.clone().map(Sanitized::Coverage);
        notes.extend(coverage.map(|coverage| Note::Sanitized(coverage.into())));
        notes
    }

    /// At most `most` each of objects and pending commands, with no findings; and the live objects
    /// that it leaves out. Those that are `needed` are among the last to go.
    pub fn summarize(&self, most: usize, needed: &FxHashSet<ObjectId>) -> (Earlier, Vec<Pile>) {
        // One whose address another has taken would come back as that address's object.
        let current =
            |object: &&Object| self.objects.at(object.id.kind, object.address) == Some(object.id);
        let mut objects: Vec<_> = self.objects.iter().filter(current).collect();
        let born = |object: &Object| object.created.map(|call| call.seq);
        let can_go = |object: &Object| {
            object.is_dead() || (self.stands_alone(object) && !needed.contains(&object.id))
        };
        if objects.len() > most {
            // The call sites that made the most lose theirs first.
            let site = |object: &Object| object.created.map(|call| call.caller);
            let mut made = FxHashMap::<_, u64>::default();
            for object in objects.iter().filter(|object| !object.is_dead()) {
                *made.entry(site(object)).or_default() += 1;
            }
            objects.sort_by_cached_key(|object| {
                let plentiful = matches!(object.id.kind, Kind::Mem | Kind::Svm | Kind::Event);
                let alike = made.get(&site(object)).filter(|_| self.stands_alone(object));
                let is_event = object.id.kind == Kind::Event;
                (object.is_dead(), can_go(object), plentiful, is_event, alike, born(object))
            });
        }
        let left_out = objects.split_off(most.min(objects.len()));
        let mut commands: Vec<_> = self.commands.pending().collect();
        commands.sort_unstable_by_key(|command| command.id);
        let partial = commands.len() > most
            || !left_out.iter().all(|object| can_go(object))
            || self.program.kept_partly;
        objects.sort_by_key(|object| (born(object), object.id.kind, object.id.number()));
        let earlier = Earlier {
            seq: self.seq,
            calls: self.program.calls,
            threads: self.program.threads,
            exiting: self.program.exiting,
            has_unknown_function: self.program.has_unknown_function,
            numbered: Kind::ALL
                .iter()
                .map(|&(kind, _)| (kind, self.objects.numbered[kind as usize]))
                .collect(),
            objects: objects.into_iter().map(object).collect(),
            // With anything missing, the order among the rest would be wrong.
            commands: commands.iter().filter(|_| !partial).map(|c| command(c)).collect(),
            partial,
            findings: Vec::new(),
        };
        (earlier, piles::of(left_out))
    }
}

fn object(object: &Object) -> earlier::Object {
    let detail = match &object.detail {
        Detail::None => earlier::Detail::None,
        Detail::Context { devices } => earlier::Detail::Context { devices: names(devices) },
        Detail::Queue(queue) => earlier::Detail::Queue {
            out_of_order: queue.out_of_order,
            flushed_through: queue.flushed_through,
        },
        Detail::Mem(mem) => earlier::Detail::Mem {
            flags: mem.flags,
            size: mem.size,
            host_ptr: mem.host_ptr,
            offset: mem.offset,
            row_pitch: mem.row_pitch,
            image: mem.image.as_deref().copied(),
            surface: mem.surface.as_ref().map(|surface| (surface.resource, surface.part)),
        },
        Detail::Kernel(kernel) => earlier::Detail::Kernel {
            name: kernel.name.as_deref().map(Into::into),
            args: kernel
                .args
                .iter()
                .map(|arg| arg.map(|arg| (arg.set_by.into(), arg.object.map(name))))
                .collect(),
        },
        Detail::Event(event) => earlier::Detail::Event { status: event.status },
        Detail::Semaphore { .. } => earlier::Detail::Semaphore,
        Detail::CommandBuffer { held, .. } => earlier::Detail::CommandBuffer { held: names(held) },
    };
    earlier::Object {
        name: name(object.id),
        address: object.address,
        created: object.created.map(Into::into),
        released: object.released.map(Into::into),
        references: object.references,
        holders: object.holders,
        context: object.context.map(name),
        parent: object.parent.map(name),
        detail,
    }
}

fn command(command: &Command) -> earlier::Command {
    earlier::Command {
        call: command.call.into(),
        enqueued_at: command.enqueued_at,
        queue: command.queue.map(name),
        event: command.event.map(name),
        kernel: command.kernel.map(name),
        status: command.status.map(|seen| seen.0),
        follows_all: command.follows_all,
        returned: command.returned_by != u64::MAX,
        waits: command.waits.iter().map(|wait| wait.seq).collect(),
        held: names(&command.held),
        ticket: command.ticket,
        unblocked: command.unblocked,
    }
}
