//! Undoes a copy that used a wrong pitch.

use cltap_trace::note::{Shift, Side};
use serde::{Deserialize, Serialize};

/// The pitches that the program gave for a copy, and those that the driver used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Pitches {
    way: Way,
    given_row: u64,
    given_slice: u64,
    used_row: u64,
    used_slice: u64,
}

/// Whether the driver read or wrote with its pitches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Way {
    Read,
    Written,
}

impl Pitches {
    pub fn new(
        way: Way,
        [given_row, given_slice]: [u64; 2],
        [used_row, used_slice]: [u64; 2],
    ) -> Pitches {
        Pitches { way, given_row, given_slice, used_row, used_slice }
    }

    pub fn undoing(shift: &Shift) -> Pitches {
        let is_read = matches!(shift.side, Side::UploadHost | Side::DownloadMem);
        Pitches::new(
            if is_read { Way::Read } else { Way::Written },
            [shift.given.row_pitch, shift.given.slice_pitch],
            [shift.row_pitch, shift.slice_pitch],
        )
    }

    /// Where the copy put the byte that belongs at this column, row and slice.
    #[inline]
    pub fn locate(self, [column, y, z]: [u64; 3], depth: u64) -> Option<[u64; 3]> {
        let given = [self.given_row, self.given_slice];
        let used = [self.used_row, self.used_slice];
        let (wanted, placed) = if self.way == Way::Read { (given, used) } else { (used, given) };
        let start = z.checked_mul(wanted[1])?.checked_add(y.checked_mul(wanted[0])?)?;
        let position = start.checked_add(column)?;
        let slice = position.checked_div(placed[1]).unwrap_or(0).min(depth - 1);
        let within = position - slice * placed[1];
        Some([within.checked_rem(placed[0])?, within / placed[0], slice])
    }
}
