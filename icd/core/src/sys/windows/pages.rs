//! Page protection.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use windows_sys::Win32::System::Memory::*;

use super::guarded::copy_unless_it_faults;

const PAGE: usize = 4096;
const WRITABLE: u32 =
    PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
pub const READABLE: u32 = PAGE_READONLY | PAGE_EXECUTE_READ | WRITABLE;

/// The committed pages from `address` on that are protected alike, and how.
pub fn committed(address: usize) -> Option<(Range<usize>, u32)> {
    let mut about = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: the pointer is to a local.
    unsafe { VirtualQuery(address as _, &mut about, size_of_val(&about)) };
    let start = about.BaseAddress as usize;
    (about.State == MEM_COMMIT).then(|| (start..start + about.RegionSize, about.Protect))
}

/// Whether the aligned eight bytes at `address` can be read.
pub fn is_readable(address: usize) -> bool {
    /// Pages that were readable lately. Even an exception that is handled stops a debugger, so only
    /// these are simply tried, which needs no system call.
    static SEEN: [AtomicUsize; 256] = [const { AtomicUsize::new(usize::MAX) }; 256];
    let page = address / PAGE;
    let seen = &SEEN[page % SEEN.len()];
    if seen.load(Ordering::Relaxed) == page && copy_unless_it_faults(address, &mut [0]) {
        return true;
    }
    let is_readable = super::gather([(address as u64, 1)], &mut [0]);
    seen.store(if is_readable { page } else { usize::MAX }, Ordering::Relaxed);
    is_readable
}

/// [`is_readable`] is cheap here, so no memory needs to be taken on trust.
pub fn is_in_executable_or_heap(_: usize) -> bool {
    false
}

/// Runs `write` with these bytes writable, and then protects them as they were.
pub fn with_writable(bytes: Range<usize>, write: impl FnOnce()) -> io::Result<()> {
    let pages = (bytes.start / PAGE * PAGE..bytes.end).step_by(PAGE);
    let locked: Vec<_> = pages
        .filter_map(|page| Some((page, committed(page)?.1)).filter(|page| page.1 & WRITABLE == 0))
        .collect();
    let protect = |choose: fn(u32) -> u32| {
        // SAFETY: the pages are mapped, and keep every right that they had.
        let done = locked.iter().all(
            |&(page, was)| unsafe { VirtualProtect(page as _, PAGE, choose(was), &mut 0) } != 0,
        );
        if done { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    protect(|was| if was == PAGE_READONLY { PAGE_READWRITE } else { PAGE_EXECUTE_READWRITE })?;
    write();
    protect(|was| was)
}

/// Nothing tells whether a driver would handle the fault, so protected pages are left alone.
///
/// # Safety
/// As on Linux.
pub unsafe fn touch(_: std::ops::Range<u64>) -> bool {
    false
}
