//! How rows lie in memory.

use cltap_api::Extent;

pub trait Layout: Sized {
    /// The same rows with no gaps, from `offset`.
    fn packed_at(&self, offset: u64) -> Self;
    fn slice(&self, index: u64) -> Self;
    fn size(&self) -> u64;
    fn is_packed(&self) -> bool;
    /// It has bytes, which lie in order, do not overlap, and fit the address space.
    fn is_orderly(&self) -> bool;
    /// As the specification wants the pitches of a rect transfer.
    fn is_valid_rect(&self) -> bool;
    /// The origin, row pitch and slice pitch for `clEnqueueCopyBufferRect`, if it can take this.
    fn as_rect(&self) -> Option<([usize; 3], u64, u64)>;
}

impl Layout for Extent {
    fn packed_at(&self, offset: u64) -> Extent {
        let slice_pitch = self.width.saturating_mul(self.rows);
        Extent { offset, row_pitch: self.width, slice_pitch, ..*self }
    }

    fn slice(&self, index: u64) -> Extent {
        Extent { offset: self.row_start(0, index), slices: 1, ..*self }
    }

    fn size(&self) -> u64 {
        self.span().end - self.offset
    }

    fn is_packed(&self) -> bool {
        self.size() == self.bytes()
    }

    fn is_orderly(&self) -> bool {
        self.bytes() != 0
            && self.row_pitch >= self.width
            && (self.slices == 1 || self.slice_pitch >= self.row_pitch.saturating_mul(self.rows))
            && self.span().end < isize::MAX as u64
    }

    fn is_valid_rect(&self) -> bool {
        self.is_orderly()
            && self.slice_pitch >= self.row_pitch.saturating_mul(self.rows)
            && self.slice_pitch.is_multiple_of(self.row_pitch)
    }

    fn as_rect(&self) -> Option<([usize; 3], u64, u64)> {
        let slice_pitch = if self.slices == 1 { 0 } else { self.slice_pitch };
        let z = self.offset.checked_div(slice_pitch).unwrap_or(0);
        let rest = self.offset - z * slice_pitch;
        let origin = [rest % self.row_pitch, rest / self.row_pitch, z].map(|at| at as usize);
        slice_pitch.is_multiple_of(self.row_pitch).then_some((origin, self.row_pitch, slice_pitch))
    }
}

/// # Safety
/// The offsets must be addresses of boxes of one shape that do not overlap, and `to` be writable.
pub unsafe fn copy_rows(from: &Extent, to: &Extent) {
    for (row, slice) in (0..from.slices).flat_map(|z| (0..from.rows).map(move |y| (y, z))) {
        let (source, target) = (from.row_start(row, slice), to.row_start(row, slice));
        // SAFETY: passed on.
        unsafe { (target as *mut u8).copy_from_nonoverlapping(source as _, from.width as usize) };
    }
}
