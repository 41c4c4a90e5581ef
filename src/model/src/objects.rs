//! The table of objects: who has an address now, and when an object dies.

use std::collections::BTreeMap;

use cltap_api::Kind;

use crate::addresses::Addresses;
use crate::{CallRef, Detail, KernelArg, Object, ObjectId};

/// Dead objects are kept until their address is reused, to name later uses of them. Past this
/// many, the older half is forgotten.
const MAX_DEAD: usize = 200_000;
const KINDS: usize = Kind::ALL.len();

#[derive(Clone, Default)]
pub struct Objects {
    /// A free slot keeps its last object, with [`ObjectId::NONE`] for an id.
    slots: Vec<Object>,
    free_slots: Vec<usize>,
    addresses: Addresses,
    /// Allocations that have not been freed, by start, with their end.
    allocations: BTreeMap<u64, (u64, ObjectId)>,
    /// The live queues, and some dead ones.
    pub(crate) queues: Vec<ObjectId>,
    pub(crate) numbered: [u64; KINDS],
    /// Bytes in a handle of the traced process.
    pub(crate) pointer_width: usize,
    dead: usize,
}

impl Objects {
    /// `None` once the object is dead and forgotten.
    #[inline(always)]
    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.slots.get(id.slot()).filter(|object| object.id == id)
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        self.slots.get_mut(id.slot()).filter(|object| object.id == id)
    }

    /// The latest object with this handle, dead or alive. For SVM, the allocation around it.
    #[inline]
    pub fn find(&self, kind: Kind, address: u64) -> Option<ObjectId> {
        if kind == Kind::Svm { self.allocation_around(address) } else { self.at(kind, address) }
    }

    /// [`Objects::find`] for the handles of calls, which mostly recur.
    #[inline(always)]
    pub(crate) fn recall(&mut self, kind: Kind, address: u64) -> Option<ObjectId> {
        if kind == Kind::Svm {
            self.allocation_around(address)
        } else {
            self.addresses.recall(kind, address)
        }
    }

    fn allocation_around(&self, address: u64) -> Option<ObjectId> {
        let (_, &(end, id)) = self.allocations.range(..=address).next_back()?;
        (address < end).then_some(id)
    }

    /// The latest object that began at exactly this address.
    #[inline]
    pub(crate) fn at(&self, kind: Kind, address: u64) -> Option<ObjectId> {
        self.addresses.get(kind, address)
    }

    /// Every object that is remembered, dead ones too.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.slots.iter().filter(|object| object.id != ObjectId::NONE)
    }

    /// Whether there has been any object of this kind.
    #[inline]
    pub fn has_had(&self, kind: Kind) -> bool {
        self.numbered[kind as usize] != 0
    }

    /// A kernel's arguments, by index.
    #[inline]
    pub(crate) fn arguments(&self, kernel: ObjectId) -> &[Option<KernelArg>] {
        self.get(kernel).and_then(Object::kernel).map_or(&[], |kernel| &kernel.args)
    }

    /// The objects that a kernel's arguments name.
    #[inline]
    pub fn bound_to(&self, kernel: Option<ObjectId>) -> impl Iterator<Item = ObjectId> {
        let arguments = kernel.map_or(&[][..], |kernel| self.arguments(kernel));
        arguments.iter().filter_map(|argument| argument.as_ref()?.object)
    }

    /// Counts half as much again for each object's details and its place in `addresses`.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Objects>() + size_of_val(&self.slots[..]) * 3 / 2
    }

    /// A kernel's name for people to read.
    pub fn shown_name(&self, id: ObjectId) -> Option<&str> {
        self.get(id)?.kernel()?.shown_name().map(|name| &**name)
    }

    /// A kernel's name, as the driver knows it.
    pub fn name(&self, id: ObjectId) -> Option<&str> {
        self.get(id)?.kernel()?.name.as_deref()
    }

    /// Adds an object with one reference. Gives the one that had its address, for `replace`.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        kind: Kind,
        address: u64,
        created: Option<CallRef>,
        [context, parent]: [Option<ObjectId>; 2],
        detail: Detail,
    ) -> (ObjectId, Option<ObjectId>) {
        if self.dead > MAX_DEAD.max(self.slots.len() / 2) {
            self.forget_older_dead();
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len());
        let numbered = &mut self.numbered[kind as usize];
        *numbered = if *numbered < ObjectId::MAX_NUMBER { *numbered + 1 } else { 1 };
        let id = ObjectId::new(kind, *numbered, slot);
        if let (Kind::Svm, Detail::Mem(mem)) = (kind, &detail) {
            self.allocations.insert(address, (address.saturating_add(mem.size.unwrap_or(1)), id));
        }
        if kind == Kind::Queue {
            self.list_queue(id);
        }
        for &held in context.iter().chain(&parent).chain(detail.held()) {
            self.hold(held);
        }
        let object = Object {
            id,
            address,
            created,
            released: None,
            references: 1,
            holders: 0,
            context,
            parent,
            detail,
            dead: false,
            bindings: 0,
        };
        match self.slots.get_mut(slot) {
            Some(free) => *free = object,
            None => self.slots.push(object),
        }
        (id, self.addresses.insert(address, id))
    }

    #[cold]
    fn list_queue(&mut self, new: ObjectId) {
        let mut queues = std::mem::take(&mut self.queues);
        if queues.len() == queues.capacity() {
            queues.retain(|&id| self.get(id).is_some_and(|queue| !queue.dead));
            queues.reserve(queues.len());
        }
        queues.push(new);
        self.queues = queues;
    }

    /// The addresses inside a freed allocation may be anything from now on.
    pub(crate) fn free_allocation(&mut self, address: u64) {
        self.allocations.remove(&address);
    }

    /// Ends an object whose address a new one has taken, whatever was thought to hold it.
    pub(crate) fn replace(&mut self, id: ObjectId) {
        let Some(object) = self.get(id) else { return };
        // A released queue still orders its pending commands, and dies with the last of them.
        if object.references == 0 && object.queue().is_some_and(|queue| queue.pending > 0) {
            return;
        }
        let bound = object.bindings > 0;
        if !object.dead {
            self.bury(id);
        }
        if !bound {
            self.forget(id);
        }
    }

    /// Moves a kernel argument from one object to another.
    #[inline(always)]
    pub(crate) fn rebind(&mut self, from: Option<ObjectId>, to: Option<ObjectId>) {
        if let Some(object) = to.and_then(|id| self.get_mut(id)) {
            object.bindings = object.bindings.saturating_add(1);
        }
        if let Some(object) = from.and_then(|id| self.get_mut(id)) {
            object.bindings = object.bindings.saturating_sub(1);
            let id = object.id;
            let address = object.address;
            if object.dead && object.bindings == 0 && self.at(id.kind, address) != Some(id) {
                self.forget(id);
            }
        }
    }

    fn forget(&mut self, dead: ObjectId) {
        let object = &mut self.slots[dead.slot()];
        object.id = ObjectId::NONE;
        object.detail = Detail::None;
        self.free_slots.push(dead.slot());
        self.dead -= 1;
    }

    fn forget_older_dead(&mut self) {
        let dead = self.iter().filter(|object| object.dead);
        let mut dead: Vec<_> =
            dead.map(|o| (o.released.map(|call| call.seq), o.address, o.id)).collect();
        let half = dead.len() / 2;
        for &(_, address, id) in &*dead.select_nth_unstable_by_key(half, |entry| entry.0).0 {
            if self.at(id.kind, address) == Some(id) {
                self.addresses.remove(id.kind, address);
            }
            self.forget(id);
        }
    }

    #[inline(always)]
    pub(crate) fn hold(&mut self, id: ObjectId) {
        if let Some(object) = self.get_mut(id) {
            object.holders = object.holders.saturating_add(1);
        }
    }

    /// Undoes `hold`. The object dies if nothing else keeps it, and lets go of others in turn.
    #[inline(always)]
    pub(crate) fn let_go(&mut self, id: ObjectId) {
        if self.unhold(id) {
            self.bury(id);
        }
    }

    #[inline(always)]
    fn unhold(&mut self, id: ObjectId) -> bool {
        let Some(object) = self.get_mut(id) else { return false };
        object.holders = object.holders.saturating_sub(1);
        object.holders == 0 && object.references == 0 && !object.dead
    }

    fn bury(&mut self, id: ObjectId) {
        let mut next = Some(id);
        let mut dying = Vec::new();
        while let Some(object) = next.and_then(|id| self.get_mut(id)) {
            object.dead = true;
            let owners = [object.context, object.parent];
            let others = object.detail.held().to_vec();
            if let Detail::CommandBuffer { .. } = object.detail {
                object.detail = Detail::None;
            }
            self.dead += 1;
            for held in owners.into_iter().flatten().chain(others) {
                let dies = self.unhold(held);
                if dies {
                    dying.push(held);
                }
            }
            next = dying.pop();
        }
    }
}

impl Detail {
    /// What a live object keeps alive, besides its context and its parent.
    #[inline]
    fn held(&self) -> &[ObjectId] {
        match self {
            Detail::Context { devices: held } | Detail::CommandBuffer { held, .. } => held,
            _ => &[],
        }
    }
}
