//! The lock that marks a trace as live, kept from forked children.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use memmap2::MmapMut;

use super::{Identity, NoCancellation, identity, in_proc, is_still, mark_live, out_of_reach};

/// An opening of the trace that only holds its lock. Since nothing is written through it, a forked
/// child can close it whatever other threads were doing.
pub struct LiveMark {
    _file: File,
}

/// The process's latest mark. It is only locked while forks are barred.
static LATEST: Mutex<Option<(RawFd, Option<Identity>)>> = Mutex::new(None);
/// The thread that has barred forks, or 0.
static BARRED_BY: AtomicUsize = AtomicUsize::new(0);

/// Marks the file as live, and maps its start. Should the program close the mark's descriptor, that
/// mapping keeps the lock.
pub fn mark_and_map(file: &File, length: usize) -> io::Result<(LiveMark, MmapMut)> {
    // Not a `Once`, which a child could inherit half done.
    static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);
    if !HAS_HANDLERS.swap(true, Ordering::Relaxed) {
        // SAFETY: the handlers stay mapped, since the library is never unloaded.
        unsafe { libc::pthread_atfork(Some(bar_forks), Some(allow_forks), Some(close_in_child)) };
    }
    // The program's own handlers of a fork may run between ours, and make its first call.
    if BARRED_BY.load(Ordering::Relaxed) == this_thread() {
        return mark_and_map_alone(file, length);
    }
    bar_forks();
    let marked = mark_and_map_alone(file, length);
    allow_forks();
    marked
}

fn mark_and_map_alone(file: &File, length: usize) -> io::Result<(LiveMark, MmapMut)> {
    let reopened = File::options().read(true).write(true).open(in_proc(file));
    let file = out_of_reach(reopened.or_else(|_| file.try_clone())?);
    mark_live(&file);
    let map = super::map(&file, 0, length)?;
    *LATEST.lock().unwrap_or_else(PoisonError::into_inner) =
        Some((file.as_raw_fd(), identity(&file)));
    Ok((LiveMark { _file: file }, map))
}

/// In a forked child it is that of the thread that forked.
fn this_thread() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() as usize }
}

extern "C" fn bar_forks() {
    let thread = this_thread();
    while BARRED_BY.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed).is_err() {
        std::thread::yield_now();
    }
}

extern "C" fn allow_forks() {
    BARRED_BY.store(0, Ordering::Release);
}

extern "C" fn close_in_child() {
    let _no_cancellation = NoCancellation::begin();
    let latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some((number, identity)) = latest {
        // SAFETY: it is only closed if it is still the mark's, and a child never drops that mark.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(number) });
        if is_still(&file, identity, true) {
            drop(ManuallyDrop::into_inner(file));
        }
    }
    allow_forks();
}
