//! With recording off, a call that no hook needs goes straight to the driver.

use std::sync::atomic::{AtomicU8, Ordering};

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

pub struct Bypass(AtomicU8);

impl Bypass {
    pub const fn new() -> Bypass {
        Bypass(AtomicU8::new(0))
    }

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        let alarms = self.0.load(Ordering::Relaxed);
        alarms != 0 && alarms & RAISED.load(Ordering::Relaxed) == 0
    }
}

/// Opens the way round each function whose hooks all sleep.
pub fn open(chains: &[Vec<Ranked>]) {
    for (function, chain) in builtin().functions.iter().zip(chains) {
        let alarms = chain.iter().try_fold(ALLOWED, |alarms, (_, link)| match link {
            Link::Hook(hook) => Some(alarms | hook.sleeps_until(function)? as u8),
            Link::Watch(_) => None,
        });
        for lane in &entry::ALL[function.id] {
            lane.bypass.0.store(alarms.unwrap_or(0), Ordering::Relaxed);
        }
    }
}

/// A forked child has settings of its own.
pub fn close() {
    let open =
        entry::ALL.iter().flatten().filter(|lane| lane.bypass.0.load(Ordering::Relaxed) != 0);
    open.for_each(|lane| lane.bypass.0.store(0, Ordering::Relaxed));
}
