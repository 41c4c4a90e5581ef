//! The device memory that the program holds.

use cltap_api::Kind;
use cltap_model::{Model, Object, ObjectId};
use rustc_hash::FxHashMap;

/// Bytes count from their creation until the program has released every object that shows them.
#[derive(Default)]
pub struct Memory {
    /// Each owner's size, and its objects that have not been released.
    owners: FxHashMap<ObjectId, (u64, u32)>,
    pub bytes: u64,
}

/// Unified memory that lives on the host.
pub fn is_on_host(object: &Object) -> bool {
    object.id.kind == Kind::Svm
        && object.created.is_some_and(|call| call.function.name.starts_with("clHostMemAlloc"))
}

impl Memory {
    /// The objects that were alive where a trace resumes.
    pub fn inherited(model: &Model) -> Memory {
        let mut alive: Vec<_> = model.objects.iter().filter(|object| !object.is_dead()).collect();
        alive.sort_by_key(|object| object.parent.is_some());
        let mut memory = Memory::default();
        for object in alive.iter() {
            memory.created(model, object);
        }
        alive.retain(|object| object.references == 0);
        for object in alive.iter() {
            memory.released(model, object);
        }
        memory
    }

    /// Both give whether `bytes` has changed.
    #[inline]
    pub fn created(&mut self, model: &Model, object: &Object) -> bool {
        let Some(mem) = object.mem().filter(|mem| mem.surface.is_none()) else { return false };
        if object.parent.is_some() {
            let owner = model.objects.storage_of(object.id);
            if let Some((_, users)) = owner.and_then(|owner| self.owners.get_mut(&owner)) {
                *users += 1;
            }
            return false;
        }
        let Some(size) = mem.size.filter(|_| !is_on_host(object)) else { return false };
        self.owners.insert(object.id, (size, 1));
        self.bytes = self.bytes.saturating_add(size);
        true
    }

    #[inline]
    pub fn released(&mut self, model: &Model, object: &Object) -> bool {
        let Some(owner) = model.objects.storage_of(object.id) else { return false };
        let Some((size, users)) = self.owners.get_mut(&owner) else { return false };
        *users -= 1;
        if *users > 0 {
            return false;
        }
        self.bytes = self.bytes.saturating_sub(*size);
        self.owners.remove(&owner).is_some()
    }
}
