//! Times a loop and counts the calls that it makes.

use crate::cl;
use anyhow::Result;
use std::time::{Duration, Instant};

pub struct Timing {
    pub elapsed: Duration,
    pub steps: u64,
    pub calls: u64,
}

impl Timing {
    /// Times `work` on this thread, taking each call as a step.
    pub fn of_calls(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let before = cl::calls_made();
        let start = Instant::now();
        work()?;
        let elapsed = start.elapsed();
        let calls = cl::calls_made() - before;
        Ok(Self { elapsed, steps: calls, calls })
    }

    /// Times `work(steps)` after a short untimed run, in which a driver compiles and allocates.
    pub fn of_steps(steps: u64, mut work: impl FnMut(u64) -> Result<()>) -> Result<Self> {
        work(steps.div_ceil(100))?;
        Ok(Self { steps, ..Self::of_calls(|| work(steps))? })
    }
}

/// The `index`th of a fixed series of values that do not compress as a counter would.
pub fn varied(index: u64) -> u32 {
    let spread = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((spread ^ (spread >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}
