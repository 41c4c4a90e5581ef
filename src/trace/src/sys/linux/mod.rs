//! Linux.

mod cancellation;
mod live_mark;
mod mapping;

use std::ffi::{CString, OsString};
use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub use self::cancellation::NoCancellation;
pub use self::live_mark::{LiveMark, mark_and_map};
pub use self::mapping::*;
use crate::Ending;

/// Large enough to make mapping cheap, small enough to stay in the processor's cache.
pub const LARGEST_CHUNK: usize = 256 << 10;
/// Each of a thread's chunks is this many times the one before.
pub const CHUNK_GROWTH: usize = 2;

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

/// A private file that goes with its descriptor, unless [`give_name`] is called. `None` where the
/// file system has no such files.
pub fn create_unnamed(folder: &Path) -> Option<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_TMPFILE);
    let file = options.open(folder.join(".")).ok()?;
    Path::new(&in_proc(&file)).exists().then_some(file)
}

fn in_proc(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Fails if the name is taken.
pub fn give_name(unnamed: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(in_proc(unnamed))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let here = libc::AT_FDCWD;
    let follow = libc::AT_SYMLINK_FOLLOW;
    // SAFETY: both names are C strings.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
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

/// Moves a descriptor well clear of those that programs assume they will get next, such as a closed
/// standard output's.
fn out_of_the_way(file: File) -> File {
    renumbered(file, 200)
}

/// Moves a descriptor to a number that the program is not given. Where the limit on open files can
/// be raised for a moment, that is one past the limit, which not even `dup2` reaches.
pub fn out_of_reach(file: File) -> File {
    /// The kernel's table of descriptors grows to hold the number, and every fork copies it.
    const HIGHEST: libc::rlim_t = 4000;
    /// A trace takes two numbers, and a forked child's own trace needs more.
    const SPARE: libc::rlim_t = 8;
    let Some(limit) = open_file_limit() else { return file };
    if limit.rlim_cur > HIGHEST {
        return renumbered(file, HIGHEST as i32);
    }
    let raised = libc::rlimit { rlim_cur: limit.rlim_cur + SPARE, ..limit };
    let Some(before) = replace_open_file_limit(raised) else {
        return renumbered(file, limit.rlim_cur.saturating_sub(SPARE).max(3) as i32);
    };
    let file = renumbered(file, limit.rlim_cur as i32);
    // A limit that another thread has set meanwhile stays.
    if let Some(found) = replace_open_file_limit(before)
        && found.rlim_cur != raised.rlim_cur
    {
        replace_open_file_limit(found);
    }
    file
}

fn open_file_limit() -> Option<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local.
    let result = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    (result == 0).then_some(limit)
}

/// Gives the limit as it was, or `None` if the new one is refused, as one above the hard limit is.
fn replace_open_file_limit(new: libc::rlimit) -> Option<libc::rlimit> {
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are to locals.
    let result = unsafe { libc::prlimit(0, libc::RLIMIT_NOFILE, &new, &mut old) };
    (result == 0).then_some(old)
}

/// The file under the first free number from `lowest` on, if there is one.
fn renumbered(file: File, lowest: i32) -> File {
    // SAFETY: `fcntl` returns a new descriptor that nothing else owns, or -1.
    unsafe {
        let high = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest);
        if high < 0 { file } else { File::from_raw_fd(high) }
    }
}

pub fn open_to_record(path: &Path, create: bool) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create_new(create).mode(0o600).open(path)
}

/// Does not block on a named pipe.
pub fn open_to_read(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path);
    Ok(out_of_the_way(file?))
}

pub type Identity = (u64, u64);

pub fn identity(file: &File) -> Option<Identity> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// [`identity`] by name.
pub fn identity_at(path: &Path) -> io::Result<Option<Identity>> {
    path.metadata().map(|metadata| Some((metadata.dev(), metadata.ino())))
}

/// [`File::set_len`] with no descriptor.
pub fn set_length_at(path: &Path, length: u64) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a C string.
    match unsafe { libc::truncate64(path.as_ptr(), length as i64) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Whether a descriptor is still the one that was opened. After a program has closed it, its number
/// may have gone to another file, or from the trace's writer to one of its readers or back.
pub fn is_still(file: &File, opened: Option<Identity>, to_write: bool) -> bool {
    // SAFETY: no preconditions.
    let mode = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFL) } & libc::O_ACCMODE;
    identity(file) == opened && to_write == (mode != libc::O_RDONLY)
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

pub fn process_exists(pid: u64) -> bool {
    Path::new("/proc").join(pid.to_string()).exists()
}

pub fn processor_time(pid: u32) -> Option<std::time::Duration> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointers are to locals.
    let is_known = unsafe {
        libc::clock_getcpuclockid(pid as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then(|| std::time::Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(bytes, offset)
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}
