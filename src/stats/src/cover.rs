//! How much time overlapping intervals cover.

/// Intervals whose beginnings and ends come in order of time.
#[derive(Clone, Copy, Default)]
pub struct Ordered {
    open: u32,
    since: u64,
    closed: u64,
}

impl Ordered {
    #[inline]
    pub fn begin(&mut self, time: u64) {
        if self.open == 0 {
            self.since = self.since.max(time);
        }
        self.open += 1;
    }

    #[inline]
    pub fn end(&mut self, time: u64) {
        self.closed = self.until(time);
        self.since = self.since.max(time);
        self.open = self.open.saturating_sub(1);
    }

    #[inline]
    pub fn until(&self, time: u64) -> u64 {
        self.closed + if self.open > 0 { time.saturating_sub(self.since) } else { 0 }
    }
}

/// This many intervals are kept open to those that come late.
const WINDOW: usize = 1 << 18;

/// Intervals that come roughly in order.
#[derive(Default)]
pub struct Unordered {
    recent: Vec<(u64, u64)>,
    settled: u64,
    settled_until: u64,
    span: Option<(u64, u64)>,
}

impl Unordered {
    #[inline]
    pub fn add(&mut self, start: u64, end: u64) {
        let (first, last) = self.span.unwrap_or((start, end));
        self.span = Some((first.min(start), last.max(end)));
        self.recent.push((start, end));
        if self.recent.len() == 2 * WINDOW {
            self.settle(WINDOW);
        }
    }

    fn settle(&mut self, count: usize) {
        self.recent.sort();
        for (start, end) in self.recent.drain(..count) {
            self.settled += end.saturating_sub(start.max(self.settled_until));
            self.settled_until = self.settled_until.max(end);
        }
    }

    /// The time covered, and the rest of the time from the first start to the last end.
    pub fn covered_and_gaps(mut self) -> (u64, u64) {
        self.settle(self.recent.len());
        (self.settled, self.span.map_or(0, |(first, last)| last - first) - self.settled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_marking_every_moment() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let mut marked = [false; 120];
            let mut edges = Vec::new();
            let mut ordered = Ordered::default();
            let mut unordered = Unordered::default();
            for _ in 0..random.u32(..12) {
                let start = random.usize(..100);
                let end = start + random.usize(..20);
                marked[start..end].fill(true);
                edges.extend([(start as u64, false), (end as u64, true)]);
                unordered.add(start as u64, end as u64);
            }
            edges.sort_unstable();
            for &(time, ends) in &edges {
                if ends { ordered.end(time) } else { ordered.begin(time) }
            }
            let covered = marked.iter().filter(|&&marked| marked).count() as u64;
            let span = edges.last().map_or(0, |last| last.0 - edges[0].0);
            assert_eq!(ordered.until(200), covered);
            assert_eq!(unordered.covered_and_gaps(), (covered, span - covered));
        }
    }

    #[test]
    fn a_long_run_is_exact_in_bounded_memory() {
        let mut cover = Unordered::default();
        let count = 3 * WINDOW as u64;
        for index in 0..count {
            cover.add((index ^ 63) * 10, (index ^ 63) * 10 + 3);
        }
        assert!(cover.recent.len() < 2 * WINDOW);
        assert_eq!(cover.covered_and_gaps(), (3 * count, 7 * (count - 1)));
    }
}
