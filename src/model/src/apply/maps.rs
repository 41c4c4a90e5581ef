//! Takes in maps and unmaps.

use cltap_api::cl::CL_MAP_READ;
use cltap_api::{Extent, Use};
use cltap_trace::Call;

use super::Update;
use crate::maps::Unmapping;
use crate::{Access, Map, Mem, Model, Object, Observer};

/// Whether a map call lets the host write. Flags of 0 rule nothing out, so they do.
pub fn maps_for_writing(call: &Call) -> bool {
    call.arg("map_flags").number().or(call.arg("flags").number()) != Some(CL_MAP_READ)
}

/// How the host sees what a map call has mapped of `mem`.
fn in_host_memory(call: &Call, mem: &Mem, access: &Access) -> Option<Extent> {
    let Some(image) = &mem.image else { return Some(access.extent) };
    if access.is_vague {
        return None;
    }
    let pitch = |name| call.arg(name).item(0).number();
    let pitches = [pitch("image_row_pitch")?, pitch("image_slice_pitch").unwrap_or(0)];
    Some(image.in_host_memory(access.extent, pitches))
}

impl Model {
    /// The object that is mapped, unless the program has released it.
    pub fn mapped_object(&self, map: &Map) -> Option<&Object> {
        self.objects.get(map.access.object?).filter(|object| object.references > 0)
    }

    /// What the current call, a map, touches. Another thread may have seen its command end already, and
    /// a command from a checkpoint has no accesses.
    fn mapped_access(&self, call: &Call) -> Option<Access> {
        let command = self.frame().command.and_then(|id| self.commands.get(id));
        if let Some(&access) = command.and_then(|command| command.accesses.first()) {
            return Some(access);
        }
        let mut accesses = Vec::new();
        self.objects.collect_regions(call, self.frame(), &mut accesses);
        accesses.first().copied()
    }
}

impl<O: Observer> Update<'_, O> {
    /// The current call, a map, has succeeded.
    #[inline(never)]
    pub(super) fn mapped(&mut self, call: &Call) {
        let model = &mut *self.model;
        let Some(access) = model.mapped_access(call) else { return };
        let Some(mem) = access.object.and_then(|id| model.objects.get(id)?.mem()) else { return };
        let pointer = call.arg("svm_ptr").number().unwrap_or(call.returned);
        let addresses = in_host_memory(call, mem, &access).map(|extent| extent.at(pointer).span());
        let mut map = Map::new(call.into(), access, pointer, maps_for_writing(call));
        // Fine-grained SVM has one copy, so its unmap moves nothing.
        let writes_back = map.is_writable && !mem.is_fine_grained();
        let written = writes_back.then_some(Access { usage: Use::Writes, ..access });

        map.command = model.frame().command;
        if let Some(command) = map.command.and_then(|id| model.commands.get_mut(id)) {
            command.mapped.clone_from(&addresses);
        }
        map.on_unmap = Some(Unmapping { addresses, written });
        model.maps.add(map);
    }

    /// The current call, an unmap, has succeeded.
    #[inline(never)]
    pub(super) fn unmapped(&mut self, call: &Call) {
        let model = &mut *self.model;
        // Among many open maps, to find and remove one costs more than its record.
        let open = model.maps.count();
        if open > 16 {
            self.reader.spend(open.min(256) + open / 64);
        }
        let pointer = call.arg("mapped_ptr").number().or_else(|| call.arg("svm_ptr").number());
        let (Some(pointer), Some(object)) = (pointer, model.frame().object(1)) else { return };
        let Some(storage) = model.objects.storage_of(object) else { return };
        let Some(unmapping) = model.maps.unmap(call.seq, object, storage, pointer) else { return };
        if let Some(command) = model.frame().command.and_then(|id| model.commands.get_mut(id)) {
            command.mapped = unmapping.addresses;
            command.accesses.extend(unmapping.written);
        }
    }
}
