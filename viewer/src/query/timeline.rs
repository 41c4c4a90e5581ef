//! The spans in a stretch of time, as fine as its width in pixels can show.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::index::Index;
use crate::span::{Lane, Lanes, Span};

/// Spans closer than this merge.
const PIXELS: u64 = 3;
/// This many segments are read again at most; summaries stand in for the rest.
const MAX_READS: usize = 5;
const MAX_LANES: usize = 200;

#[derive(Deserialize)]
pub struct View {
    from: u64,
    to: u64,
    width: u16,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Spans"))]
pub struct Timeline {
    lanes: Vec<(Lane, Vec<Span>)>,
    lanes_left_out: usize,
}

impl Index {
    /// `stalls` are the calls that stall findings name.
    pub fn timeline(&self, View { from, to, width }: View, stalls: &[u64]) -> Result<Timeline> {
        let most = (u64::from(width) / PIXELS).clamp(1, 2000);
        let grain = to.saturating_sub(from) / most;
        let is_end = |segment: usize| self.at_end && segment + 1 == self.segments.len();
        let shows_stall = |segment| is_end(segment) && !stalls.is_empty();
        let is_in_view = |&number: &usize| {
            let [start, end] = self.segments[number].extent;
            start <= to && end >= from
        };
        let in_view: Vec<_> = (0..self.segments.len()).filter(is_in_view).collect();
        let mut coarse = in_view.clone();
        coarse.retain(|&number| {
            self.segments[number].grain > grain.saturating_mul(2) || shows_stall(number)
        });
        coarse.sort_by_key(|&number| Reverse((shows_stall(number), self.segments[number].grain)));
        coarse.truncate(MAX_READS);

        let mut lanes = Lanes::default();
        for number in in_view {
            if !coarse.contains(&number) {
                lanes.take_from(&self.segments[number].spans, [from, to]);
                continue;
            }
            let mut walker = self.walker(number)?;
            walker.spans = Some(Lanes::default());
            self.walk(&mut walker, number, |_, _| ControlFlow::Continue(()))?;
            let mut spans = walker.spans.take().unwrap_or_default();
            if is_end(number) {
                walker.add_unfinished(&mut spans, stalls);
            }
            lanes.take_from(&spans, [from, to]);
        }
        lanes.coarsen(grain, most as usize);
        let lanes_left_out = lanes.0.len().saturating_sub(MAX_LANES);
        Ok(Timeline { lanes: lanes.0.into_iter().take(MAX_LANES).collect(), lanes_left_out })
    }
}
