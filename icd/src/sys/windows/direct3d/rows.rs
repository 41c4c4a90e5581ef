//! Copies between memory that Direct3D has mapped and rows with no gaps.

use std::ptr::copy_nonoverlapping;

use super::api::Mapped;

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// From Direct3D.
    Out,
    In,
}

/// `size` is a row's bytes, the rows and the slices.
///
/// # Safety
/// Both ends must hold that much, and the one that `way` leads to be writable.
pub unsafe fn copy_rows(way: Way, mapped: &Mapped, size: [usize; 3], packed: *mut u8) {
    let [length, rows, slices] = size;
    for (slice, row) in (0..slices).flat_map(|slice| (0..rows).map(move |row| (slice, row))) {
        let offset = slice * mapped.slice_pitch as usize + row * mapped.row_pitch as usize;
        let theirs = (mapped.data + offset) as *mut u8;
        // SAFETY: passed on.
        unsafe {
            let ours = packed.add((slice * rows + row) * length);
            match way {
                Way::Out => copy_nonoverlapping(theirs, ours, length),
                Way::In => copy_nonoverlapping(ours, theirs, length),
            }
        }
    }
}
