//! Objects that a workaround makes. The trace shows their release, as it does their creation.

use crate::below::Below;
use crate::driver::Alive;

pub struct Owned {
    handle: u64,
    release: usize,
    below: Below,
}

impl Owned {
    /// # Safety
    /// `args` must be valid for the function `create`, whose objects `release` takes.
    pub unsafe fn new(
        below: Below,
        create: usize,
        args: &[u64],
        release: usize,
    ) -> Result<Owned, i32> {
        // SAFETY: passed on.
        Ok(Owned { handle: unsafe { below.call(create, args) }?, release, below })
    }

    pub fn handle(&self) -> u64 {
        self.handle
    }

    pub fn object(&self) -> Alive {
        // SAFETY: callers use it while they have `self`.
        unsafe { Alive::new(self.handle) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        _ = unsafe { self.below.call(self.release, &[self.handle]) };
    }
}
