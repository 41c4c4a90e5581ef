//! The table of objects: who has an address now, and when an object dies.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use cltap_api::Kind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{CallRef, Detail, Object, ObjectId};

/// Dead objects are kept until their address is reused, to name later uses of them. Past this
/// many, the older half is forgotten.
const MAX_DEAD: usize = 200_000;
const KINDS: usize = Kind::ALL.len();

#[derive(Clone, Default)]
pub struct Objects {
    slots: Vec<Option<Object>>,
    free_slots: Vec<u32>,
    by_address: [FxHashMap<u64, ObjectId>; KINDS],
    /// Allocations that have not been freed, by start, with their end.
    allocations: BTreeMap<u64, (u64, ObjectId)>,
    pub(crate) numbered: [u64; KINDS],
    /// Bytes in a handle of the traced process.
    pub(crate) pointer_width: usize,
    dead: usize,
}

impl Objects {
    /// `None` once the object is dead and forgotten.
    #[inline]
    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.slots.get(id.slot())?.as_ref().filter(|object| object.id == id)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: ObjectId) -> Option<&mut Object> {
        self.slots.get_mut(id.slot())?.as_mut().filter(|object| object.id == id)
    }

    /// The latest object with this handle, dead or alive. For SVM, the allocation around it.
    #[inline]
    pub fn find(&self, kind: Kind, address: u64) -> Option<ObjectId> {
        if kind == Kind::Svm {
            let (_, &(end, id)) = self.allocations.range(..=address).next_back()?;
            return (address < end).then_some(id);
        }
        self.at(kind, address)
    }

    /// The latest object that began at exactly this address.
    #[inline]
    pub(crate) fn at(&self, kind: Kind, address: u64) -> Option<ObjectId> {
        self.by_address[kind as usize].get(&address).copied()
    }

    /// Every object that is remembered, dead ones too.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.slots.iter().flatten()
    }

    /// Counts half as much again for each object's details and its place in `by_address`.
    pub(crate) fn footprint(&self) -> usize {
        size_of::<Objects>() + size_of_val(&self.slots[..]) * 3 / 2
    }

    /// A kernel's name.
    pub fn name(&self, id: ObjectId) -> Option<&str> {
        self.get(id)?.kernel()?.name.as_deref()
    }

    /// Adds an object with one reference. Gives the one that had its address, for `replace`.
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
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        let number = NonZeroU64::MIN.saturating_add(self.numbered[kind as usize]);
        self.numbered[kind as usize] += 1;
        let id = ObjectId { kind, number, slot };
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
        if let (Kind::Svm, Some(mem)) = (kind, object.mem()) {
            self.allocations.insert(address, (address.saturating_add(mem.size.unwrap_or(1)), id));
        }
        held_by(&object).into_iter().for_each(|held| self.hold(held));
        self.slots[id.slot()] = Some(object);
        (id, self.by_address[kind as usize].insert(address, id))
    }

    /// The addresses inside a freed allocation may be anything from now on.
    pub(crate) fn free_allocation(&mut self, address: u64) {
        self.allocations.remove(&address);
    }

    /// Ends an object whose address a new one has taken, whatever was thought to hold it.
    pub(crate) fn replace(&mut self, id: ObjectId) {
        let Some(object) = self.get(id) else { return };
        let bound = object.bindings > 0;
        if !object.dead {
            self.bury(id);
        }
        if !bound {
            self.forget(id);
        }
    }

    /// Moves a kernel argument from one object to another.
    #[inline]
    pub(crate) fn rebind(&mut self, from: Option<ObjectId>, to: Option<ObjectId>) {
        if let Some(object) = to.and_then(|id| self.get_mut(id)) {
            object.bindings = object.bindings.saturating_add(1);
        }
        if let Some(object) = from.and_then(|id| self.get_mut(id)) {
            object.bindings = object.bindings.saturating_sub(1);
            let (id, address) = (object.id, object.address);
            if object.dead && object.bindings == 0 && self.at(id.kind, address) != Some(id) {
                self.forget(id);
            }
        }
    }

    fn forget(&mut self, dead: ObjectId) {
        self.slots[dead.slot()] = None;
        self.free_slots.push(dead.slot);
        self.dead -= 1;
    }

    fn forget_older_dead(&mut self) {
        let dead = self.iter().filter(|object| object.dead);
        let mut dead: Vec<_> =
            dead.map(|o| (o.released.map(|call| call.seq), o.address, o.id)).collect();
        let half = dead.len() / 2;
        for &(_, address, id) in &*dead.select_nth_unstable_by_key(half, |entry| entry.0).0 {
            if self.at(id.kind, address) == Some(id) {
                self.by_address[id.kind as usize].remove(&address);
            }
            self.forget(id);
        }
    }

    #[inline]
    pub(crate) fn hold(&mut self, id: ObjectId) {
        if let Some(object) = self.get_mut(id) {
            object.holders = object.holders.saturating_add(1);
        }
    }

    /// Undoes `hold`. The object dies if nothing else keeps it, and lets go of others in turn.
    #[inline]
    pub(crate) fn let_go(&mut self, id: ObjectId) {
        if self.unhold(id) {
            self.bury(id);
        }
    }

    #[inline]
    fn unhold(&mut self, id: ObjectId) -> bool {
        let Some(object) = self.get_mut(id) else { return false };
        object.holders = object.holders.saturating_sub(1);
        object.holders == 0 && object.references == 0 && !object.dead
    }

    fn bury(&mut self, id: ObjectId) {
        let mut dying = SmallVec::<[ObjectId; 4]>::from_slice(&[id]);
        while let Some(object) = dying.pop().and_then(|id| self.get_mut(id)) {
            object.dead = true;
            let held = held_by(object);
            if let Detail::CommandBuffer { .. } = object.detail {
                object.detail = Detail::None;
            }
            self.dead += 1;
            dying.extend(held.into_iter().filter(|&held| self.unhold(held)));
        }
    }
}

/// What a live object keeps alive.
#[inline]
fn held_by(object: &Object) -> SmallVec<[ObjectId; 2]> {
    let mut all = SmallVec::new();
    all.extend(object.context);
    all.extend(object.parent);
    if let Detail::Context { devices: held } | Detail::CommandBuffer { held, .. } = &object.detail {
        all.extend_from_slice(held);
    }
    all
}
