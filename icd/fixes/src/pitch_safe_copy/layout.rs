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
    /// `None` if `clEnqueueCopyBufferRect` cannot take these rows.
    fn as_rect(&self) -> Option<Rect>;
}

/// One side of `clEnqueueCopyBufferRect`.
pub struct Rect {
    pub origin: [usize; 3],
    pub row_pitch: u64,
    pub slice_pitch: u64,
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

    fn as_rect(&self) -> Option<Rect> {
        let slice_pitch = if self.slices == 1 { 0 } else { self.slice_pitch };
        let z = self.offset.checked_div(slice_pitch).unwrap_or(0);
        let rest = self.offset - z * slice_pitch;
        let origin = [rest % self.row_pitch, rest / self.row_pitch, z].map(|at| at as usize);
        let rect = Rect { origin, row_pitch: self.row_pitch, slice_pitch };
        slice_pitch.is_multiple_of(self.row_pitch).then_some(rect)
    }
}

/// # Safety
/// The offsets must be addresses of boxes of one shape that do not overlap, and `to` be writable.
pub unsafe fn copy_rows(from: &Extent, to: &Extent) {
    for slice in 0..from.slices {
        for row in 0..from.rows {
            let source = from.row_start(row, slice) as *const u8;
            let target = to.row_start(row, slice) as *mut u8;
            // SAFETY: both boxes have this row, and they do not overlap.
            unsafe { target.copy_from_nonoverlapping(source, from.width as usize) };
        }
    }
}
