//! What a segment's calls have, in a few kilobytes: it may say yes wrongly, but never no.

use std::hash::BuildHasher;

use cltap_api::Kind;
use rustc_hash::FxBuildHasher;

use crate::name::Name;
use crate::row::Facts;

const BITS: usize = 1 << 15;
/// Functions and failure have bits of their own, below this.
const EXACT_BITS: usize = 1024;

/// The highest number that each kind of object has been seen with.
pub type Highest = [u64; Kind::ALL.len()];

#[derive(Clone, Copy, Hash)]
pub enum Feature<'a> {
    Wrong,
    Function(usize),
    Thread(u32),
    Kernel(&'a str),
    OldObject(Name),
}

impl Feature<'_> {
    #[inline(always)]
    fn bit(self) -> usize {
        let hash = || FxBuildHasher.hash_one(self) as usize;
        match self {
            Feature::Wrong => 0,
            Feature::Function(id) => (id + 1) % EXACT_BITS,
            // Events are so many that they would drown the rest.
            Feature::OldObject(Name { kind: Kind::Event, .. }) => BITS / 2 + hash() % (BITS / 2),
            _ => EXACT_BITS + hash() % (BITS / 2 - EXACT_BITS),
        }
    }
}

#[derive(Clone)]
pub struct Features {
    bits: Box<[u64; BITS / 64]>,
    /// Objects are numbered in order, so those that are new in the segment need no bits.
    pub before: Highest,
    pub after: Highest,
}

impl Features {
    pub fn new(before: Highest) -> Features {
        Features { bits: Box::new([0; BITS / 64]), before, after: before }
    }

    #[inline(always)]
    fn set(&mut self, feature: Feature<'_>) {
        let bit = feature.bit();
        self.bits[bit / 64] |= 1 << (bit % 64);
    }

    pub fn has(&self, feature: Feature<'_>) -> bool {
        let bit = feature.bit();
        self.bits[bit / 64] & 1 << (bit % 64) != 0
    }

    pub fn has_object(&self, name: Name) -> bool {
        if name.number > self.before[name.kind as usize] {
            name.number <= self.after[name.kind as usize]
        } else {
            self.has(Feature::OldObject(name))
        }
    }

    #[inline]
    pub fn add(&mut self, facts: &Facts<'_>) {
        self.set(Feature::Function(facts.function.id));
        self.set(Feature::Thread(facts.thread));
        if facts.wrong {
            self.set(Feature::Wrong);
        }
        if let Some(name) = &facts.kernel {
            self.set(Feature::Kernel(name));
        }
        for &name in facts.objects.iter().chain(&facts.follows) {
            let kind = name.kind as usize;
            if name.number > self.before[kind] {
                self.after[kind] = self.after[kind].max(name.number)
            } else {
                self.set(Feature::OldObject(name))
            }
        }
    }
}
