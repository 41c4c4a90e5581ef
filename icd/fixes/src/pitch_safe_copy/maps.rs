//! A map is a read into memory of known layout, and an unmap a write from there.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Extent, arg};
use cltap_core::call::{Call, Object, lock};
use cltap_core::state::objects::Tag;
use cltap_core::state::{self, objects};

use super::layout::Layout;
use super::path::{Part, Transfer};
use super::{INVALID, Pass, UNKNOWN_LAYOUT, host_may};
use crate::support::{Chain, Direction, Scratch};

struct Mapping {
    host: Extent,
    part: Part,
    is_written: bool,
    /// `None` in the program's own memory.
    memory: Option<Arc<Scratch>>,
}

/// What the driver does not know of an image.
#[derive(Default)]
struct Untold {
    /// Those about host memory that its creation asked for.
    flags: u64,
    /// The memory of a `CL_MEM_USE_HOST_PTR` image, where its maps must be.
    host: Option<Extent>,
    mappings: Mutex<Vec<Mapping>>,
}

static UNTOLD: Tag<Arc<Untold>> = Tag::new();

/// For an image that was made with these flags from this memory.
///
/// # Safety
/// With `CL_MEM_USE_HOST_PTR`, the memory must have the image's shape and last as long as it.
pub unsafe fn remember(image: Object<'_>, flags: u64, host: Extent) {
    let host = (flags & CL_MEM_USE_HOST_PTR != 0).then_some(host);
    UNTOLD.put(image, Arc::new(Untold { flags, host, ..Untold::default() }));
}

/// Puts into `clGetMemObjectInfo`'s answers what the driver does not know.
pub fn describe(call: &mut Call<'_>) {
    call.forward();
    let Some(untold) = UNTOLD.get(call.get(arg::memobj)) else { return };
    call.amend_answer(CL_MEM_FLAGS, |flags: u64| flags | untold.flags);
    if let Some(host) = untold.host {
        call.amend_answer(CL_MEM_HOST_PTR, |_: usize| host.offset as usize);
    }
    let mappings = lock(&untold.mappings).len() as u32;
    call.amend_answer(CL_MEM_MAP_COUNT, |count: u32| count + mappings);
}

fn is_valid_map(call: &Call<'_>, mem: Object<'_>, image_type: u32) -> bool {
    let flags = call.get(arg::map_flags);
    (flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION)
        && (flags & CL_MAP_READ == 0 || host_may(mem, Direction::ToHost))
        && (flags & !CL_MAP_READ == 0 || host_may(mem, Direction::ToDevice))
        && call.get(arg::image_row_pitch) != 0
        && (call.get(arg::image_slice_pitch) != 0 || image_type == CL_MEM_OBJECT_IMAGE2D)
}

pub fn map(call: &mut Call<'_>) -> Result<(), Pass> {
    let (mem, part) = Part::named_by(call)?;
    let Part::Pixels(pixels) = part else { return Err(INVALID) };
    let image = objects::image(mem.handle()).ok_or(INVALID)?;
    let rows = state::extent(call, &call.function().regions[0]).ok_or(UNKNOWN_LAYOUT)?;
    if image.size[1..] == [1, 1] {
        return Err(Pass::Needless);
    }
    let untold = UNTOLD.get_or_put(mem, &Arc::default());
    if untold.host.is_none() && mem.flags().unwrap_or(0) & CL_MEM_USE_HOST_PTR != 0 {
        return Err(Pass::Cannot("the image lies in another object's host memory"));
    }
    if !is_valid_map(call, mem, image.image_type) {
        return Err(INVALID);
    }

    let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
    let mut memory = None;
    let host = if let Some(whole) = untold.host {
        let [x, y, z] = pixels.origin.map(|at| at as u64);
        let offset = whole.row_start(y, z) + x * (whole.width / image.size[0]);
        Extent { offset, row_pitch: whole.row_pitch, slice_pitch: whole.slice_pitch, ..rows }
    } else {
        let scratch = Arc::new(Scratch::new(rows.bytes())?);
        chain.keep(scratch.clone());
        memory = Some(scratch.clone());
        rows.packed_at(scratch.address())
    };
    let flags = call.get(arg::map_flags);
    if flags != CL_MAP_WRITE_INVALIDATE_REGION {
        let read = Transfer { direction: Direction::ToHost, host, mem, part };
        // SAFETY: the rows lie in the image's own host memory, or in memory that the chain keeps.
        unsafe { read.enqueue_for(call, &mut chain) }?;
    } else if chain.context().ok() != mem.context() {
        return Err(INVALID);
    }
    if let Err(error) = chain.finish(call, CL_COMMAND_MAP_IMAGE) {
        call.answer(Err(error));
        return Ok(());
    }

    let is_written = flags != CL_MAP_READ;
    lock(&untold.mappings).push(Mapping { host, part, is_written, memory });
    let slice_pitch = match image.image_type {
        CL_MEM_OBJECT_IMAGE2D => 0,
        CL_MEM_OBJECT_IMAGE1D_ARRAY => host.row_pitch,
        _ => host.slice_pitch,
    };
    // SAFETY: the rows lie there with these pitches until they are unmapped.
    unsafe {
        call.fill_output(arg::image_row_pitch, &[host.row_pitch]);
        call.fill_output(arg::image_slice_pitch, &[slice_pitch]);
        call.answer_with(Ok(host.offset));
    }
    Ok(())
}

pub fn unmap(call: &mut Call<'_>) -> Result<(), Pass> {
    let mem = call.object(arg::memobj).ok_or(Pass::Needless)?;
    let untold = UNTOLD.get(mem.handle()).ok_or(Pass::Needless)?;
    let mut chain = Chain::instead_of(call).ok_or(INVALID)?;
    let pointer = call.get(arg::mapped_ptr);
    let mut mappings = lock(&untold.mappings);
    let position = mappings.iter().rposition(|mapping| mapping.host.offset == pointer);
    let mapping = mappings.remove(position.ok_or(Pass::Needless)?);
    drop(mappings);

    chain.keep(mapping.memory.clone());
    let mut outcome = Ok(());
    if mapping.is_written {
        let Mapping { host, part, .. } = mapping;
        let write = Transfer { direction: Direction::ToDevice, host, mem, part };
        // SAFETY: the rows lie in the image's own host memory, or in memory that the chain keeps.
        outcome = unsafe { write.enqueue_for(call, &mut chain) };
    }
    if outcome.is_ok() {
        outcome = chain.finish(call, CL_COMMAND_UNMAP_MEM_OBJECT);
    }
    if outcome.is_err() {
        lock(&untold.mappings).push(mapping);
    }
    call.answer(outcome);
    Ok(())
}
