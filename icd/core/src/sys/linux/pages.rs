//! Page protection.

use std::ffi::c_void;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Whether the aligned eight bytes at `address` can be read. The kernel copies the signal set in
/// before it rejects the operation, which makes this the cheapest check, and one that sandboxes allow.
pub fn is_readable(address: usize) -> bool {
    if super::checkers::is_under_valgrind() {
        // It prints a line for each invalid operation.
        return super::gather([(address as u64, 8)], &mut [0; 8]);
    }
    // SAFETY: an invalid operation changes nothing.
    let result =
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1_i64, address, 0_usize, 8_usize) };
    result == -1 && io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// Whether the address is in the executable or the heap that follows it. That heap only ever loses
/// pages at its end.
#[inline]
pub fn is_in_executable_or_heap(address: usize) -> bool {
    static START: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: both only read; the program headers are at the executable's start.
    unsafe {
        if START.load(Ordering::Relaxed) == 0 {
            START.store(libc::getauxval(libc::AT_PHDR) as usize, Ordering::Relaxed);
        }
        (START.load(Ordering::Relaxed)..libc::sbrk(0) as usize).contains(&address)
    }
}

/// Reads a byte of each protected page, as the program would, so that the driver's handler of
/// SIGSEGV brings it to the host. Gives false where that could end the process instead.
///
/// # Safety
/// The bytes must be shared USM that no command is using.
pub unsafe fn touch(bytes: std::ops::Range<u64>) -> bool {
    // SAFETY: the signals' settings are only read, `msync` only checks the range, and the caller
    // vouches for the pages.
    unsafe {
        let (mut action, mut blocked): (libc::sigaction, libc::sigset_t) = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut action);
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        let is_handled = ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            && libc::sigismember(&blocked, libc::SIGSEGV) == 0;
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let (first, end) = (bytes.start as usize / page * page, bytes.end as usize);
        // The system call is no point of cancellation, which its wrapper is.
        let is_mapped = libc::syscall(libc::SYS_msync, first, end - first, libc::MS_ASYNC) == 0;
        if is_handled && is_mapped {
            (first..end).step_by(page).for_each(|at| _ = (at as *const u8).read_volatile());
        }
        is_handled && is_mapped
    }
}

/// Runs `write` with these bytes writable, and then protects them as they were.
pub fn with_writable(bytes: std::ops::Range<usize>, write: impl FnOnce()) -> io::Result<()> {
    // SAFETY: no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let (first, end) = (bytes.start / page * page, bytes.end.next_multiple_of(page));
    let maps = std::fs::read("/proc/self/maps")?;
    let read_only = |line: &str| {
        let (range, flags) = line.split_once(' ')?;
        let [start, stop] =
            <[_; 2]>::from(range.split_once('-')?).map(|hex| usize::from_str_radix(hex, 16).ok());
        let (start, stop) = (start?.max(first), stop?.min(end));
        let protection =
            libc::PROT_READ | if flags.starts_with("r-x") { libc::PROT_EXEC } else { 0 };
        (start < stop && flags.starts_with("r-"))
            .then(|| (start as *mut c_void, stop - start, protection))
    };
    let locked: Vec<_> = String::from_utf8_lossy(&maps).lines().filter_map(read_only).collect();
    let protect = |extra| {
        // SAFETY: the pages are mapped, and keep every right that they had.
        let done = locked
            .iter()
            .all(|&(start, size, was)| unsafe { libc::mprotect(start, size, was | extra) } == 0);
        if done { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    protect(libc::PROT_WRITE)?;
    write();
    protect(0)
}
