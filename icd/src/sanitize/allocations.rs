//! Where each SVM and USM allocation lies.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use cltap_api::{Function, Role, arg};
use cltap_core::call::{Call, Hook, PerProcess, lock};

/// Sizes, by start address.
static LIVE: PerProcess<Mutex<BTreeMap<u64, u64>>> = PerProcess::new();

/// The allocation that this address lies in, or just past.
pub fn around(address: u64) -> Option<Range<u64>> {
    let live = lock(&LIVE);
    let (&start, &size) = live.range(..=address).next_back()?;
    (address - start <= size).then_some(start..start.saturating_add(size))
}

/// Each one's start and size, in order.
pub fn all() -> Vec<[u64; 2]> {
    lock(&LIVE).iter().map(|(&start, &size)| [start, size]).collect()
}

pub struct Recorder;

impl Hook for Recorder {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Allocate | Role::Free)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.role() == Role::Free {
            call.freed().for_each(|start| _ = lock(&LIVE).remove(&start));
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if call.role() == Role::Allocate && call.succeeded() {
            lock(&LIVE).insert(call.returned(), call.get(arg::size));
        }
    }
}
