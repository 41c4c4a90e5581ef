//! Reads pieces of a transfer's host memory in the cheapest way that cannot fault. Even memory that
//! the driver has just moved may be unreadable: it may be a device's.

use cltap_api::Extent;
use cltap_core::call::Call;
use cltap_core::sys;

/// Up to here, checking each page costs less than a system call that copies.
const SMALL: u64 = 32 << 10;

/// What is known of the memory.
#[derive(Clone, Copy)]
pub enum Host<'a> {
    /// The program has given it to this call.
    Given(&'a Call<'a>),
    MayBeGone,
}

impl Host<'_> {
    /// As [`sys::gather`], for pieces that lie within the span of `rows`.
    pub fn read(
        self,
        rows: &Extent,
        pieces: impl Iterator<Item = (u64, usize)>,
        into: &mut [u8],
    ) -> bool {
        match self {
            Host::Given(call) if rows.span().end - rows.offset <= SMALL => {
                call.copy_from_host(pieces, into)
            }
            _ => sys::gather(pieces, into),
        }
    }
}
