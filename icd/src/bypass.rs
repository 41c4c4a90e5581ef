//! With recording off, a call that no hook needs goes straight to the driver.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use cltap_api::builtin;

use crate::entry;
use crate::hook::{Link, Ranked};

/// A state in which a hook needs calls that it otherwise has no use for.
#[derive(Clone, Copy)]
pub enum Alarm {
    UnsetUserEvent = 1,
    SharedSurface = 2,
    HeldRelease = 4,
    TornDown = 8,
    DisguisedEvent = 16,
    CopiedSurface = 32,
}

static RAISED: AtomicU8 = AtomicU8::new(0);
/// Set for a function that may be bypassed, beside the alarms that stop that.
const ALLOWED: u8 = 0x80;

impl Alarm {
    pub fn set(self, raised: bool) {
        match raised {
            true => RAISED.fetch_or(self as u8, Ordering::Release),
            false => RAISED.fetch_and(!(self as u8), Ordering::Release),
        };
    }

    pub fn is_raised(self) -> bool {
        RAISED.load(Ordering::Acquire) & self as u8 != 0
    }
}

pub struct Bypass {
    alarms: AtomicU8,
    /// The queries that hooks act on, each as its [`bit`].
    queries: AtomicU64,
}

/// One function's queries have consecutive values, so few share a bit.
fn bit(query: u64) -> u64 {
    1 << (query % 64)
}

impl Bypass {
    pub const fn new() -> Bypass {
        Bypass { alarms: AtomicU8::new(0), queries: AtomicU64::new(0) }
    }

    #[inline(always)]
    pub fn is_open(&self, args: &[u64]) -> bool {
        let alarms = self.alarms.load(Ordering::Acquire);
        alarms != 0
            && alarms & RAISED.load(Ordering::Relaxed) == 0
            && args
                .get(1)
                .is_none_or(|&query| self.queries.load(Ordering::Relaxed) & bit(query) == 0)
    }
}

/// Opens the way round each function whose hooks need only some of its calls.
pub fn open(chains: &[Vec<Ranked>]) {
    for (function, chain) in builtin().functions.iter().zip(chains) {
        let is_query = function.param("param_name") == Some(1);
        let needs = chain.iter().try_fold((ALLOWED, 0), |(alarms, queries), (_, link)| {
            let (alarm, asked) = match link {
                Link::Hook(hook) => (hook.sleeps_until(function), hook.only_queries(function)),
                Link::Watch(watch) => (None, watch.only_queries(function)),
            };
            Some(match asked.filter(|_| is_query) {
                Some(asked) => {
                    (alarms, asked.iter().fold(queries, |all, &query| all | bit(query.into())))
                }
                None => (alarms | alarm? as u8, queries),
            })
        });
        let (alarms, queries) = needs.unwrap_or_default();
        for lane in &entry::ALL[function.id] {
            lane.bypass.queries.store(queries, Ordering::Relaxed);
            lane.bypass.alarms.store(alarms, Ordering::Release);
        }
    }
}

/// A forked child has settings of its own.
pub fn close() {
    let open =
        entry::ALL.iter().flatten().filter(|lane| lane.bypass.alarms.load(Ordering::Relaxed) != 0);
    open.for_each(|lane| lane.bypass.alarms.store(0, Ordering::Relaxed));
}
