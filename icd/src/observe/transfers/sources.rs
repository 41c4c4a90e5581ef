//! Fingerprints the source of each non-blocking write, and again before the program can learn that
//! the write is over. Whether it could know already is for the rule to say, so a needless look is
//! harmless.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::{Extent, Use};
use cltap_core::call::{Call, Thread, lock};
use cltap_core::state::{host_bytes, new_ticket};
use cltap_core::sys;
use cltap_trace::Note;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Enqueued, Host};

/// A source of more than `PIECES` × `PIECE` bytes is sampled in that many places.
const PIECES: u64 = 16;
const PIECE: u64 = 64;

type Fingerprint = fn(Host<'_>, &Extent) -> Option<u64>;

struct Rigour {
    /// A write that this many newer ones follow gets a last look.
    watched: usize,
    looks: u32,
    fingerprint: Fingerprint,
}

const DEFAULT: Rigour = Rigour { watched: 32, looks: 4, fingerprint: sampled };
const VERIFY: Rigour = Rigour { watched: 1024, looks: 64, fingerprint: exact };

fn rigour(thread: &Thread) -> &'static Rigour {
    if thread.process.settings.verify { &VERIFY } else { &DEFAULT }
}

struct Source {
    ticket: u64,
    command: Enqueued,
    extent: Extent,
    fingerprint: u64,
    looks: u32,
}

impl Source {
    /// Notes it if `now` differs.
    fn is_still(&self, now: Option<u64>, thread: &Thread) -> bool {
        if now != Some(self.fingerprint) {
            thread.note(&Note::SourceChanged { ticket: self.ticket, is_gone: now.is_none() });
        }
        now == Some(self.fingerprint)
    }
}

#[derive(Default)]
pub struct Sources {
    /// Oldest first.
    watched: Mutex<VecDeque<Source>>,
    any: AtomicBool,
}

impl Sources {
    pub fn is_empty(&self) -> bool {
        !self.any.load(Ordering::Relaxed)
    }

    fn edit(&self, edit: impl FnOnce(&mut VecDeque<Source>)) {
        let mut watched = lock(&self.watched);
        edit(&mut watched);
        self.any.store(!watched.is_empty(), Ordering::Relaxed);
    }

    /// Starts on a non-blocking call that has succeeded, if it reads host memory.
    pub fn watch(&self, call: &Call<'_>) {
        let thread = call.thread();
        let rigour = rigour(thread);
        let Some(extent) = host_bytes(call, Use::Reads) else {
            return;
        };
        // A copy's source may be device memory, which has pages only at times.
        let is_upload = call.function().mem_regions().next().is_some();
        let host = if is_upload { Host::Given(call) } else { Host::MayBeGone };
        let Some(fingerprint) = (rigour.fingerprint)(host, &extent) else { return };
        let ticket = new_ticket();
        let command = Enqueued::by(call);
        thread.note(&Note::Watched { ticket });
        self.edit(|watched| {
            // For an earlier write from the same bytes, this is a look that costs nothing.
            let same = watched.iter().position(|source| source.extent == extent);
            if let Some(earlier) = same.and_then(|position| watched.remove(position)) {
                earlier.is_still(Some(fingerprint), thread);
            } else if watched.len() == rigour.watched
                && let Some(oldest) = watched.pop_front()
            {
                oldest.is_still((rigour.fingerprint)(Host::MayBeGone, &oldest.extent), thread);
            }
            watched.push_back(Source { ticket, command, extent, fingerprint, looks: 0 });
        });
    }

    pub fn look(&self, thread: &Thread) {
        if self.is_empty() {
            return;
        }
        self.edit(|watched| {
            let together =
                if thread.process.settings.verify { None } else { sampled_together(watched) };
            let mut together = together.into_iter().flatten();
            let rigour = rigour(thread);
            watched.retain_mut(|source| {
                let now = together
                    .next()
                    .or_else(|| (rigour.fingerprint)(Host::MayBeGone, &source.extent));
                source.looks += 1;
                source.is_still(now, thread) && source.looks < rigour.looks
            });
        });
    }

