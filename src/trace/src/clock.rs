//! The clock that orders records across threads.

#[cfg(target_arch = "x86")]
use std::arch::x86 as processor;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64 as processor;

use crate::sys;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Nanoseconds of the system's monotonic clock.
    Monotonic = 0,
    /// The processor's time-stamp counter, at less than half the cost.
    Counter = 1,
}

impl Clock {
    pub(crate) fn fastest() -> Clock {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        {
            const INVARIANT_COUNTER: u32 = 1 << 8;
            #[allow(unused_unsafe, reason = "safe only since Rust 1.94")]
            // SAFETY: every processor with SSE2 has this leaf.
            let power = unsafe { processor::__cpuid(0x8000_0007) };
            if power.edx & INVARIANT_COUNTER != 0 && sys::trusts_counter() {
                return Clock::Counter;
            }
        }
        Clock::Monotonic
    }

    #[inline(always)]
    pub fn now(self) -> u64 {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if self == Clock::Counter {
            // SAFETY: reading the counter has no preconditions.
            return unsafe { processor::_rdtsc() };
        }
        sys::monotonic_ns()
    }

    /// Ticks and monotonic nanoseconds of one moment: the tightest of a few tries, since the
    /// thread may be preempted between the two.
    pub(crate) fn reading(self) -> (u64, u64) {
        let bracket = |_| {
            let (before, ns) = (self.now(), sys::monotonic_ns());
            (self.now().saturating_sub(before), before, ns)
        };
        let (width, before, ns) = (0..3).map(bracket).min().unwrap_or_default();
        (before + width / 2, ns)
    }
}
