//! Keeps as many checkpoints as fit a budget, evenly spaced.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::walk::{Checkpoint, Walker};

const BUDGET: usize = 128 << 20;

#[derive(Default)]
pub struct Checkpoints {
    /// By the segment that each is the start of, with its size.
    kept: BTreeMap<usize, (Arc<Checkpoint>, usize)>,
    bytes: usize,
    /// Only segments whose number has this many trailing zeros get one.
    sparseness: u32,
    /// Where the user last was, if that is far from any other.
    recent: Mutex<Option<(usize, Arc<Checkpoint>)>>,
}

impl Checkpoints {
    /// The walker is at the start of `segment`.
    pub fn offer(&mut self, segment: usize, walker: &Walker) {
        let size = walker.footprint();
        if size > BUDGET / 2 && segment > 0 {
            return;
        }
        while segment.trailing_zeros() >= self.sparseness {
            if self.bytes + size <= BUDGET || self.kept.len() <= 1 {
                self.kept.insert(segment, (Arc::new(walker.checkpoint()), size));
                self.bytes += size;
                return;
            }
            self.sparseness += 1;
            self.kept.retain(|segment, _| segment.trailing_zeros() >= self.sparseness);
            self.bytes = self.kept.values().map(|kept| kept.1).sum();
        }
    }

    pub fn remember(&self, segment: usize, walker: &Walker) {
        if walker.footprint() <= BUDGET / 2 {
            *lock(&self.recent) = Some((segment, Arc::new(walker.checkpoint())));
        }
    }

    /// The last one at or before `segment`.
    pub fn nearest(&self, segment: usize) -> Option<(usize, Arc<Checkpoint>)> {
        let (&start, (kept, _)) = self.kept.range(..=segment).next_back()?;
        let recent = lock(&self.recent).clone().filter(|r| (start..=segment).contains(&r.0));
        Some(recent.unwrap_or_else(|| (start, kept.clone())))
    }
}