    pub fn forget(&self, is_over: impl Fn(Enqueued) -> bool) {
        if !self.is_empty() {
            self.edit(|watched| watched.retain(|source| !is_over(source.command)));
        }
    }
}

/// The runs of memory that hold `count` of the box's bytes from its byte `first` on.
fn runs(extent: &Extent, mut first: u64, count: u64) -> impl Iterator<Item = (u64, usize)> {
    let end = first.saturating_add(count).min(extent.bytes());
    std::iter::from_fn(move || {
        // Most sources are one row, and a division costs more than the rest.
        let divide = |a: u64, b: u64| if a < b { (0, a) } else { (a / b, a % b) };
        let (row, x) = (first < end).then(|| divide(first, extent.width))?;
        let (slice, row) = divide(row, extent.rows);
        let length = (extent.width - x).min(end - first);
        first += length;
        let start = extent.row_start(row, slice);
        Some((start.saturating_add(x), length as usize))
    })
}

/// Where a box's sample is, and its length.
fn sample_of(extent: &Extent) -> (impl Iterator<Item = (u64, usize)>, usize) {
    let total = extent.bytes();
    // Narrow rows get shorter pieces, which keeps the number of runs down.
    let (count, piece) =
        if total <= PIECES * PIECE { (1, total) } else { (PIECES, extent.width.min(PIECE)) };
    let step = (total - piece) / (PIECES - 1);
    let start = move |index| if index == count - 1 { total - piece } else { index * step };
    let places = (0..count).flat_map(move |index| runs(extent, start(index), piece));
    (places, (count * piece) as usize)
}

fn sampled(host: Host<'_>, extent: &Extent) -> Option<u64> {
    let (places, length) = sample_of(extent);
    let bytes = &mut [0; (PIECES * PIECE) as usize][..length];
    host.read(extent, places, bytes).then(|| xxh3_64(bytes))
}

/// [`sampled`] for each source, with few system calls. `None` if any is gone.
fn sampled_together(sources: &VecDeque<Source>) -> Option<Vec<u64>> {
    let lengths = || sources.iter().map(|source| sample_of(&source.extent).1);
    let places = sources.iter().flat_map(|source| sample_of(&source.extent).0);
    let mut bytes = vec![0; lengths().sum()];
    let mut rest = sys::gather(places, &mut bytes).then_some(&bytes[..])?;
    lengths().map(|length| rest.split_off(..length).map(xxh3_64)).collect()
}

fn exact(host: Host<'_>, extent: &Extent) -> Option<u64> {
    const PART: u64 = 256 << 10;
    let total = extent.bytes();
    let mut bytes = vec![0; total.min(PART) as usize];
    (0..total.max(1)).step_by(PART as usize).try_fold(0, |so_far, first| {
        let part = &mut bytes[..(total - first).min(PART) as usize];
        host.read(extent, runs(extent, first, PART), part).then(|| xxh3_64_with_seed(part, so_far))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_follow_the_rows_and_not_the_gaps() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (width, rows, slices) = (random.u64(1..3000), random.u64(1..70), random.u64(1..4));
            let row_pitch = width + random.u64(1..9);
            let slice_pitch = rows * row_pitch + random.u64(0..9);
            let mut memory = vec![0_u8; (slices * slice_pitch) as usize];
            let shape = Extent { offset: 0, width, rows, slices, row_pitch, slice_pitch };
            let extent = shape.at(memory.as_ptr() as u64);
            let mut notices = |fingerprint: Fingerprint, offset: u64| {
                let before = fingerprint(Host::MayBeGone, &extent).unwrap();
                std::hint::black_box(&mut memory)[offset as usize] ^= 1;
                fingerprint(Host::MayBeGone, &extent).unwrap() != before
            };
            let row = shape.row_start(random.u64(..rows), random.u64(..slices));
            assert!(notices(exact, row + random.u64(..width)));
            assert!(notices(sampled, 0) && notices(sampled, shape.span().end - 1));
            assert!(!notices(exact, row + width) && !notices(sampled, row + width));
        }
    }
}
