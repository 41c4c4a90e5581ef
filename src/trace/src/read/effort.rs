//! Bounds the work that is not in step with the records: one short record can stand for a launch
//! with thousands of arguments, or send a rule over every pending command.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::Reader;
use crate::Error;

const ALLOWANCE: u64 = 1 << 28;
const PER_BYTE: u64 = 512;

/// What is left to spend; 0 once it is overdrawn. Only the reader's own thread changes it.
pub struct Effort(AtomicU64);

impl Clone for Effort {
    fn clone(&self) -> Effort {
        Effort(self.0.load(Relaxed).into())
    }
}

impl Effort {
    pub const LIMIT: Error = Error::Limit("the work that a file of this size may cause");

    pub fn for_file(size: u64) -> Effort {
        Effort(size.saturating_mul(PER_BYTE).saturating_add(ALLOWANCE).into())
    }

    #[inline(always)]
    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) == 0
    }
}

impl Reader {
    /// Counts bytes that are set aside, or items that are looked at. Past the limit, the next step
    /// is an error. A live trace is the user's own, and has no limit.
    #[cold]
    pub fn spend(&self, units: usize) {
        if !self.trace.is_live() {
            self.effort.0.store(self.effort.0.load(Relaxed).saturating_sub(units as u64), Relaxed);
        }
    }

    /// Whether the limit has been reached. A step that may spend without end stops then.
    pub fn is_spent(&self) -> bool {
        self.effort.is_spent()
    }
}
