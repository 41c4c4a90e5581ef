//! A set of address ranges, which may overlap.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Default)]
pub struct Ranges {
    /// Ends, by start and tag.
    ends: BTreeMap<(u64, u64), u64>,
    /// Bounds how far back a range that overlaps another can start.
    longest: u64,
}

impl Ranges {
    /// `tag` tells apart ranges with one start.
    pub fn insert(&mut self, range: Range<u64>, tag: u64) {
        self.longest = self.longest.max(range.end.saturating_sub(range.start));
        self.ends.insert((range.start, tag), range.end);
    }

    pub fn remove(&mut self, start: u64, tag: u64) {
        self.ends.remove(&(start, tag));
        if self.ends.is_empty() {
            self.longest = 0;
        }
    }

    pub fn overlaps(&self, range: &Range<u64>) -> bool {
        let candidates = (range.start.saturating_sub(self.longest), 0)..(range.end, 0);
        !range.is_empty() && self.ends.range(candidates).rev().any(|(_, &end)| end > range.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_list() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut ranges, mut list) = (Ranges::default(), Vec::new());
        for tag in 0..5000 {
            let start = random.u64(..300);
            let range = start..start + random.u64(1..40);
            let meets =
                |(other, _): &(Range<u64>, u64)| other.start < range.end && start < other.end;
            assert_eq!(ranges.overlaps(&range), list.iter().any(meets));
            ranges.insert(range.clone(), tag);
            list.push((range, tag));
            while list.len() > random.usize(..12) {
                let (gone, tag) = list.swap_remove(random.usize(..list.len()));
                ranges.remove(gone.start, tag);
            }
        }
    }
}
