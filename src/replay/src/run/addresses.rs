//! A kernel may store the address of a buffer or a variable as its result. That is another in each
//! run, and only the addresses of SVM and USM can be translated.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rangemap::RangeInclusiveSet;

use crate::addresses::{Addresses, may_be_address, word_around};
use crate::sys;

pub struct StoredAddresses {
    trace: PathBuf,
    /// Takes a pass over the trace, which few replays need.
    recorded: OnceCell<Addresses>,
    /// The replay's SVM and USM. Recorded pointers to those have been translated, and must match.
    allocations: RangeInclusiveSet<u64>,
}

impl StoredAddresses {
    pub fn new(trace: &Path) -> StoredAddresses {
        StoredAddresses {
            trace: trace.into(),
            recorded: OnceCell::new(),
            allocations: RangeInclusiveSet::new(),
        }
    }

    pub fn add_allocation(&mut self, start: u64, size: u64) {
        self.allocations.insert(start..=start.saturating_add(size));
    }

    /// Whether byte `at` is part of a word that is, on each side, an address of that side's process.
    pub fn explain(&self, expected: &[u8], actual: &[u8], at: usize) -> bool {
        let Some((then, now)) = word_around(expected, at).zip(word_around(actual, at)) else {
            return false;
        };
        may_be_address(then)
            && may_be_address(now)
            && !self.allocations.contains(&then)
            && self.recorded().is_near_known(then)
            && sys::is_mapped(now as usize)
    }

    fn recorded(&self) -> &Addresses {
        // What cannot be read explains no difference.
        self.recorded.get_or_init(|| Addresses::read(&self.trace).unwrap_or_default())
    }
}
