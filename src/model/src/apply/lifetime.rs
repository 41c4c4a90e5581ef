//! Retains, releases, and uses of what is dead.

use cltap_api::{Kind, Role};
use cltap_trace::Call;

use super::Update;
use crate::{Change, Finish, ObjectId, Observer};

/// Whether the call frees the allocations that it names. `clEnqueueSVMFree` with a callback only
/// hands them to that.
pub fn frees_memory(call: &Call) -> bool {
    call.function.role == Role::Free && call.arg("pfn_free_func").number().unwrap_or(0) == 0
}

impl<O: Observer> Update<'_, O> {
    #[inline(always)]
    pub(super) fn report_dead_uses(&mut self, call: &Call) {
        let model = &*self.model;
        let dead = |id: Option<ObjectId>| model.objects.get(id?).filter(|object| object.is_dead());
        for handle in &model.frame().all {
            if let Some(object) = dead(handle.object) {
                self.observer.observe(model, Change::DeadUse { call, object, argument: None });
            }
        }
        if call.function.role == Role::Launch
            && let Some(kernel) = model.frame().first(Kind::Kernel)
        {
            for (index, argument) in model.objects.arguments(kernel).iter().enumerate() {
                if let Some(object) = dead(argument.as_ref().and_then(|argument| argument.object)) {
                    let argument = Some(index as u32);
                    self.observer.observe(model, Change::DeadUse { call, object, argument });
                }
            }
        }
    }

    pub(super) fn retain(&mut self) {
        let frame = &mut self.model.frames.current;
        let object = frame.object(0).and_then(|id| self.model.objects.get_mut(id));
        if let Some(object) = object.filter(|object| object.created.is_some() && !object.dead) {
            object.references = object.references.saturating_add(1);
            object.released = None;
            object.holders = object.holders.saturating_add(1);
            frame.counted.push(object.id);
        }
    }

    /// The call holds what it releases, so that a failure can be undone.
    pub(super) fn release(&mut self, call: &Call) {
        self.flush(call);
        for index in 0..self.model.frame().all.len() {
            let handle = self.model.frame().all[index];
            if call.function.role == Role::Free && handle.kind != Kind::Svm {
                continue;
            }
            let objects = &mut self.model.objects;
            // Only its start frees an allocation.
            let id = if handle.kind == Kind::Svm {
                objects.at(Kind::Svm, handle.address)
            } else {
                handle.object
            };
            let object = id.and_then(|id| objects.get_mut(id));
            let Some(object) = object.filter(|object| object.created.is_some()) else { continue };
            let id = object.id;
            let references = object.references;
            if references > 0 {
                object.references -= 1;
                object.released = (references == 1).then(|| call.into());
                objects.hold(id);
                self.model.frames.current.counted.push(id);
            }
            match (references, self.model.objects.get(id)) {
                (0, Some(object)) => {
                    self.observer.observe(self.model, Change::OverReleased { call, object })
                }
                (1, Some(object)) => {
                    self.observer.observe(self.model, Change::Released { call, object });
                    if id.kind == Kind::Mem && !self.model.sharing.is_empty() {
                        self.model.sharing.released(object);
                    }
                }
                _ => {}
            }
        }
    }

    /// Ends the holds of `retain` and `release`, and undoes them if the call failed.
    #[inline(never)]
    pub(super) fn settle_counts(&mut self, call: &Call) {
        while let Some(id) = self.model.frames.current.counted.pop() {
            let Some(object) = self.model.objects.get_mut(id) else { continue };
            let address = object.address;
            let command = object.event().and_then(|event| event.command);
            match call.function.role {
                Role::Retain if call.failed() => {
                    object.references = object.references.saturating_sub(1)
                }
                _ if call.failed() => {
                    object.references = object.references.saturating_add(1);
                    object.released = None;
                }
                Role::Free => self.model.objects.free_allocation(address),
                _ => {}
            }
            self.model.objects.let_go(id);
            // Only a user event can die while it is pending, and then nothing waits for it.
            if let Some(command) =
                command.filter(|_| self.model.objects.get(id).is_some_and(|o| o.is_dead()))
            {
                self.finish(command, Finish::Forgotten);
            }
        }
    }

    /// An event stays valid for its callback, whatever the program releases meanwhile.
    pub(super) fn await_callback(&mut self) {
        if let Some(event) = self.model.frame().first(Kind::Event) {
            self.model.objects.hold(event);
        }
    }

    pub(super) fn exit_callback(&mut self) {
        if let Some(event) = self.model.frame().first(Kind::Event) {
            self.model.objects.let_go(event);
        }
    }
}
