//! Other modules' thread-local data.

use std::sync::atomic::AtomicUsize;

/// A module's thread-local variables.
#[derive(Clone, Copy)]
pub struct Locals {
    pub(super) module_id: usize,
    pub(super) bytes: usize,
}

impl Locals {
    pub fn words(&self) -> usize {
        self.bytes / size_of::<usize>()
    }

    /// They last as long as the thread, if the module stays loaded.
    pub fn of_this_thread(&self) -> &'static [AtomicUsize] {
        unsafe extern "C" {
            fn __tls_get_addr(module_and_offset: &[usize; 2]) -> *const AtomicUsize;
        }
        // SAFETY: the dynamic linker gave the module's id and the size of its variables.
        unsafe {
            let start = __tls_get_addr(&[self.module_id, 0]);
            if start.is_aligned() { std::slice::from_raw_parts(start, self.words()) } else { &[] }
        }
    }
}

/// What this thread has under a key that someone else made, or 0.
#[inline]
pub fn value_of_key(key: u32) -> usize {
    // SAFETY: the C library checks the key.
    unsafe { libc::pthread_getspecific(key) as usize }
}

#[inline]
pub fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}
