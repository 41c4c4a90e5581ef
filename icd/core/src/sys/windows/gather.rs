//! Copies from memory that may be gone, without faulting.

use std::ops::Range;

use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Memory::PAGE_GUARD;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::guarded::copy_unless_it_faults;
use super::pages::{READABLE, committed};

/// Copies `pieces`, each an address and a length, one after another into `into`. Gives whether
/// they filled it exactly, which they do not if one of them cannot be read.
pub fn gather(pieces: impl IntoIterator<Item = (u64, usize)>, mut into: &mut [u8]) -> bool {
    let mut readable = 0..0;
    let copy = |(address, length): (u64, usize)| {
        let start = usize::try_from(address).ok()?;
        let (piece, part) = (start..start.checked_add(length)?, into.split_off_mut(..length)?);
        // Even an exception that is handled stops a debugger and reaches the program's own
        // vectored handlers, so the quick way is only for memory that was there a moment ago.
        if !holds(&readable, &piece) {
            let plain = |&(_, how): &(_, u32)| how & READABLE != 0 && how & PAGE_GUARD == 0;
            readable = committed(start).filter(plain).unwrap_or_default().0;
        }
        let quick = holds(&readable, &piece) && copy_unless_it_faults(start, part);
        (length == 0 || quick || copy_in_the_kernel(start, part)).then_some(())
    };
    pieces.into_iter().try_for_each(copy).is_some() && into.is_empty()
}

fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

fn copy_in_the_kernel(from: usize, into: &mut [u8]) -> bool {
    let (target, length) = (into.as_mut_ptr().cast(), into.len());
    // SAFETY: the kernel checks the source, and writes only to `into`.
    unsafe { ReadProcessMemory(GetCurrentProcess(), from as _, target, length, &mut 0) != 0 }
}
