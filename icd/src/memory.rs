//! Reads what the program's pointers point to, without faulting on a wild one.

use std::cell::Cell;

use cltap_trace::Memory;

use crate::sys;

const PAGE_BITS: u32 = 12;

/// Remembers the pages that arguments were lately found in, so that most reads cost one comparison.
pub struct ProgramMemory {
    readable: [Cell<usize>; 64],
}

impl Default for ProgramMemory {
    fn default() -> Self {
        ProgramMemory { readable: [const { Cell::new(usize::MAX) }; 64] }
    }
}

impl ProgramMemory {
    /// A length that runs past its array is the likeliest way to meet a page that has gone since it
    /// was seen, so only the first page is taken on trust.
    #[cold]
    fn probe(&self, first: usize, last: usize) -> bool {
        let known = &self.readable[first % 64];
        let unknown = if known.get() == first { first + 1 } else { first };
        let readable =
            first != 0 && (unknown..=last).all(|page| sys::is_readable(page << PAGE_BITS));
        if readable {
            known.set(first);
        }
        readable
    }
}

impl Memory for ProgramMemory {
    #[inline(always)]
    fn read(&self, address: u64, length: usize) -> Option<&[u8]> {
        let (start, Some(reach)) = (address as usize, length.checked_sub(1)) else {
            return Some(&[]);
        };
        let (first, last) = (start >> PAGE_BITS, start.checked_add(reach)? >> PAGE_BITS);
        let readable =
            (first == last && self.readable[first % 64].get() == first) || self.probe(first, last);
        // SAFETY: the pages are mapped, and the program has passed them to a call that reads them.
        readable.then(|| unsafe { std::slice::from_raw_parts(start as *const u8, length) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_pointers_read_as_nothing() {
        let (memory, text) = (ProgramMemory::default(), c"kernel");
        assert_eq!(memory.text(text.as_ptr() as u64), Some(&b"kernel"[..]));
        for (address, length) in
            [(1, 4), (0x5000, 4), (u64::MAX - 1, 8), (text.as_ptr() as u64, usize::MAX / 2)]
        {
            assert_eq!(memory.read(address, length), None);
        }
    }
}
