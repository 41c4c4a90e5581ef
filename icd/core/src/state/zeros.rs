//! Zeroed memory. A large block costs nothing until it is written.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

pub struct Zeros {
    start: NonNull<u8>,
    layout: Layout,
}

impl Zeros {
    /// `None` for no bytes, or for more than there is memory for.
    pub fn new(size: u64) -> Option<Zeros> {
        let size = usize::try_from(size).ok().filter(|&size| size > 0)?;
        // With any more alignment, the allocator would write the zeros itself.
        let layout = Layout::from_size_align(size, 2 * size_of::<usize>()).ok()?;
        // SAFETY: the size is not zero.
        Some(Zeros { start: NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?, layout })
    }

    pub fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: they are ours, and initialised.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.layout.size()) }
    }
}

impl Drop for Zeros {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}
