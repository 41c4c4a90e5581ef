//! Changes to a text, given by its own offsets.

use std::ops::Range;

#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.0.push((range, text.into()));
    }

    /// Insertions at one place keep their order, and come ahead of a replacement that starts there.
    pub fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(offset..offset, text);
    }

    pub fn append(&mut self, later: Edits) {
        self.0.extend(later.0);
    }

    /// This part of `code` with the changes. `None` if they overlap, or reach outside it.
    pub fn apply(mut self, code: &str, part: Range<usize>) -> Option<String> {
        self.0.sort_by_key(|(range, _)| (range.start, range.end));
        // clang lists some expressions twice, such as the first of `a ?: b`.
        self.0.dedup_by(|later, earlier| later.0 == earlier.0 && !later.0.is_empty());
        let mut text = String::new();
        let mut copied_until = part.start;
        for (range, replacement) in &self.0 {
            text.extend([code.get(copied_until..range.start)?, replacement]);
            copied_until = range.end;
        }
        Some(text + code.get(copied_until..part.end)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_in_which_separate_edits_are_made_does_not_matter() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..500 {
            let code: String = (0..40).map(|_| random.lowercase()).collect();
            let mut starts: Vec<_> = (0..10).filter(|_| random.bool()).map(|n| 4 * n).collect();
            let mut expected = code.clone();
            for &start in starts.iter().rev() {
                expected.replace_range(start..start + 3, "<X");
            }
            random.shuffle(&mut starts);
            let mut edits = Edits::default();
            for start in starts {
                edits.replace(start..start + 3, "X");
                edits.insert(start, "<");
            }
            assert_eq!(edits.apply(&code, 0..40), Some(expected));
        }
    }

    #[test]
    fn overlapping_edits_give_nothing() {
        let mut edits = Edits::default();
        edits.replace(0..2, "");
        edits.replace(1..3, "");
        assert_eq!(edits.apply("abcd", 0..4), None);
    }
}
