//! Copies from memory that may be gone, without faulting.

use std::sync::LazyLock;

use libc::iovec;

/// The kernel takes 1,024 pieces a call; fewer keep the list small on the program's stack.
const BATCH: usize = 128;

/// Copies `pieces`, each an address and a length, one after another into `into`. Gives whether
/// they filled it exactly, which they do not if one of them cannot be read.
pub fn gather(pieces: impl IntoIterator<Item = (u64, usize)>, into: &mut [u8]) -> bool {
    let piece = |(address, length)| iovec { iov_base: address as *mut _, iov_len: length };
    let (mut pieces, mut rest) = (pieces.into_iter().map(piece).peekable(), into);
    // SAFETY: no preconditions. Unlike the process's id, this outlives the main thread.
    let this = unsafe { libc::gettid() };
    while pieces.peek().is_some() {
        let mut batch = [piece((0, 0)); BATCH];
        let count = batch.iter_mut().zip(&mut pieces).map(|(slot, piece)| *slot = piece).count();
        let length =
            batch[..count].iter().fold(0_usize, |sum, piece| sum.saturating_add(piece.iov_len));
        let Some(part) = rest.split_off_mut(..length) else { return false };
        let target = iovec { iov_base: part.as_mut_ptr().cast(), iov_len: length };
        // The kernel pins each remote piece and merely copies each local one. So a write to
        // ourselves is much cheaper than a read, and it reaches mapped device memory too.
        // SAFETY: the kernel checks the pieces, and writes only to `part`.
        let copied =
            unsafe { libc::process_vm_writev(this, batch.as_ptr(), count as _, &target, 1, 0) };
        // One call moves just under 2 GiB at most.
        match usize::try_from(copied) {
            Ok(copied) if copied == length => {}
            Ok(copied @ 1..) if gather(beyond(&batch[..count], copied), &mut part[copied..]) => {}
            _ => return false,
        }
    }
    rest.is_empty()
}

/// Some sandboxes refuse the system call, and all memory would then seem gone.
pub fn can_gather() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| gather([(c"".as_ptr() as u64, 1)], &mut [0]));
    *WORKS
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
