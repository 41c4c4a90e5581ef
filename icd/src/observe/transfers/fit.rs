//! Finds the pitch that explains where an upload's bytes came back.
//!
//! A byte that goes to a memory object and back is placed by four boxes: in host memory and in the
//! object for the upload, then in the object and in host memory for the download. A few snippets of
//! the upload are kept. One that turns up in the wrong place suggests a pitch for each box, and the
//! other snippets then vote.

use cltap_api::Extent;
use cltap_trace::note::{Shift, Side};
use memchr::memmem;

/// Two of the widest pixels.
const SNIPPET: usize = 32;
/// Data that repeats has a snippet in many places; this many on each side of its own are tried.
const SIGHTINGS: usize = 3;
const SIDES: [Side; 4] = [Side::UploadHost, Side::UploadMem, Side::DownloadMem, Side::DownloadHost];

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Begins at 0.
    pub host: Extent,
    pub device: Extent,
}

/// Snippets of an upload's host memory.
pub struct Sample {
    pub layout: Layout,
    length: usize,
    /// Ascending.
    offsets: Vec<u64>,
    bytes: Vec<u8>,
}

/// The boxes in the order of [`SIDES`].
#[derive(Clone, Copy)]
struct Journey {
    boxes: [Extent; 4],
    length: u64,
}

impl Journey {
    /// Which byte of a box is at `offset`, as x, row and slice, if a whole snippet fits there.
    fn locate(&self, side: usize, offset: u64) -> Option<[u64; 3]> {
        let extent = &self.boxes[side];
        let split = |offset: u64, count, pitch| match count {
            1 => Some((0, offset)),
            _ => Some((offset.checked_div(pitch).filter(|&index| index < count)?, offset % pitch)),
        };
        let (z, rest) =
            split(offset.checked_sub(extent.offset)?, extent.slices, extent.slice_pitch)?;
        let (y, x) = split(rest, extent.rows, extent.row_pitch)?;
        let runs_on = extent.row_pitch == extent.width && y + 1 < extent.rows;
        (x + self.length <= extent.width || runs_on).then_some([x, y, z])
    }

    /// The reverse. Where rows or slices overlap, nothing is known of what ends up there.
    fn place(&self, side: usize, point @ [x, y, z]: [u64; 3]) -> Option<u64> {
        let offset = self.boxes[side].row_start(y, z).checked_add(x)?;
        (self.locate(side, offset) == Some(point)).then_some(offset)
    }

    /// Where the snippet from `offset` of the upload's host memory lands in the download's.
    fn follow(&self, offset: u64) -> Option<u64> {
        self.place(3, self.locate(2, self.place(1, self.locate(0, offset)?)?)?)
    }

    /// If the box `side` alone took a snippet from `sent` to `found`: which of the box's bytes the
    /// snippet is, and where the driver had that byte.
    fn blame(&self, side: usize, sent: u64, found: u64) -> Option<([u64; 3], u64)> {
        let (uploaded, downloaded) = (self.locate(0, sent), self.locate(3, found));
        let (stored, fetched) = (|| self.place(1, uploaded?), || self.place(2, downloaded?));
        Some(match side {
            0 => (self.locate(1, fetched()?)?, sent),
            1 => (uploaded?, fetched()?),
            2 => (downloaded?, stored()?),
            _ => (self.locate(2, stored()?)?, found),
        })
    }

    /// The journeys, each with one box changed, that take a snippet from `sent` to `found`.
    fn variants(self, side: usize, sent: u64, found: u64) -> impl Iterator<Item = Journey> {
        let old = self.boxes[side];
        let pitches = self.blame(side, sent, found).and_then(|([x, y, z], offset)| {
            let start = offset.checked_sub(old.offset)?.checked_sub(x)?;
            let step = |distance: Option<u64>, steps: u64| {
                distance.filter(|&d| d != 0 && d.checked_rem(steps) == Some(0)).map(|d| d / steps)
            };
            Some([
                // Other rows in slices that follow them, or that stay; or other slices.
                step(Some(start), y + z * old.rows).map(|row| (row, row.saturating_mul(old.rows))),
                step(start.checked_sub(z * old.slice_pitch), y).map(|row| (row, old.slice_pitch)),
                step(start.checked_sub(y * old.row_pitch), z).map(|slice| (old.row_pitch, slice)),
            ])
        });
        pitches.into_iter().flatten().flatten().map(move |(row_pitch, slice_pitch)| {
            let mut journey = self;
            journey.boxes[side] = Extent { row_pitch, slice_pitch, ..old };
            journey
        })
    }
}

