//! Linux.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::{Advice, MmapMut, MmapOptions};

use crate::Ending;

#[inline(never)]
pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The kernel withdraws the counter from this list when cores disagree about it.
#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
pub fn trusts_counter() -> bool {
    fs::read_to_string("/sys/devices/system/clocksource/clocksource0/available_clocksource")
        .map_or(true, |list| list.split_whitespace().any(|source| source == "tsc"))
}

/// Writing past this raises SIGXFSZ, which would kill the traced program.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur as _
}

pub fn ending(status: ExitStatus) -> Ending {
    status.code().map_or(Ending::Signaled(status.signal().unwrap_or(0)), Ending::Exited)
}

pub fn create_private(path: &Path, replace: bool) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(true).create_new(!replace);
    options.mode(0o600).open(path)
}

pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn private_temporary_folder(
    builder: &mut tempfile::Builder<'_, '_>,
    inside: &Path,
) -> io::Result<tempfile::TempDir> {
    builder.permissions(Permissions::from_mode(0o700)).tempdir_in(inside)
}

/// Opens a trace for the traced process, on a descriptor well clear of those that programs assume
/// they will get next, such as a closed standard output's.
pub fn open_to_record(path: &Path, create: bool) -> io::Result<File> {
    let file =
        OpenOptions::new().read(true).write(true).create_new(create).mode(0o600).open(path)?;
    // SAFETY: `fcntl` returns a new descriptor that nothing else owns, or -1.
    unsafe {
        let high = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200);
        Ok(if high < 0 { file } else { File::from_raw_fd(high) })
    }
}

/// Does not block on a named pipe.
pub fn open_to_read(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub type Identity = (u64, u64);

pub fn identity(file: &File) -> Option<Identity> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn mark_live(file: &File) {
    _ = file.lock();
}

/// `None` where locks do not work.
pub fn is_marked_live(file: &File) -> Option<bool> {
    match file.try_lock_shared() {
        Ok(()) => Some(file.unlock().is_err()),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}

/// Here they live until the process's last moment.
#[inline]
pub fn other_threads_were_killed() -> bool {
    false
}

pub fn lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    Some(mutex.lock().unwrap_or_else(PoisonError::into_inner))
}

pub fn process_exists(pid: u64) -> bool {
    Path::new("/proc").join(pid.to_string()).exists()
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Maps written, and so reserved, bytes of a trace, with their pages ready.
pub fn map(file: &File, offset: u64, length: usize) -> io::Result<MmapMut> {
    // SAFETY: the file is private to its user, and cltap replaces traces but never shortens one.
    let map = unsafe { MmapOptions::new().offset(offset).len(length).map_mut(file)? };
    // A forked child's copy would keep the file locked, and so looking live.
    map.advise(Advice::DontFork)?;
    // Older kernels refuse, and fault the pages in one by one.
    _ = map.advise(Advice::PopulateWrite);
    Ok(map)
}
