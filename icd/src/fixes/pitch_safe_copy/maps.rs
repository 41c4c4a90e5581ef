//! A map is a read into memory of known layout, and an unmap a write from there.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Arguments, Extent};

use super::layout::Layout;
use super::route::{Direction, Place, Transfer};
use super::{INVALID, Pass, PitchSafeCopy, UNKNOWN_LAYOUT, ask, host_may};
use crate::driver::Alive;
use crate::fixes::support::{Chain, Scratch, Tags, lock, queries};
use crate::hook::Call;

/// What an image's creation asked for and the driver was not told.
#[derive(Default)]
pub struct Origin {
    pub flags: u64,
    /// The memory of a `CL_MEM_USE_HOST_PTR` image, where its maps must be.
    pub host: Option<Extent>,
}

struct Mapping {
    host: Extent,
    place: Place,
    is_written: bool,
    memory: Option<Arc<Scratch>>,
}

struct Record {
    origin: Origin,
    mappings: Mutex<Vec<Mapping>>,
}

static RECORDS: Tags<Arc<Record>> = Tags::new();

pub fn remember(image: Alive, origin: Origin) {
    RECORDS.put(image, Arc::new(Record { origin, mappings: Mutex::default() }));
}

/// Puts into `clGetMemObjectInfo`'s answers what the driver does not know.
pub fn describe(call: &mut Call<'_>) {
    call.forward();
    let Some(record) = RECORDS.get(call.args[0]) else { return };
    let Origin { flags, host } = record.origin;
    queries::amend(call, CL_MEM_FLAGS, |known: u64| known | flags);
    queries::amend(call, CL_MEM_HOST_PTR, |known: usize| host.map_or(known, |h| h.offset as usize));
    queries::amend(call, CL_MEM_MAP_COUNT, |known: u32| {
        known + lock(&record.mappings).len() as u32
    });
}

impl PitchSafeCopy {
    pub(super) fn map(&self, call: &mut Call<'_>) -> Result<(), Pass> {
        let (mem, place) = (call.args[1], Place::named_by(call)?);
        let (Place::Image { origin, .. }, Some(image)) = (place, call.image(1)) else {
            return Err(INVALID);
        };
        let part = call.function.regions[0].extent(call).ok_or(UNKNOWN_LAYOUT)?;
        // SAFETY: the program vouches for its image.
        remember(unsafe { Alive::new(mem) }, Origin::default());
        let record = RECORDS.get(mem).ok_or(CL_OUT_OF_RESOURCES)?;
        let used = record.origin.host;
        if image.size[1..] == [1, 1] {
            return Err(Pass::Needless);
        } else if used.is_none() && ask(mem, CL_MEM_FLAGS).unwrap_or(0) & CL_MEM_USE_HOST_PTR != 0 {
            return Err(Pass::Cannot("the image lies in another object's host memory"));
        }

        let flags = call.get("map_flags");
        let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
        let has_slices = image.image_type != CL_MEM_OBJECT_IMAGE2D;
        let [row_output, slice_output] =
            ["image_row_pitch", "image_slice_pitch"].map(|name| call.get(name) as *mut usize);
        if (flags & !(CL_MAP_READ | CL_MAP_WRITE) != 0 && !discards)
            || (flags & CL_MAP_READ != 0 && !host_may(mem, Direction::ToHost))
            || (flags & !CL_MAP_READ != 0 && !host_may(mem, Direction::ToDevice))
            || row_output.is_null()
            || (has_slices && slice_output.is_null())
        {
            return Err(INVALID);
        }

        let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
        let (host, memory) = match used {
            Some(whole) => {
                let [x, y, z] = origin.map(|at| at as u64);
                let offset = whole.row_start(y, z) + x * (whole.width / image.size[0]);
                let Extent { row_pitch, slice_pitch, .. } = whole;
                (Extent { offset, row_pitch, slice_pitch, ..part }, None)
            }
            None => {
                let memory = Arc::new(Scratch::new(part.bytes())?);
                (part.packed_at(memory.address()), Some(memory))
            }
        };
        chain.keep(memory.clone());
        if !discards {
            self.enqueue(call, &mut chain, Transfer { direction: Direction::ToHost, host, place })?;
        } else if chain.context().map(Alive::handle)
            != ask(mem, CL_MEM_CONTEXT).map(|c: usize| c as u64)
        {
            return Err(INVALID);
        }
        let outcome = chain.finish(call, CL_COMMAND_MAP_IMAGE);
        if outcome.is_ok() {
            let slice_pitch = match image.image_type {
                CL_MEM_OBJECT_IMAGE2D => 0,
                CL_MEM_OBJECT_IMAGE1D_ARRAY => host.row_pitch,
                _ => host.slice_pitch,
            };
            // SAFETY: they are the program's own outputs.
            unsafe {
                row_output.write_unaligned(host.row_pitch as usize);
                if !slice_output.is_null() {
                    slice_output.write_unaligned(slice_pitch as usize);
                }
            }
            let is_written = flags != CL_MAP_READ;
            lock(&record.mappings).push(Mapping { host, place, is_written, memory });
        }
        call.answer(outcome.map(|()| host.offset));
        Ok(())
    }

    pub(super) fn unmap(&self, call: &mut Call<'_>) -> Result<(), Pass> {
        let record = RECORDS.get(call.args[1]).ok_or(Pass::Needless)?;
        let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
        let mapping = {
            let (mut mappings, pointer) = (lock(&record.mappings), call.get("mapped_ptr"));
            let at = mappings.iter().rposition(|mapping| mapping.host.offset == pointer);
            mappings.remove(at.ok_or(Pass::Needless)?)
        };
        chain.keep(mapping.memory.clone());
        let back =
            Transfer { direction: Direction::ToDevice, host: mapping.host, place: mapping.place };
        let written =
            if mapping.is_written { self.enqueue(call, &mut chain, back) } else { Ok(()) };
        let outcome = written.and_then(|()| chain.finish(call, CL_COMMAND_UNMAP_MEM_OBJECT));
        if outcome.is_err() {
            lock(&record.mappings).push(mapping);
        }
        call.answer(outcome.map(|()| 0));
        Ok(())
    }
}
