//! Remembers what each search has read, so that a loop's calls need none.
//!
//! A search follows pointers, and each load waits for the one before. If every word that it read
//! still has its value, it would find the same line, and those loads need not wait for each other.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

const WORD: usize = size_of::<usize>();
/// A longer trail would save little.
const MAX_WORDS: usize = 128;
const MAX_TRAILS: usize = 1024;

#[derive(Clone, Copy, Hash, PartialEq)]
struct Word {
    address: usize,
    /// The bits that were read, and their value.
    mask: usize,
    value: usize,
}

/// What one search has read, in that order.
#[derive(Clone, Default, Hash, PartialEq)]
pub struct Trail {
    words: Vec<Word>,
    /// It has read more than that, or its result depends on something else.
    is_partial: bool,
}

impl Trail {
    /// # Safety
    /// The bytes must be readable.
    pub unsafe fn add(&mut self, start: usize, length: usize) {
        self.is_partial |= self.words.len() + length / WORD >= MAX_WORDS;
        if self.is_partial {
            return;
        }
        let bytes = start..start + length;
        for address in (start - start % WORD..bytes.end).step_by(WORD) {
            let mask =
                std::array::from_fn(|at| if bytes.contains(&(address + at)) { 0xff } else { 0 });
            let mask = usize::from_ne_bytes(mask);
            // SAFETY: an aligned word lies in one page, and a byte of this one is readable.
            let value = unsafe { (address as *const usize).read_volatile() } & mask;
            self.words.push(Word { address, mask, value });
        }
    }

    pub fn mark_partial(&mut self) {
        self.is_partial = true;
    }
}

struct Remembered {
    /// The thread's state, where the trail begins.
    state: usize,
    trail: Trail,
    place: u16,
    /// The position of the other one that last came after it.
    next: usize,
}

impl Remembered {
    /// # Safety
    /// As for [`Trails::find`].
    #[inline(always)]
    unsafe fn holds(&self, state: usize) -> bool {
        let is_same = |word: &Word| {
            // SAFETY: the words before it have shown that a search would read it too.
            unsafe { (word.address as *const usize).read_volatile() & word.mask == word.value }
        };
        self.state == state && self.trail.words.iter().all(is_same)
    }
}

#[derive(Default)]
pub struct Trails {
    all: Vec<Remembered>,
    /// By a hash of the trail.
    positions: FxHashMap<u64, usize>,
    latest: usize,
    /// That of the search that is under way.
    new: Trail,
}

impl Trails {
    /// The place, if this call is from where the last was, or from where the next was last time.
    ///
    /// # Safety
    /// `state` must be the calling thread's, and safe to search with plain loads.
    #[inline(always)]
    pub unsafe fn find(&mut self, state: usize) -> Option<u16> {
        let candidates = [self.latest, self.all.get(self.latest)?.next];
        // SAFETY: the caller vouches for the state.
        self.latest = candidates.into_iter().find(|&at| unsafe { self.all[at].holds(state) })?;
        Some(self.all[self.latest].place)
    }

    /// An empty trail, for a search to fill.
    pub fn begin(&mut self) -> &mut Trail {
        self.new.words.clear();
        self.new.is_partial = false;
        &mut self.new
    }

    /// That search has found `place`.
    pub fn end(&mut self, state: usize, place: u16) {
        if self.new.is_partial {
            return;
        }
        if self.all.len() == MAX_TRAILS {
            self.all.clear();
            self.positions.clear();
        }
        let hash = FxBuildHasher.hash_one((state, &self.new));
        let position = *self.positions.entry(hash).or_insert_with(|| {
            let next = self.all.len();
            self.all.push(Remembered { state, trail: self.new.clone(), place, next });
            next
        });
        if let Some(before) = self.all.get_mut(self.latest) {
            before.next = position;
        }
        self.latest = position;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trail_holds_until_a_byte_that_it_read_changes() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let mut memory = [0_usize; 8];
            let bytes = memory.as_mut_ptr().cast::<u8>();
            let (start, length) = (random.usize(..32), random.usize(1..24));
            let changed = random.usize(..size_of_val(&memory));
            let mut trails = Trails::default();
            // SAFETY: all of it lies in `memory`.
            unsafe {
                trails.begin().add(bytes as usize + start, length);
                trails.end(1, 7);
                assert_eq!([trails.find(1), trails.find(2)], [Some(7), None]);
                bytes.add(changed).write(1);
                assert_eq!(trails.find(1).is_none(), (start..start + length).contains(&changed));
            }
        }
    }
}
