//! The places where a twin can report, and the memory that it can name.

use std::collections::BTreeSet;

use cltap_trace::sanitized::{Access, Memory, Place};

/// See `CLTAP_KEY` in `state.cl`.
pub const MAX_MARK_BITS: u32 = 10;
pub const PROBLEM_BITS: u32 = 4;
const MAX_SITES: usize = (1 << (32 - MAX_MARK_BITS - PROBLEM_BITS)) - 1;

pub struct Site {
    pub place: Place,
    pub role: Role,
    /// The kernel's objects that it may reach.
    pub objects: BTreeSet<usize>,
}

pub enum Role {
    Access(Access),
    /// With the dimensions of the image.
    Pixel(Access, usize),
    Barrier,
    KernelEnd,
    /// It decides who gets to the barrier at this place.
    Condition(Place),
}

#[derive(Default)]
pub struct Sites {
    /// Numbered from 1.
    all: Vec<Site>,
    /// The site of each mark, from 1. Sites that come too late for one have 0.
    marked: Vec<usize>,
    /// The kernel's own objects, and then its private and constant variables.
    pub objects: Vec<Memory>,
}

impl Sites {
    /// Gives the site as the twin's source spells it. `None` if there are too many.
    pub fn add(&mut self, site: Site, needs_mark: bool) -> Option<String> {
        self.all.push(site);
        let number = Some(self.all.len()).filter(|&number| number <= MAX_SITES)?;
        let gets_mark = needs_mark && self.marked.len() + 1 < 1 << MAX_MARK_BITS;
        self.marked.extend(gets_mark.then_some(number));
        let mark = if gets_mark { self.marked.len() } else { 0 };
        Some(format!("{:#x}u", number << (MAX_MARK_BITS + PROBLEM_BITS) | mark))
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, number: usize) -> Option<&Site> {
        self.all.get(number.checked_sub(1)?)
    }

    pub fn with_mark(&self, mark: usize) -> Option<&Site> {
        self.get(*self.marked.get(mark.checked_sub(1)?)?)
    }

    /// The bits that a cell needs for a mark.
    pub fn mark_bits(&self) -> u32 {
        (self.marked.len() + 2).next_power_of_two().ilog2().min(MAX_MARK_BITS)
    }
}
