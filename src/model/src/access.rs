//! Which bytes a command touches.

use cltap_api::cl::{CL_MEM_READ_ONLY, CL_MEM_SVM_FINE_GRAIN_BUFFER};
use cltap_api::{Arguments, Extent, Image, Kind, Use};
use cltap_trace::Call;

use crate::{Frame, Mem, Model, Object, ObjectId, Objects};

#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The memory object or allocation that the call names; `None` for plain host memory.
    pub object: Option<ObjectId>,
    /// The object that owns the bytes: the buffer under a sub-buffer or an image.
    pub storage: Option<ObjectId>,
    /// Within `storage`, or in the address space for host memory.
    pub extent: Extent,
    pub usage: Use,
    /// The kernel argument's index. A kernel may touch any of the bytes, or none.
    pub argument: Option<u32>,
    /// The trace does not tell which bytes a transfer touches, so `extent` is all of the object.
    pub is_vague: bool,
}

impl Access {
    /// Whether the command touches every byte of `extent`.
    #[inline]
    pub fn is_exact(&self) -> bool {
        self.argument.is_none() && !self.is_vague
    }

    pub fn overlaps(&self, other: &Access) -> bool {
        self.storage == other.storage && self.extent.overlaps(&other.extent)
    }
}

struct Traced<'a> {
    call: &'a Call,
    frame: &'a Frame,
    objects: &'a Objects,
}

impl Arguments for Traced<'_> {
    fn scalar(&self, param: usize) -> Option<u64> {
        self.call.at(param).number()
    }

    fn triple(&self, param: usize) -> Option<[u64; 3]> {
        self.call.at(param).numbers()
    }

    fn image(&self, param: usize) -> Option<Image> {
        self.objects.get(self.frame.object(param)?)?.mem()?.image.as_deref().copied()
    }

    fn fourth(&self, origin: usize, image: usize) -> Option<u64> {
        let mem = self.objects.get(self.frame.object(image)?)?.mem()?;
        // Traces of cltap 0.1.0 lack the number.
        self.call.at(origin).item(3).number().or_else(|| (!mem.has_mip_levels()).then_some(0))
    }
}

impl Model {
    /// The bytes of one of the current call's regions, counted from the region's base.
    pub fn extent(&self, call: &Call, region: &cltap_api::Region) -> Option<Extent> {
        region.extent(&Traced { call, frame: self.frame(), objects: &self.objects })
    }
}

impl Objects {
    /// Adds what a call's regions touch.
    pub(crate) fn collect_regions(&self, call: &Call, frame: &Frame, accesses: &mut Vec<Access>) {
        for region in &call.function.regions {
            let base = call.at(region.base).number().unwrap_or(0);
            let extent = region.extent(&Traced { call, frame, objects: self });
            let handle = frame.handles(region.base).next();
            match handle.and_then(|handle| self.get(handle.object?)) {
                Some(object) if object.id.kind == Kind::Svm => {
                    let extent =
                        extent.map(|extent| extent.moved_by(base.saturating_sub(object.address)));
                    accesses.extend(self.access(object, extent, region.usage, None));
                }
                Some(object) => accesses.extend(self.access(object, extent, region.usage, None)),
                None if handle.is_some_and(|handle| handle.kind != Kind::Svm) => {}
                None => accesses.extend(extent.map(|extent| Access {
                    object: None,
                    storage: None,
                    extent: extent.moved_by(base),
                    usage: region.usage,
                    argument: None,
                    is_vague: false,
                })),
            }
        }
    }

    /// Adds what a kernel may touch through one of its arguments.
    #[inline(always)]
    pub(crate) fn collect_argument(&self, index: usize, id: ObjectId, accesses: &mut Vec<Access>) {
        let Some(object) = self.get(id) else { return };
        let read_only = object.mem().is_some_and(|mem| mem.flags & CL_MEM_READ_ONLY != 0);
        let usage = if read_only { Use::Reads } else { Use::Writes };
        if let Some(access) = self.access(object, None, usage, Some(index as u32)) {
            accesses.push(access);
        }
    }

    /// The object that owns the bytes of a memory object or an allocation.
    pub fn storage_of(&self, id: ObjectId) -> Option<ObjectId> {
        self.access(self.get(id)?, None, Use::Reads, None)?.storage
    }

    /// Follows `extent` of an object, or all of it, down to the storage.
    #[inline(always)]
    pub fn access(
        &self,
        object: &Object,
        extent: Option<Extent>,
        usage: Use,
        argument: Option<u32>,
    ) -> Option<Access> {
        let mut storage = object;
        let mut mem = object.mem()?;
        let is_vague = extent.is_none();
        let mut extent = extent.unwrap_or_else(|| mem.whole());
        // An image of an image of a sub-buffer of a buffer is the deepest there is.
        for _ in 0..3 {
            let Some((parent, parent_mem)) =
                storage.parent.and_then(|id| self.get(id)).and_then(|p| Some((p, p.mem()?)))
            else {
                break;
            };
            extent = match parent_mem.image {
                // A view of an image has that image's rows, or is one of its planes.
                Some(_) => extent.moved_by(mem.offset),
                None => mem.in_parent(extent),
            };
            storage = parent;
            mem = parent_mem;
        }
        let object = Some(object.id);
        let storage = Some(storage.id);
        Some(Access { object, storage, extent, usage, argument, is_vague })
    }
}

impl Mem {
    /// Whether it is SVM of which the host and the devices have one copy.
    pub fn is_fine_grained(&self) -> bool {
        self.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0
    }

    fn has_mip_levels(&self) -> bool {
        let first_level = self.image.as_ref().and_then(|image| image.bytes_of_levels(1));
        first_level.is_some() && self.size > first_level
    }

    #[inline]
    fn tight_row(&self) -> Option<u64> {
        let image = self.image.as_ref()?;
        image.size[0].checked_mul(image.pixel_size()?).filter(|&bytes| bytes != 0)
    }

    #[inline(always)]
    fn whole(&self) -> Extent {
        let all = Extent::linear(0, self.size.unwrap_or(u64::MAX));
        match self.tight_row() {
            Some(width) => {
                Extent { width, rows: all.width.div_ceil(width), row_pitch: width, ..all }
            }
            None => all,
        }
    }

    fn in_parent(&self, extent: Extent) -> Extent {
        match self.tight_row().filter(|&tight| self.row_pitch > tight) {
            Some(tight) => {
                let rows_before = (extent.offset / tight).saturating_mul(self.row_pitch);
                let slice_pitch = extent.rows.saturating_mul(self.row_pitch);
                Extent {
                    offset: extent.offset % tight,
                    row_pitch: self.row_pitch,
                    slice_pitch,
                    ..extent
                }
                .moved_by(rows_before)
            }
            None => extent.moved_by(self.offset),
        }
    }
}
