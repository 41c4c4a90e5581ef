//! Restores what [`Model::summarize`] kept. It goes the same ways as calls do, so that whatever a
//! trace claims, the model stays consistent.

use cltap_api::{Api, Kind, Role};
use cltap_trace::earlier::{self, Earlier, Name};
use rustc_hash::FxHashMap;

use crate::show::kept_name;
use crate::{CallRef, Detail, Event, Kernel, KernelArg, Mem, Model, ObjectId, Queue, Surface};

impl CallRef {
    pub fn from_earlier(call: earlier::Call, api: &'static Api) -> Option<CallRef> {
        let earlier::Call { seq, thread, function, caller, stack } = call;
        Some(CallRef {
            seq,
            thread,
            function: api.functions.get(function as usize)?,
            caller,
            stack,
        })
    }
}

struct Heir<'a> {
    model: &'a mut Model,
    api: &'static Api,
    ids: FxHashMap<Name, ObjectId>,
}

impl Model {
    pub(super) fn inherit(&mut self, earlier: &Earlier, api: &'static Api) {
        if self.seq != 0 || earlier.seq == 0 {
            return;
        }
        let program = &mut self.program;
        self.seq = earlier.seq;
        program.dropped_through = earlier.seq;
        program.calls = earlier.calls.min(u64::MAX / 2);
        program.threads = earlier.threads;
        program.exiting = earlier.exiting;
        program.has_unknown_function = earlier.has_unknown_function;
        program.kept_partly = earlier.partial;
        let mut heir = Heir { model: self, api, ids: FxHashMap::default() };
        for object in &earlier.objects {
            heir.object(object);
        }
        for object in &earlier.objects {
            heir.links(object);
        }
        let mut commands = FxHashMap::default();
        for command in
            earlier.commands.iter().filter(|command| (1..=earlier.seq).contains(&command.call.seq))
        {
            heir.command(command, &mut commands);
        }
        for object in &earlier.objects {
            heir.settle(object, earlier.partial);
        }
        for &(kind, number) in &earlier.numbered {
            let numbered = &mut self.objects.numbered[kind as usize];
            *numbered = number.min(ObjectId::MAX_NUMBER).max(*numbered);
        }
    }
}

