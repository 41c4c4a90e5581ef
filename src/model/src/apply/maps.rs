//! What an unmap writes: the bytes that its map let the host change.

use cltap_api::Use;
use cltap_api::cl::{CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_SVM_FINE_GRAIN_BUFFER};
use cltap_trace::Call;
use rustc_hash::FxHashMap;

use crate::{Access, Command, ObjectId, Objects};

/// Past this many, a program is not unmapping, and the older maps are forgotten.
const MAX_MAPS: usize = 1 << 16;

/// The maps that have had no unmap, by their object and their pointer.
#[derive(Clone, Default)]
pub(crate) struct Maps(FxHashMap<(ObjectId, u64), Mapped>);

#[derive(Clone, Copy)]
struct Mapped {
    count: u32,
    /// `None` for reading, and for several maps with one pointer, as an unmap may end any of them.
    written: Option<Access>,
}

impl Maps {
    #[inline(never)]
    pub(super) fn map(&mut self, call: &Call, command: &Command, objects: &Objects) -> Option<()> {
        let access = command.accesses.first()?;
        let object = objects.get(access.object?)?;
        let flags = call.arg("map_flags").number().or(call.arg("flags").number())?;
        // Fine-grained SVM has one copy, so its unmap moves nothing.
        let writes = flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION) != 0
            && object.mem()?.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0;
        let written = writes.then_some(Access { usage: Use::Writes, ..*access });
        let pointer = call.arg("svm_ptr").number().unwrap_or(call.returned);
        if self.0.len() == MAX_MAPS {
            self.0.clear();
        }
        let again =
            |old: &mut Mapped| *old = Mapped { count: old.count.saturating_add(1), written: None };
        self.0
            .entry((object.id, pointer))
            .and_modify(again)
            .or_insert(Mapped { count: 1, written });
        Some(())
    }

    /// Gives what the unmap of `object` writes.
    #[inline(never)]
    pub(super) fn unmap(&mut self, call: &Call, object: Option<ObjectId>) -> Option<Access> {
        let pointer = call.arg("mapped_ptr").number().or(call.arg("svm_ptr").number())?;
        let key = (object?, pointer);
        let mapped = self.0.remove(&key)?;
        if mapped.count > 1 {
            self.0.insert(key, Mapped { count: mapped.count - 1, ..mapped });
        }
        mapped.written
    }
}
