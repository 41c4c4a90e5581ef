//! Pairs each unmap with its map, which tells what it gives back and what it writes.

use std::collections::hash_map::Entry;
use std::ops::Range;

use cltap_api::cl::{CL_MAP_READ, CL_MEM_SVM_FINE_GRAIN_BUFFER};
use cltap_api::{Extent, Use};
use cltap_trace::Call;
use rustc_hash::FxHashMap;

use crate::{Access, Command, Mem, ObjectId, Objects};

/// Past this many, a program is not unmapping, and the older maps are forgotten.
const MAX_MAPS: usize = 1 << 16;

/// The maps that have had no unmap, by their object and their pointer.
#[derive(Clone, Default)]
pub(crate) struct Maps(FxHashMap<(ObjectId, u64), Mapped>);

/// With several maps at one pointer, an unmap may end any of them, so only `count` is known.
#[derive(Clone, Default)]
struct Mapped {
    count: u32,
    addresses: Option<Range<u64>>,
    /// The bytes that the host may change, which reach the object with the unmap.
    written: Option<Access>,
}

/// The pointer that an unmap call gives back.
pub fn unmapped_pointer(call: &Call) -> Option<u64> {
    call.arg("mapped_ptr").number().or(call.arg("svm_ptr").number())
}

/// Whether a map call lets the host write. Flags of 0 rule nothing out, so they do.
pub fn maps_for_writing(call: &Call) -> bool {
    call.arg("map_flags").number().or(call.arg("flags").number()) != Some(CL_MAP_READ)
}

/// How the host sees what a map call has mapped of `mem`.
fn in_host_memory(call: &Call, mem: &Mem, access: &Access) -> Option<Extent> {
    let Some(image) = &mem.image else { return Some(access.extent) };
    let pitches =
        ["image_row_pitch", "image_slice_pitch"].map(|name| call.arg(name).item(0).number());
    let pitches = [pitches[0].filter(|_| !access.is_vague)?, pitches[1].unwrap_or(0)];
    Some(image.in_host_memory(access.extent, pitches))
}

impl Maps {
    #[inline(never)]
    pub(super) fn map(
        &mut self,
        call: &Call,
        command: &mut Command,
        objects: &Objects,
    ) -> Option<()> {
        let access = *command.accesses.first()?;
        let (object, mem) = (access.object?, objects.get(access.object?)?.mem()?);
        // Fine-grained SVM has one copy, so its unmap moves nothing.
        let writes = maps_for_writing(call) && mem.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0;
        let written = writes.then_some(Access { usage: Use::Writes, ..access });
        let pointer = call.arg("svm_ptr").number().unwrap_or(call.returned);
        command.mapped = in_host_memory(call, mem, &access).map(|extent| extent.at(pointer).span());
        if self.0.len() == MAX_MAPS {
            self.0.clear();
        }
        let mapped = self.0.entry((object, pointer)).or_default();
        *mapped = match mapped.count {
            0 => Mapped { count: 1, addresses: command.mapped.clone(), written },
            count => Mapped { count: count.saturating_add(1), ..Mapped::default() },
        };
        Some(())
    }

    #[inline(never)]
    pub(super) fn unmap(
        &mut self,
        call: &Call,
        command: &mut Command,
        object: Option<ObjectId>,
    ) -> Option<()> {
        let pointer = unmapped_pointer(call)?;
        let Entry::Occupied(mut entry) = self.0.entry((object?, pointer)) else { return None };
        entry.get_mut().count -= 1;
        if entry.get().count == 0 {
            let mapped = entry.remove();
            command.mapped = mapped.addresses;
            command.accesses.extend(mapped.written);
        }
        Some(())
    }
}
