//! Copies between memory that Direct3D has mapped and rows with no gaps.

use std::ffi::c_void;
use std::ptr::copy_nonoverlapping;

use crate::sys::Way;

/// Where Direct3D has put a subresource or a plane.
pub struct Mapped {
    data: *mut u8,
    row_pitch: usize,
    slice_pitch: usize,
}

impl Mapped {
    pub fn new(data: *mut c_void, row_pitch: u32, slice_pitch: u32) -> Mapped {
        Mapped {
            data: data.cast(),
            row_pitch: row_pitch as usize,
            slice_pitch: slice_pitch as usize,
        }
    }
}

/// `size` is a row's bytes, the rows and the slices.
///
/// # Safety
/// Both ends must hold that much, and the one that `way` leads to be writable.
pub unsafe fn copy_rows(way: Way, mapped: &Mapped, size: [usize; 3], packed: *mut u8) {
    let [length, rows, slices] = size;
    for slice in 0..slices {
        for row in 0..rows {
            // SAFETY: the row lies within both ends, and our memory is never Direct3D's.
            unsafe {
                let theirs = mapped.data.add(slice * mapped.slice_pitch + row * mapped.row_pitch);
                let ours = packed.add((slice * rows + row) * length);
                match way {
                    Way::Out => copy_nonoverlapping(theirs, ours, length),
                    Way::In => copy_nonoverlapping(ours, theirs, length),
                }
            }
        }
    }
}
