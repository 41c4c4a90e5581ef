//! The clock that orders records across threads.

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
        #[cfg(target_arch = "x86_64")]
        {
            const INVARIANT_COUNTER: u32 = 1 << 8;
            #[allow(unused_unsafe, reason = "safe only since Rust 1.94")]
            // SAFETY: every x86-64 processor has this leaf.
            let power = unsafe { std::arch::x86_64::__cpuid(0x8000_0007) };
            if power.edx & INVARIANT_COUNTER != 0 && sys::trusts_counter() {
                return Clock::Counter;
            }
        }
        Clock::Monotonic
    }

    #[inline(always)]
    pub fn now(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Clock::Counter {
            // SAFETY: reading the counter has no preconditions.
            return unsafe { std::arch::x86_64::_rdtsc() };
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
