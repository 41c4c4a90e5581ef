//! Private memory that stands in for the program's in a transfer.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;

use cltap_api::cl::{
    CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D,
};
use cltap_api::{Arguments, Extent, Region};

use crate::hook::Call;
use crate::sys;

/// Zeroed bytes that a driver may write through their address.
pub struct Staging {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and only `&mut self` or the driver writes them.
unsafe impl Send for Staging {}
// SAFETY: as above.
unsafe impl Sync for Staging {}

impl Staging {
    /// `None` for no bytes, or for more than there is memory for. Large ones cost nothing until
    /// they are written.
    pub fn zeroed(size: u64) -> Option<Staging> {
        let size = usize::try_from(size).ok().filter(|&size| size > 0)?;
        let layout = Layout::from_size_align(size, 2 * size_of::<usize>()).ok()?;
        // SAFETY: the size is not zero.
        Some(Staging { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout })
    }

    pub fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    /// Fills the start with the rows of `host`. Gives false if they cannot be read.
    pub fn gather(&mut self, host: &Extent) -> bool {
        // SAFETY: the bytes are ours.
        let all =
            unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) };
        all.get_mut(..host.bytes() as usize).is_some_and(|part| sys::gather(runs(host), part))
    }

    /// The reverse of [`Staging::gather`].
    ///
    /// # Safety
    /// `host` must be writable and no larger than this, and the driver done with both.
    pub unsafe fn scatter(&self, host: &Extent) {
        let mut from = self.start.as_ptr();
        for (address, length) in runs(host) {
            // SAFETY: passed on.
            unsafe {
                from.copy_to_nonoverlapping(address as *mut u8, length);
                from = from.add(length);
            }
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}

/// The extent's rows, or all of it at once where it has no gaps.
fn runs(extent: &Extent) -> impl Iterator<Item = (u64, usize)> {
    let Range { start, end } = extent.span();
    let extent =
        if end - start == extent.bytes() { Extent::linear(start, end - start) } else { *extent };
    let row = move |row, slice| (extent.row_start(row, slice), extent.width as usize);
    (0..extent.slices).flat_map(move |slice| (0..extent.rows).map(move |y| row(y, slice)))
}

/// The addresses of the host's side of a transfer. `None` where the driver has to refuse them.
pub fn host_extent(call: &Call<'_>, region: &Region) -> Option<Extent> {
    let base = Some(call.args[region.base]).filter(|&base| base != 0)?;
    let extent = region.extent(call).filter(|extent| extent.bytes() > 0)?;
    let has_slice_pitch = region.slice.is_some_and(|param| call.args[param] != 0);
    let slices_fit = match region.pixels.and_then(|param| call.image(param)) {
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
pub fn redirect(call: &mut Call<'_>, region: &Region, staging: &Staging) {
    static CORNER: [usize; 3] = [0; 3];
    call.args[region.base] = staging.address();
    region.origin.into_iter().for_each(|param| call.args[param] = CORNER.as_ptr() as u64);
    [region.row, region.slice].into_iter().flatten().for_each(|param| call.args[param] = 0);
}
