//! Copies from memory that may be gone, without faulting.

use std::io;

use libc::iovec;
use smallvec::SmallVec;

/// The most pieces that the kernel takes in one call.
const BATCH: usize = 1024;

/// Copies `pieces`, each an address and a length, one after another into `into`. Gives whether
/// they filled it exactly, which they do not if one of them cannot be read.
pub fn gather(pieces: impl IntoIterator<Item = (u64, usize)>, into: &mut [u8]) -> bool {
    let piece = |(address, length)| iovec { iov_base: address as *mut _, iov_len: length };
    let (mut pieces, mut rest) = (pieces.into_iter().map(piece).peekable(), into);
    // SAFETY: no preconditions. Unlike the process's id, this outlives the main thread.
    let this = unsafe { libc::gettid() };
    while pieces.peek().is_some() {
        let batch: SmallVec<[iovec; 16]> = pieces.by_ref().take(BATCH).collect();
        let count = batch.len();
        let length = batch.iter().fold(0_usize, |sum, piece| sum.saturating_add(piece.iov_len));
        let Some(part) = rest.split_off_mut(..length) else { return false };
        let target = iovec { iov_base: part.as_mut_ptr().cast(), iov_len: length };
        // The kernel pins each remote piece and merely copies each local one. So a write to
        // ourselves is much cheaper than a read, and it reaches mapped device memory too.
        // ASan watches the C library's wrapper, and would end the program for a piece that is freed.
        // SAFETY: the kernel checks the pieces, and writes only to `part`.
        let copied = unsafe {
            let (call, target) = (libc::SYS_process_vm_writev, &raw const target);
            libc::syscall(call, this, batch.as_ptr(), count, target, 1_usize, 0_usize)
        };
        let is_gone = || io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT);
        // One call moves just under 2 GiB at most.
        match usize::try_from(copied) {
            Ok(copied) if copied == length => {}
            Ok(copied @ 1..) if gather(beyond(&batch, copied), &mut part[copied..]) => {}
            Ok(1..) => return false,
            Err(_) if is_gone() => return false,
            // Some sandboxes refuse the system call.
            _ if gather_otherwise(&batch, part) => {}
            _ => return false,
        }
    }
    rest.is_empty()
}

/// The slower way: the kernel also checks what is written to a pipe. The pipe lasts for one call,
/// so that a program never meets its descriptors. `into` is as long as the pieces together.
#[cold]
fn gather_otherwise(pieces: &[iovec], mut into: &mut [u8]) -> bool {
    let mut ends = [0; 2];
    // SAFETY: the pointer is to a local.
    let has_pipe =
        unsafe { libc::pipe2(ends.as_mut_ptr(), libc::O_CLOEXEC | libc::O_NONBLOCK) } == 0;
    let copied = pieces.iter().all(|piece| {
        let Some(part) = into.split_off_mut(..piece.iov_len) else { return false };
        let from = piece.iov_base as usize;
        if has_pipe { copy_through(ends, from, part) } else { copy_if_readable(from, part) }
    });
    for end in ends.into_iter().filter(|_| has_pipe) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::syscall(libc::SYS_close, end) };
    }
    copied
}

/// By plain system calls, because the C library's would act on a pending cancellation of the thread.
fn copy_through([out, in_]: [i32; 2], from: usize, into: &mut [u8]) -> bool {
    let mut done = 0;
    while let Some(rest) = into.get_mut(done..).filter(|rest| !rest.is_empty()) {
        // SAFETY: the kernel checks the source, and gives back no more than it took.
        unsafe {
            let sent = libc::syscall(libc::SYS_write, in_, from.wrapping_add(done), rest.len());
            if sent <= 0 || libc::syscall(libc::SYS_read, out, rest.as_mut_ptr(), sent) != sent {
                return false;
            }
            done += sent as usize;
        }
    }
    true
}

/// For a process that is out of descriptors too. Its memory must not be taken for gone.
fn copy_if_readable(from: usize, into: &mut [u8]) -> bool {
    let Some(end) = from.checked_add(into.len()) else { return false };
    let is_readable = (from & !4095..end).step_by(4096).all(super::is_readable);
    if is_readable {
        // SAFETY: each page has just been found readable.
        unsafe { into.as_mut_ptr().copy_from(from as *const u8, into.len()) };
    }
    is_readable
}

/// What is left of `pieces` after their first `skip` bytes.
fn beyond(pieces: &[iovec], mut skip: usize) -> Vec<(u64, usize)> {
    let cut = |piece: &iovec| {
        let gone = skip.min(piece.iov_len);
        skip -= gone;
        (piece.iov_base as u64 + gone as u64, piece.iov_len - gone)
    };
    pieces.iter().map(cut).collect()
}
