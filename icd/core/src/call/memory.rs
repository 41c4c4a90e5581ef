//! Reads what a call's pointers point to, without faulting on a wild one.
//!
//! The thread's own stack needs no check. Any other page costs a system call, once in each call of
//! the program's, since between two calls the program may have unmapped it.

use std::cell::Cell;
use std::ops::Range;

use cltap_trace::Memory;

use crate::sys;

const PAGE_BITS: u32 = 12;
const REMEMBERED: usize = 8;

/// Only for the thread that made it, and for addresses that its current call was given.
pub(super) struct ProgramMemory {
    stack: Range<usize>,
    /// Pages that are readable in this call: the first `found` of them, or all.
    pages: [Cell<usize>; REMEMBERED],
    found: Cell<usize>,
    /// Digests of kernel arguments that the driver has accepted. See [`ArgumentSource`].
    accepted: [Cell<u64>; 64],
}

impl ProgramMemory {
    pub fn of_this_thread() -> ProgramMemory {
        ProgramMemory {
            stack: sys::stack_range(),
            pages: Default::default(),
            found: Cell::new(0),
            accepted: [const { Cell::new(0) }; 64],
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
            let known = &self.pages[..self.found.get().min(REMEMBERED)];
            if known.iter().any(|known| known.get() == page) {
                continue;
            }
            if page == 0 || !sys::is_readable(page << PAGE_BITS) {
                return false;
            }
            self.remember(page);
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

    /// Takes in the arguments of `clSetKernelArg`, before its value is read.
    #[inline(always)]
    pub fn expect_argument(&self, args: &[u64]) -> Option<ArgumentSource> {
        let &[kernel, index, size, value, ..] = args else { return None };
        if value == 0 || self.is_on_stack(value as usize, value as usize) {
            return None;
        }
        let source = ArgumentSource::new(kernel, index, size, value);
        if self.accepted[source.place()].get() == source.digest {
            self.remember(value as usize >> PAGE_BITS);
            return None;
        }
        Some(source)
    }

    #[cold]
    pub fn argument_was_accepted(&self, source: ArgumentSource) {
        if sys::is_in_executable_or_heap(source.value) {
            self.accepted[source.place()].set(source.digest);
        }
    }
}

/// A kernel argument that is set from a page outside the stack.
///
/// A system call would cost several times as much as recording it. But if the driver has accepted
/// that size for that argument before, it will read the page itself, so our reading it first does
/// no harm. That is relied on only in memory which the program can hardly have unmapped.
#[derive(Clone, Copy)]
pub(super) struct ArgumentSource {
    digest: u64,
    value: usize,
}

impl ArgumentSource {
    #[inline(always)]
    fn new(kernel: u64, index: u64, size: u64, value: u64) -> ArgumentSource {
        const MIX: u64 = 0x9E37_79B9_7F4A_7C15;
        let argument = (kernel ^ index << 48 ^ size.rotate_right(8)).wrapping_mul(MIX);
        let digest = (argument ^ value >> PAGE_BITS).wrapping_mul(MIX);
        ArgumentSource { digest, value: value as usize }
    }

    #[inline(always)]
    fn place(self) -> usize {
        (self.digest >> 58) as usize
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
