//! Knows when a thread is in one of the program's callbacks, where nothing may wait for the driver.

use std::cell::Cell;

use cltap_api::{Function, Role};

use crate::hook::{Call, Watch};

thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });

pub fn in_callback() -> bool {
    DEPTH.get() != 0
}

/// Runs a callback of our own.
pub fn inside(work: impl FnOnce()) {
    DEPTH.set(DEPTH.get() + 1);
    crate::log::guard(work);
    DEPTH.set(DEPTH.get() - 1);
}

pub struct Depth;

impl Watch for Depth {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Callback
    }

    fn before(&self, _: &mut Call<'_>) {
        DEPTH.set(DEPTH.get() + 1);
    }

    fn after(&self, _: &mut Call<'_>) {
        DEPTH.set(DEPTH.get() - 1);
    }
}
