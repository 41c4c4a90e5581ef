//! What differs by operating system.

#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

pub use system::*;

/// Of a copy of a graphics object's content.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// From the graphics API.
    Out,
    In,
}

/// A frame of the calling thread's stack.
pub struct Frame {
    /// The return address into it.
    pub address: usize,
    /// The stack pointer that it resumes with.
    pub top: usize,
    /// Where its function begins, or `address` if that is unknown.
    pub function: usize,
}

impl Module {
    pub fn own() -> Option<Module> {
        Module::at(modules as *const () as usize)
    }
}

/// Where this library is loaded.
pub fn own_range() -> &'static Range<usize> {
    static RANGE: LazyLock<Range<usize>> =
        LazyLock::new(|| Module::own().map_or(0..0, |own| own.range));
    &RANGE
}

/// Leaks `items`, but keeps them reachable, so that no leak checker reports them.
pub fn keep_for_good<T>(items: Vec<T>) -> &'static [T] {
    static NEWEST: AtomicPtr<[usize; 2]> = AtomicPtr::new(std::ptr::null_mut());
    let items = items.leak();
    let link = Box::leak(Box::new([items.as_ptr() as usize, 0]));
    link[1] = NEWEST.swap(link, Ordering::Relaxed) as usize;
    std::hint::black_box(&NEWEST);
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathers_any_number_of_pieces() {
        let source: Vec<u8> = (0..3000).map(|index| (index / 3) as u8).collect();
        let pieces = source.chunks(3).map(|piece| (piece.as_ptr() as u64, 1));
        let mut gathered = [0; 1000];
        assert!(gather(pieces, &mut gathered));
        assert!(gathered.iter().enumerate().all(|(index, &byte)| byte == index as u8));
    }

    #[test]
    fn memory_that_is_gone_reads_as_nothing() {
        let here = (c"text".as_ptr() as u64, 4);
        for gone in [0, 0x5000, u64::MAX - 1] {
            assert!(!gather([here, (gone, 4)], &mut [0; 8]));
        }
        assert!(!gather([here], &mut [0; 3]) && !gather([here], &mut [0; 5]));
    }
}
