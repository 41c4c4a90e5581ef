//! Takes host memory into the store. It may be gone, so it is copied by a route that cannot fault.

use std::cell::Cell;
use std::hash::BuildHasher;

use cltap_api::Extent;
use cltap_core::sys;
use cltap_trace::{Captured, Content};
use rustc_hash::FxBuildHasher;

use super::{Capture, missing, note};

thread_local!(static PIECE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });

impl Capture {
    /// `None` if the memory cannot be read, or recording has stopped.
    pub(super) fn take(&self, extent: Extent) -> Option<Content> {
        let mut content = Content::default();
        let mut left = extent.bytes();
        // A length that is far too large must not bring the rest of the heap into the trace.
        if left != 0 && !sys::gather([(extent.span().end - 1, 1)], &mut [0]) {
            return None;
        }
        // Calls arrive from the destructors of thread-locals, too.
        let mut piece = PIECE.try_with(Cell::take).unwrap_or_default();
        piece.resize(piece.len().max(left.min(Content::PIECE as u64) as usize), 0);
        let mut runs = extent.runs();
        let mut run = 0..0;
        while left != 0 {
            let length = left.min(Content::PIECE as u64);
            let mut room = length;
            let parts = std::iter::from_fn(|| {
                if room != 0 && run.is_empty() {
                    run = runs.next()?;
                }
                let start = run.start;
                let taken = room.min(run.end - start);
                run.start += taken;
                room -= taken;
                (taken != 0).then_some((start, taken as usize))
            });
            let bytes = &mut piece[..length as usize];
            if !sys::gather(parts, bytes) {
                return None;
            }
            self.store.append(&mut content, bytes)?;
            left -= length;
        }
        _ = PIECE.try_with(|kept| kept.set(piece));
        Some(content)
    }

    /// Notes what the program has put in `extent`, apart from what pending commands will.
    pub(super) fn note_stored(&self, extent: Extent) {
        for extent in subtract(extent, &self.pending.writing(&extent)) {
            match self.take(extent) {
                Some(content) => note(Captured::Stored { extent, content }),
                None => return missing("host memory that could not be read"),
            }
        }
    }

    pub(super) fn note_loaded(&self, ticket: Option<u64>, extent: Extent) {
        match self.take(extent) {
            Some(content) => note(Captured::Loaded { ticket, extent, content }),
            None => missing("its result, in host memory that could not be read"),
        }
    }
}

/// Of a run of at most one piece. `None` if it cannot be read.
pub fn digest(run: Extent) -> Option<u64> {
    let mut piece = PIECE.try_with(Cell::take).unwrap_or_default();
    let length = run.width as usize;
    piece.resize(piece.len().max(length), 0);
    let bytes = &mut piece[..length];
    let digest = sys::gather([(run.offset, length)], bytes).then(|| FxBuildHasher.hash_one(bytes));
    _ = PIECE.try_with(|kept| kept.set(piece));
    digest
}

/// A few bytes from all over `extent`, which tell cheaply whether it has been rewritten.
pub fn sample(extent: Extent) -> Option<[u8; 128]> {
    let mut bytes = [0; 128];
    let step = extent.bytes().checked_sub(1)? as f64 / 15.0;
    let width = extent.width.min(8);
    let place = |index: u32| {
        let position = (step * f64::from(index)) as u64;
        let row = position / extent.width;
        let start = extent.row_start(row % extent.rows, row / extent.rows);
        (start.saturating_add((position % extent.width).min(extent.width - width)), width as usize)
    };
    sys::gather((0..16).map(place), &mut bytes[..16 * width as usize]).then_some(bytes)
}

fn subtract(extent: Extent, holes: &[Extent]) -> Vec<Extent> {
    if holes.is_empty() {
        return Vec::from_iter((extent.bytes() != 0).then_some(extent));
    }
    let mut holes: Vec<_> = holes.iter().flat_map(Extent::runs).collect();
    holes.sort_unstable_by_key(|hole| hole.start);
    let mut holes = holes.into_iter().peekable();
    let mut left = Vec::new();
    let mut covered = 0;
    for run in extent.runs() {
        let mut from = run.start.max(covered);
        while let Some(hole) = holes.next_if(|hole| hole.start < run.end) {
            left.extend((from < hole.start).then(|| Extent::linear(from, hole.start - from)));
            covered = covered.max(hole.end);
            from = from.max(covered);
        }
        left.extend((from < run.end).then(|| Extent::linear(from, run.end - from)));
    }
    left
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn subtraction_agrees_with_sets_of_bytes() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut any = || {
            let (width, rows) = (random.u64(1..9), random.u64(1..4));
            let row_pitch = width + random.u64(..5);
            Extent { rows, row_pitch, ..Extent::linear(random.u64(..30), width) }
        };
        let bytes = |extents: &[Extent]| -> BTreeSet<u64> {
            extents.iter().flat_map(Extent::runs).flatten().collect()
        };
        for _ in 0..3000 {
            let (extent, holes) = (any(), [any(), any(), any()]);
            assert_eq!(bytes(&subtract(extent, &holes)), &bytes(&[extent]) - &bytes(&holes));
        }
    }
}