impl Sample {
    /// Takes about `count` snippets from the first `reach` bytes. `read` gathers offsets and lengths.
    pub fn take(
        layout: Layout,
        count: u64,
        reach: u64,
        read: impl FnOnce(&[u64], usize, &mut [u8]) -> bool,
    ) -> Option<Sample> {
        let host = Some(layout.host).filter(|host| host.bytes() != 0)?;
        let length = (host.width / 4).clamp(8, SNIPPET as u64).min(host.width);
        let span = host.span().end.min(reach);
        // Steps of the golden ratio spread evenly, and never fall in with a pattern of the data.
        let spread = |index: u64, range: u64| {
            ((u128::from(index.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * u128::from(range)) >> 64)
                as u64
        };
        let rows = host.rows.saturating_mul(host.slices);
        let rows_in_reach = rows.div_ceil(host.span().end.div_ceil(span));
        let in_row = |index: u64, row: u64| {
            let x = spread(index * 7, host.width.min(span) - length + 1);
            host.row_start(row % host.rows, row / host.rows).saturating_add(x)
        };
        // Under a much larger pitch, only the first rows come back, and only what was sent from
        // the offsets that padded rows start at.
        let early = (0..count / 4).map(|index| match rows {
            1 => span / 256 * index,
            _ => in_row(index, index.div_ceil(2) % rows),
        });
        let aligned =
            (1..=count * 3 / 8).map(|index| index << (span * 8 / 3 / count).max(1).ilog2());
        let anywhere = (0..count * 3 / 8).map(|i| in_row(count + i, spread(i + 1, rows_in_reach)));
        // A pitch that the upload ignored looks like one that the download added, but for the gaps.
        let gaps = (1..3).map(|row| host.row_start(row, 0).saturating_add(host.width - length / 2));
        let mut offsets: Vec<_> = early.chain(aligned).chain(anywhere).chain(gaps).collect();
        offsets.retain(|offset| offset.saturating_add(length) <= span);
        offsets.sort_unstable();
        offsets.dedup();
        let (length, mut bytes) = (length as usize, vec![0; offsets.len() * length as usize]);
        read(&offsets, length, &mut bytes).then_some(Sample { layout, length, offsets, bytes })
    }

    fn snippets(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.offsets.iter().copied().zip(self.bytes.chunks_exact(self.length))
    }

    fn journey(&self, download: Layout) -> Journey {
        let boxes = [self.layout.host, self.layout.device, download.device, download.host];
        Journey { boxes, length: self.length as u64 }
    }

    /// Whether a download looks as a wrong pitch would leave it: wrong, but for its first row.
    /// `read` is as for [`Sample::take`].
    pub fn may_be_shifted(
        &self,
        download: Layout,
        read: impl FnOnce(&[u64], usize, &mut [u8]) -> bool,
    ) -> bool {
        let journey = self.journey(download);
        let (places, snippets): (Vec<_>, Vec<_>) = self
            .snippets()
            .filter_map(|snippet| Some((journey.follow(snippet.0)?, snippet)))
            .unzip();
        let mut found = vec![0; places.len() * self.length];
        if places.is_empty() || !read(&places, self.length, &mut found) {
            return false;
        }
        let compared = places.iter().zip(snippets).zip(found.chunks_exact(self.length));
        let mut wrong = compared.filter(|((_, snippet), found)| snippet.1 != *found).peekable();
        let is_in_first_rows =
            |sent, place| sent < self.layout.host.width && place < download.host.width;
        wrong.peek().is_some()
            && !wrong.any(|((&place, snippet), _)| is_in_first_rows(snippet.0, place))
    }

    /// `received` is the download's host memory, or its start.
    pub fn fit(&self, download: Layout, received: &[u8]) -> Option<Shift> {
        let given = self.journey(download);
        let is_at = |journey: &Journey, (sent, bytes): (u64, &[u8])| {
            Some(received.get(journey.follow(sent)? as usize..)?.get(..self.length)? == bytes)
        };
        // A run of one pixel proves nothing, nor do bytes that another snippet has too.
        let is_flat = |bytes: &[u8]| (1..=bytes.len() / 2).any(|n| bytes.starts_with(&bytes[n..]));
        let is_witness = |snippet: (u64, &[u8])| {
            is_at(&given, snippet) != Some(true)
                && !is_flat(snippet.1)
                && self.snippets().filter(|other| other.1 == snippet.1).count() == 1
        };
        let witnesses: Vec<_> = self.snippets().filter(|&snippet| is_witness(snippet)).collect();
        let mut sightings = Vec::new();
        for &(sent, bytes) in &witnesses {
            let due = (given.follow(sent).unwrap_or(sent) as usize).min(received.len());
            let before = &received[..received.len().min(due + self.length - 1)];
            let before = memmem::rfind_iter(before, bytes).take(SIGHTINGS);
            let after = memmem::find_iter(&received[due..], bytes).take(SIGHTINGS);
            sightings.extend(before.chain(after.map(|at| due + at)).map(|at| (sent, at as u64)));
        }
        let votes = |journey: &Journey| {
            let ayes = witnesses.iter().filter(|&&snippet| is_at(journey, snippet) == Some(true));
            let noes = self.snippets().filter(|&snippet| is_at(journey, snippet) == Some(false));
            (ayes.count(), noes.count())
        };
        let best = |side: usize, from: Journey| {
            let variants = sightings.iter().flat_map(|&(sent, at)| from.variants(side, sent, at));
            variants.chain([from]).max_by_key(|journey| {
                let (ayes, noes) = votes(journey);
                let [new, old] = [journey, &given].map(|journey| journey.boxes[side]);
                let slices =
                    if old.slices > 1 { new.slice_pitch.abs_diff(old.slice_pitch) } else { 0 };
                (ayes, std::cmp::Reverse((noes, new.row_pitch.abs_diff(old.row_pitch), slices)))
            })
        };
        // The second round finds the slices that go with the first's rows. Of equals the last
        // wins, so the host's sides come last.
        let fitted = [2, 1, 3, 0].into_iter().filter_map(|side| {
            let journey = best(side, best(side, given)?)?;
            let ((ayes, noes), used) = (votes(&journey), journey.boxes[side]);
            // Slices that overlap on one side look like padded ones on the other.
            let holds_its_rows = used.row_pitch >= used.width
                && (used.slices == 1 || used.slice_pitch / used.rows >= used.row_pitch);
            (ayes >= 2 && noes * 4 <= ayes).then_some((
                (holds_its_rows, ayes.saturating_sub(noes)),
                Shift {
                    side: SIDES[side],
                    given: given.boxes[side],
                    row_pitch: used.row_pitch,
                    slice_pitch: used.slice_pitch,
                    witnesses: ayes as u32,
                },
            ))
        });
        fitted.max_by_key(|fit| fit.0).map(|fit| fit.1)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    /// Sends `data` through the four boxes, byte by byte, and fits the outcome to the `given` ones.
    fn round_trip(given: [Extent; 4], used: [Extent; 4], data: &[u8]) -> Option<Shift> {
        let copy = |from: &[u8], source: Extent, target: Extent, size: u64| {
            let mut to = vec![0; size as usize];
            for (y, z) in (0..source.slices).flat_map(|z| (0..source.rows).map(move |y| (y, z))) {
                let row = from.iter().skip(source.row_start(y, z) as usize);
                let place = to.iter_mut().skip(target.row_start(y, z) as usize);
                place.zip(row).take(source.width as usize).for_each(|(to, from)| *to = *from);
            }
            to
        };
        let stored = copy(data, used[0], used[1], given[1].span().end);
        let received = copy(&stored, used[2], used[3], given[3].span().end);
        fn reader(memory: &[u8]) -> impl FnOnce(&[u64], usize, &mut [u8]) -> bool {
            |offsets, length, into| {
                for (&offset, part) in offsets.iter().zip(into.chunks_mut(length)) {
                    part.copy_from_slice(&memory[offset as usize..][..length]);
                }
                true
            }
        }
        let upload = Layout { host: given[0], device: given[1] };
        let download = Layout { host: given[3], device: given[2] };
        let sample = Sample::take(upload, 32, u64::MAX, reader(data)).unwrap();
        sample
            .may_be_shifted(download, reader(&received))
            .then(|| sample.fit(download, &received))?
    }

    fn random_boxes(random: &mut Rng) -> [Extent; 4] {
        let width = random.u64(12..120) * random.choice([1, 2, 3, 4, 8, 16]).unwrap();
        let (rows, slices) = (random.u64(12..50), random.choice([1, 1, 3, 4]).unwrap());
        let [upload, device, download] = [(); 3].map(|()| {
            let row_pitch = width + random.choice([0, 0, 4, 52]).unwrap();
            Extent { offset: 0, width, rows, slices, row_pitch, slice_pitch: row_pitch * rows }
        });
        [upload, device, device, download]
    }

    fn noise(random: &mut Rng, extent: Extent) -> Vec<u8> {
        let mut data = vec![0; extent.span().end as usize];
        random.fill(&mut data);
        data
    }

    #[test]
    fn finds_the_pitches_that_were_used() {
        let mut random = Rng::with_seed(4);
        for _ in 0..300 {
            let (given, side) = (random_boxes(&mut random), random.choice([0, 3]).unwrap());
            let (mut used, old) = (given, given[side]);
            let only_slices = old.slices > 1 && random.bool();
            let padding = if only_slices { 0 } else { random.u64(1..old.width / 2) };
            let row_pitch = old.row_pitch + padding;
            let slice_pitch = row_pitch * (old.rows + u64::from(only_slices) * random.u64(1..4));
            used[side] = Extent { row_pitch, slice_pitch, ..old };
            let shift = round_trip(given, used, &noise(&mut random, given[0]));
            let shift = shift.unwrap_or_else(|| panic!("{given:?} {used:?}"));
            assert_eq!((shift.side, shift.row_pitch), (SIDES[side], row_pitch), "{used:?}");
            assert!(old.slices == 1 || shift.slice_pitch == slice_pitch, "{shift:?} {used:?}");
        }
    }

    #[test]
    fn finds_rows_padded_to_many_times_their_width_and_pitches_ignored() {
        let tight =
            Extent { offset: 0, width: 40, rows: 900, slices: 1, row_pitch: 40, slice_pitch: 0 };
        let with = |row_pitch| Extent { row_pitch, ..tight };
        for side in [0, 3] {
            for (given_pitch, used_pitch) in [(40, 1024), (64, 40)] {
                let [mut given, mut used] = [[tight; 4]; 2];
                (given[side], used[side]) = (with(given_pitch), with(used_pitch));
                let shift = round_trip(given, used, &noise(&mut Rng::with_seed(5), given[0]));
                assert_eq!(shift.map(|s| (s.side, s.row_pitch)), Some((SIDES[side], used_pitch)));
            }
        }
    }

    #[test]
    fn fits_a_gradient_under_a_black_band() {
        let (width, rows) = (3840, 540);
        let tight = Extent { offset: 0, width, rows, slices: 1, row_pitch: width, slice_pitch: 0 };
        let pixel = |x: u64, y: u64| if y < 100 { [0; 4] } else { [x as u8, y as u8, 0, 255] };
        let data: Vec<_> = (0..rows * 960).flat_map(|i| pixel(i % 960, i / 960)).collect();
        let used = [Extent { row_pitch: 4096, ..tight }, tight, tight, tight];
        assert_eq!(round_trip([tight; 4], used, &data).map(|shift| shift.row_pitch), Some(4096));
    }

    #[test]
    fn gives_no_verdict_on_sound_transfers_or_uniform_data() {
        let mut random = Rng::with_seed(6);
        for _ in 0..100 {
            let given = random_boxes(&mut random);
            assert_eq!(round_trip(given, given, &noise(&mut random, given[0])), None);
            let mut used = given;
            used[random.choice([0, 3]).unwrap()].row_pitch += 64;
            let pixels = [1, 2, 3, 255].repeat(given[0].span().end as usize / 4 + 1);
            assert_eq!(round_trip(given, used, &vec![7; pixels.len()]), None);
            assert_eq!(round_trip(given, used, &pixels), None, "{used:?}");
        }
    }
}
