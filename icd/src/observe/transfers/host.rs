//! Reads pieces of a transfer's host memory in the cheapest way that cannot fault.

use cltap_api::Extent;
use cltap_trace::Memory;

use crate::sys;
use crate::thread::Thread;

const PAGE: u64 = 4096;
/// Up to here, checking each page costs less than a system call that copies.
const SMALL: u64 = 8 * PAGE;

/// What is known of the memory.
#[derive(Clone, Copy)]
pub enum Host<'a> {
    /// The driver has just read or written its rows, in the current call.
    Moved,
    /// The program has just given it to the driver.
    Given(&'a Thread),
    MayBeGone,
}

impl Host<'_> {
    /// As [`sys::gather`], for pieces that lie within the span of `rows`.
    pub fn read(
        self,
        rows: &Extent,
        pieces: impl IntoIterator<Item = (u64, usize)>,
        mut into: &mut [u8],
    ) -> bool {
        let slice = Extent { offset: 0, slices: 1, ..*rows }.span().end;
        let is_near = |count, pitch: u64, size| count == 1 || pitch.saturating_sub(size) < PAGE;
        let has_row_in_every_page = is_near(rows.rows, rows.row_pitch, rows.width)
            && is_near(rows.slices, rows.slice_pitch, slice);
        let checker = match self {
            Host::Moved if has_row_in_every_page => None,
            Host::Given(thread)
                if has_row_in_every_page && rows.span().end - rows.offset <= SMALL =>
            {
                Some(&thread.memory)
            }
            _ => return sys::gather(pieces, into),
        };
        pieces.into_iter().all(|(address, length)| {
            let piece = match checker {
                Some(memory) => memory.read(address, length),
                // SAFETY: the driver has touched each page of the span, and the call has not returned.
                None => Some(unsafe { std::slice::from_raw_parts(address as *const u8, length) }),
            };
            piece
                .zip(into.split_off_mut(..length))
                .map(|(piece, part)| part.copy_from_slice(piece))
                .is_some()
        })
    }
}
