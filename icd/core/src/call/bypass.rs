//! With recording off, a call that no hook needs goes straight to the driver.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cltap_api::{Function, arg};

use super::Process;

/// A state in which a hook needs calls that it otherwise has no use for.
pub struct Alarm(OnceLock<u32>);

/// The bits of the alarms that are raised.
static RAISED: AtomicU32 = AtomicU32::new(0);
/// Set for a function that may be bypassed, beside the alarms that stop that.
const ALLOWED: u32 = 1;

impl Alarm {
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Alarm {
        Alarm(OnceLock::new())
    }

    fn bit(&self) -> u32 {
        static USED: AtomicU32 = AtomicU32::new(1);
        *self.0.get_or_init(|| 1 << USED.fetch_add(1, Ordering::Relaxed))
    }

    pub fn set(&self, is_raised: bool) {
        if is_raised {
            RAISED.fetch_or(self.bit(), Ordering::Release);
        } else {
            RAISED.fetch_and(!self.bit(), Ordering::Release);
        }
    }

    pub fn is_raised(&self) -> bool {
        RAISED.load(Ordering::Acquire) & self.bit() != 0
    }
}

/// Which calls of one function may go round the hooks.
pub struct Bypass {
    alarms: AtomicU32,
    /// The queries that hooks act on, each as its [`bit`].
    queries: AtomicU64,
}

/// One function's queries have consecutive values, so few share a bit.
fn bit(query: u64) -> u64 {
    1 << (query % 64)
}

impl Bypass {
    pub const fn closed() -> Bypass {
        Bypass { alarms: AtomicU32::new(0), queries: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub fn is_open(&self, args: &[u64]) -> bool {
        let alarms = self.alarms.load(Ordering::Acquire);
        let is_wanted = |&query: &u64| self.queries.load(Ordering::Relaxed) & bit(query) != 0;
        alarms != 0
            && alarms & RAISED.load(Ordering::Relaxed) == 0
            && !args.get(1).is_some_and(is_wanted)
    }

    /// Opens it if the function's hooks need only some of its calls.
    pub fn open(&self, process: &Process, function: &Function) {
        let Some(hooks) = process.only_hooks_of(function) else { return };
        let is_query = arg::param_name.position_in(function) == Some(1);
        let mut alarms = ALLOWED;
        let mut queries = 0;
        for (_, link) in hooks {
            if let Some(names) = link.0.only_queries(function).filter(|_| is_query) {
                queries = names.iter().fold(queries, |all, &name| all | bit(name.into()));
            } else if let Some(alarm) = link.0.sleeps_until(function) {
                alarms |= alarm.bit();
            } else {
                return;
            }
        }
        self.queries.store(queries, Ordering::Relaxed);
        self.alarms.store(alarms, Ordering::Release);
    }

    pub fn close(&self) {
        // Without a needless write, a forked child goes on sharing the page.
        if self.alarms.load(Ordering::Relaxed) != 0 {
            self.alarms.store(0, Ordering::Relaxed);
        }
    }
}
