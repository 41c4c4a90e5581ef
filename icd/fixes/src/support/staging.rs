//! Private memory that stands in for the program's in a transfer.

use cltap_api::cl::{
    CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D,
};
use cltap_api::{Extent, Region};
use cltap_core::call::{Call, address_of};
use cltap_core::state::{self, objects};
use cltap_core::sys;

use super::Scratch;

/// The rows of `host`, packed. `None` if they cannot be read, or there is no memory.
pub fn gather(host: &Extent) -> Option<Scratch> {
    let copy = Scratch::new(host.bytes()).ok()?;
    // SAFETY: the bytes are ours, and are only written.
    let bytes =
        unsafe { std::slice::from_raw_parts_mut(copy.address() as *mut u8, host.bytes() as usize) };
    sys::gather(runs(host), bytes).then_some(copy)
}

/// The reverse of [`gather`].
///
/// # Safety
/// `host` must be writable and no larger than `packed`, and the driver done with both.
pub unsafe fn scatter(packed: &Scratch, host: &Extent) {
    let mut from = packed.address() as *const u8;
    for (address, length) in runs(host) {
        // SAFETY: the caller vouches that each run is writable, and that `packed` has as many bytes.
        unsafe {
            from.copy_to_nonoverlapping(address as *mut u8, length);
            from = from.add(length);
        }
    }
}

/// Each with its length.
fn runs(extent: &Extent) -> impl Iterator<Item = (u64, usize)> {
    extent.runs().map(|run| (run.start, (run.end - run.start) as usize))
}

/// The addresses of the host's side of a transfer. `None` where the driver has to refuse them.
pub fn host_extent(call: &Call<'_>, region: &Region) -> Option<Extent> {
    let base = Some(call.at(region.base)).filter(|&base| base != 0)?;
    let extent = state::extent(call, region).filter(|extent| extent.bytes() > 0)?;
    let has_slice_pitch = region.slice.is_some_and(|param| call.at(param) != 0);
    let slices_fit = match region.pixels.and_then(|param| objects::image(call.at(param))) {
        Some(image) => {
            let layered =
                [CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D];
            !has_slice_pitch || layered.contains(&image.image_type)
        }
        None => extent.slice_pitch.is_multiple_of(extent.row_pitch),
    };
    let rows_fit = extent.row_pitch >= extent.width
        && extent.slice_pitch >= extent.row_pitch.saturating_mul(extent.rows);
    (slices_fit && rows_fit).then(|| extent.moved_by(base))
}

/// Makes the host's side of the transfer `staging`, with its rows packed.
///
/// # Safety
/// `staging` must have room for the region, and last as long as the command.
pub unsafe fn redirect(call: &mut Call<'_>, region: &Region, staging: &Scratch) {
    static CORNER: [usize; 3] = [0; 3];
    // SAFETY: with no origin and no pitches, the transfer stays within the region's packed size.
    unsafe {
        call.set_at(region.base, staging.address());
        if let Some(origin) = region.origin {
            call.set_at(origin, address_of(&CORNER));
        }
        for pitch in [region.row, region.slice].into_iter().flatten() {
            call.set_at(pitch, 0);
        }
    }
}
