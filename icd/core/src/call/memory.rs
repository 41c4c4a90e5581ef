//! Reads what a call's pointers point to, without faulting on a wild one.
//!
//! The thread's own stack needs no check. Any other page costs a system call, once in each call of
//! the program's, since between two calls the program may have unmapped it. But a page of the
//! executable or of the heap that follows it is checked once, and stays known while the heap has it.

use std::cell::Cell;
use std::ops::Range;

use cltap_trace::Memory;

use crate::sys;

const PAGE_BITS: u32 = 12;
const REMEMBERED: usize = 8;
const LASTING: usize = 256;

/// Only for the thread that made it, and for addresses that its current call was given.
pub(super) struct ProgramMemory {
    stack: Range<usize>,
    /// Pages that are readable in this call: the first `found` of them, or all.
    pages: [Cell<usize>; REMEMBERED],
    found: Cell<usize>,
    /// Pages of the executable and its heap that have been found readable, by their low bits.
    lasting: [Cell<usize>; LASTING],
}

impl ProgramMemory {
    pub fn of_this_thread() -> ProgramMemory {
        ProgramMemory {
            stack: sys::stack_range(),
            pages: Default::default(),
            found: Cell::new(0),
            lasting: [const { Cell::new(usize::MAX) }; LASTING],
        }
    }

    #[inline(always)]
    pub fn forget_pages(&self) {
        self.found.set(0);
    }

    /// The driver has just written at this address, unless it is null.
    #[inline]
    pub fn was_written(&self, address: u64) {
        if address != 0 {
            self.remember(address as usize >> PAGE_BITS);
        }
    }

    #[inline]
    fn remember(&self, page: usize) {
        self.pages[self.found.get() % REMEMBERED].set(page);
        self.found.set(self.found.get() + 1);
    }

    /// Whether the bytes are in the frames of this function's callers. On a coroutine's stack, none
    /// are.
    #[inline(always)]
    fn is_on_stack(&self, start: usize, end: usize) -> bool {
        let local = std::mem::MaybeUninit::<u8>::uninit();
        let here = local.as_ptr() as usize;
        self.stack.start <= here && here <= start && end <= self.stack.end
    }

    #[inline(never)]
    fn are_readable(&self, start: usize, end: usize) -> bool {
        for page in start >> PAGE_BITS..=(end - 1) >> PAGE_BITS {
            let last_byte = (page << PAGE_BITS) + ((1 << PAGE_BITS) - 1);
            let lasting = &self.lasting[page % LASTING];
            if lasting.get() == page && sys::is_in_executable_or_heap(last_byte) {
                continue;
            }
            let known = &self.pages[..self.found.get().min(REMEMBERED)];
            if known.iter().any(|known| known.get() == page) {
                continue;
            }
            if page == 0 || !sys::is_readable(page << PAGE_BITS) {
                return false;
            }
            if sys::is_in_executable_or_heap(last_byte) {
                lasting.set(page);
            } else {
                self.remember(page);
            }
        }
        true
    }

    /// [`Memory::text`] for a string that may be longer than a trace keeps.
    pub fn text_of_any_length(&self, start: u64) -> Option<&[u8]> {
        let mut length = 0;
        loop {
            let next = start.checked_add(length as u64)?;
            let rest_of_page =
                self.read(next, (1 << PAGE_BITS) - next as usize % (1 << PAGE_BITS))?;
            match memchr::memchr(0, rest_of_page) {
                Some(end) => return self.read(start, length + end),
                None => length += rest_of_page.len(),
            }
        }
    }
}

impl Memory for ProgramMemory {
    #[inline(always)]
    fn read(&self, address: u64, length: usize) -> Option<&[u8]> {
        if length == 0 {
            return Some(&[]);
        }
        let start = address as usize;
        let end = start.checked_add(length)?;
        let is_readable = self.is_on_stack(start, end) || self.are_readable(start, end);
        // SAFETY: the pages are mapped, and the program has passed them to the call in progress.
        is_readable.then(|| unsafe { std::slice::from_raw_parts(start as *const u8, length) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_pointers_read_as_nothing() {
        let (memory, text) = (ProgramMemory::of_this_thread(), c"kernel");
        assert_eq!(memory.text(text.as_ptr() as u64), Some(&b"kernel"[..]));
        let on_stack = &raw const memory as u64;
        for (address, length) in [
            (1, 4),
            (0x5000, 4),
            (u64::MAX - 1, 8),
            (text.as_ptr() as u64, usize::MAX / 2),
            (on_stack, usize::MAX / 4),
        ] {
            assert_eq!(memory.read(address, length), None);
        }
    }
}
