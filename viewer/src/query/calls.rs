//! Pages of the call list.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::filter::Filter;
use crate::index::Index;
use crate::row::Row;

const MAX_ROWS: usize = 1000;
/// A search that has taken this long gives what it has, and where to go on.
const PATIENCE: Duration = Duration::from_millis(40);

#[derive(Clone, Copy, Deserialize)]
pub struct Window {
    /// The first call to consider.
    pub from: u64,
    pub count: usize,
    #[serde(default)]
    pub back: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Page {
    /// In the trace's order, whichever way the search went.
    pub rows: Vec<Row>,
    /// The `from` of the next page, unless this one reached the end.
    pub next: Option<u64>,
}

impl Index {
    pub fn page(&self, filter: &Filter, Window { from, count, back }: Window) -> Result<Page> {
        let started = Instant::now();
        let count = count.clamp(1, MAX_ROWS);
        let mut found = Vec::new();
        let mut next = None;
        let first = self.segment_of(from);
        let total = self.segments.len();
        let mut segments = if back { 0..total.min(first + 1) } else { first..total };
        while let Some(segment) = if back { segments.next_back() } else { segments.next() } {
            let Range { start, end } = self.segments[segment].calls;
            let calls =
                if back { start..end.min(from.saturating_add(1)) } else { start.max(from)..end };
            let matching = self.matching(filter, segment, calls)?;
            let room = count - found.len();
            if back {
                found.extend(matching.iter().rev().take(room))
            } else {
                found.extend(matching.iter().take(room))
            }
            let reached = match found.last() {
                Some(&last) if found.len() == count => last,
                _ if started.elapsed() < PATIENCE => continue,
                _ if back => start,
                _ => end.saturating_sub(1),
            };
            let last = self.range.map_or(0, |range| range[1]);
            next = if back {
                (reached > 1).then(|| reached - 1)
            } else {
                (reached < last).then(|| reached + 1)
            };
            break;
        }
        Ok(Page { rows: self.rows(found)?, next })
    }

    /// A full page, however long the search takes.
    pub fn search(&self, filter: &Filter, mut window: Window) -> Result<Page> {
        let mut rows = Vec::new();
        loop {
            let page = self.page(filter, window)?;
            window.count -= page.rows.len();
            rows.extend(page.rows);
            match page.next {
                Some(next) if window.count > 0 => window.from = next,
                next => {
                    rows.sort_by_key(|row| row.seq);
                    return Ok(Page { rows, next });
                }
            }
        }
    }

    fn matching(
        &self,
        filter: &Filter,
        segment: usize,
        calls: Range<u64>,
    ) -> Result<BTreeSet<u64>> {
        if calls.is_empty() {
            return Ok(BTreeSet::new());
        }
        let straddlers = self.straddlers.range(calls.clone()).map(|entry| entry.1);
        let admitted = straddlers.filter(|it| filter.admits(&it.facts, || it.row.text.clone()));
        let mut found: Vec<_> = admitted.map(|straddler| straddler.row.seq).collect();
        if filter.may_admit_any(&self.segments[segment].features) {
            self.each_call(segment, |walker, call| {
                if calls.contains(&call.seq)
                    && filter.admits(&walker.facts(call), || walker.text(call))
                {
                    found.push(call.seq);
                }
                ControlFlow::Continue(())
            })?;
        }
        Ok(found.into_iter().collect())
    }

    /// The rows of those of these calls that the trace has, in its order.
    pub fn rows(&self, calls: impl IntoIterator<Item = u64>) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        let mut wanted = BTreeMap::<usize, BTreeSet<u64>>::new();
        for seq in calls {
            match self.straddlers.get(&seq) {
                Some(straddler) => rows.push(straddler.row.clone()),
                None => _ = wanted.entry(self.segment_of(seq)).or_default().insert(seq),
            }
        }
        for (&segment, wanted) in wanted.range_mut(..self.segments.len()) {
            self.each_call(segment, |walker, call| {
                if wanted.remove(&call.seq) {
                    rows.push(walker.row(call));
                }
                if wanted.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        rows.sort_by_key(|row| row.seq);
        rows.dedup_by_key(|row| row.seq);
        Ok(rows)
    }
}