impl Heir<'_> {
    fn id(&self, name: Option<Name>) -> Option<ObjectId> {
        self.ids.get(&name?).copied()
    }

    fn all(&self, names: &[Name]) -> Vec<ObjectId> {
        names.iter().filter_map(|&name| self.id(Some(name))).collect()
    }

    fn call(&self, call: Option<earlier::Call>) -> Option<CallRef> {
        CallRef::from_earlier(call?, self.api)
    }

    fn object(&mut self, kept: &earlier::Object) {
        let (kind, number) = kept.name;
        let created = self.call(kept.created);
        if self.model.objects.at(kind, kept.address).is_some() || self.ids.contains_key(&kept.name)
        {
            return;
        }
        let detail = match kept.detail.clone() {
            earlier::Detail::None => Detail::None,
            earlier::Detail::Context { devices } => Detail::Context { devices: self.all(&devices) },
            earlier::Detail::Queue { out_of_order, flushed_through } => {
                Detail::Queue(Box::new(Queue { out_of_order, flushed_through, ..Queue::default() }))
            }
            earlier::Detail::Mem { flags, size, host_ptr, offset, row_pitch, image, surface } => {
                let blank = created.and_then(|call| Surface::blank(call.function));
                let surface = blank
                    .zip(surface)
                    .map(|(blank, (resource, part))| Box::new(Surface { resource, part, ..blank }));
                Detail::Mem(Mem {
                    flags,
                    size,
                    host_ptr,
                    offset,
                    row_pitch,
                    image: image.map(Box::new),
                    surface,
                })
            }
            earlier::Detail::Kernel { name, .. } => {
                Detail::Kernel(Box::new(Kernel::named(name.map(|name| kept_name(&name).into()))))
            }
            earlier::Detail::Event { status } => Detail::Event(Event { command: None, status }),
            earlier::Detail::Semaphore => Detail::Semaphore { signal: None, waiter: None },
            earlier::Detail::CommandBuffer { .. } => {
                Detail::CommandBuffer { held: Vec::new(), accesses: Vec::new() }
            }
        };
        let owners = [self.id(kept.context), self.id(kept.parent)];
        let objects = &mut self.model.objects;
        let highest = objects.numbered[kind as usize];
        // `add` gives the number after this one.
        objects.numbered[kind as usize] = number.clamp(1, ObjectId::MAX_NUMBER) - 1;
        let id = objects.add(kind, kept.address, created, owners, detail).0;
        objects.numbered[kind as usize] = highest.max(id.number());
        self.ids.insert(kept.name, id);
    }

    /// What may name a later object.
    fn links(&mut self, kept: &earlier::Object) -> Option<()> {
        let id = self.id(Some(kept.name))?;
        match &kept.detail {
            earlier::Detail::Kernel { args, .. } => {
                let arg = |arg: &Option<_>| {
                    arg.and_then(|(call, name)| {
                        Some(KernelArg { set_by: self.call(Some(call))?, object: self.id(name) })
                    })
                };
                let args: Vec<_> = args.iter().map(arg).collect();
                for arg in args.iter().flatten() {
                    self.model.objects.rebind(None, arg.object);
                }
                self.model.objects.get_mut(id)?.kernel_mut()?.args = args;
            }
            earlier::Detail::CommandBuffer { held } => {
                let used = self.all(held);
                for &used in used.iter() {
                    self.model.objects.hold(used);
                }
                if let Detail::CommandBuffer { held, .. } =
                    &mut self.model.objects.get_mut(id)?.detail
                {
                    *held = used;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn command(
        &mut self,
        kept: &earlier::Command,
        by_call: &mut FxHashMap<u64, crate::CommandId>,
    ) -> Option<()> {
        let call = self.call(Some(kept.call))?;
        let queue = self.id(kept.queue);
        let event = self.id(kept.event);
        let is_queue =
            |id| self.model.objects.get(id).is_some_and(|object| object.queue().is_some());
        if queue.is_some_and(is_queue) != kept.queue.is_some() || by_call.contains_key(&call.seq) {
            return None;
        }
        let held = self.all(&kept.held);
        let kernel = self.id(kept.kernel);
        let model = &mut *self.model;
        for &held in held.iter() {
            model.objects.hold(held);
        }
        let command = model.commands.add(call, kept.enqueued_at, queue);
        command.event = event;
        command.kernel = kernel;
        command.held = held;
        command.status = kept.status.map(|s| (s, 0));
        command.unblocked = kept.unblocked;
        command.ticket = kept.ticket;
        command.returned_by = if kept.returned { call.seq } else { u64::MAX };
        command.waits = kept.waits.iter().filter_map(|seq| by_call.get(seq).copied()).collect();
        if call.function.role == Role::WaitSemaphores {
            command.order.follow_the_unknown();
        }
        let id = command.id;
        by_call.insert(call.seq, id);
        model.commands.tickets.extend(kept.ticket.map(|ticket| (ticket, id)));
        let earlier = model.list_on_queue(id, kept.follows_all);
        model.commands.place(id, &earlier);
        model.objects.get_mut(event?)?.event_mut()?.command = Some(id);
        Some(())
    }

    /// Sets the counts, and lets die what nothing holds.
    fn settle(&mut self, kept: &earlier::Object, partial: bool) -> Option<()> {
        let id = self.id(Some(kept.name))?;
        let released = self.call(kept.released);
        let objects = &mut self.model.objects;
        let object = objects.get_mut(id).filter(|object| object.created.is_some())?;
        object.references = kept.references;
        object.released = released;
        // Callbacks hold events, and what was left out holds its owners, or anything.
        if partial || matches!(id.kind, Kind::Event | Kind::Queue | Kind::Context) {
            object.holders = object.holders.max(kept.holders);
        }
        if id.kind == Kind::Svm && kept.references == 0 {
            objects.free_allocation(kept.address);
        }
        objects.hold(id);
        objects.let_go(id);
        Some(())
    }
}
