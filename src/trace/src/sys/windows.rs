//! Windows.

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::ptr::null_mut;
use std::sync::LazyLock;

use memmap2::{MmapMut, MmapOptions};
use windows_sys::Win32::Foundation::*;
use windows_sys::Win32::Security::Authorization::*;
use windows_sys::Win32::Security::*;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::*;

use crate::Ending;

/// A mapping takes a dozen system calls here, so there are fewer and larger ones.
pub const LARGEST_CHUNK: usize = 1 << 20;
/// Each of a thread's chunks is this many times the one before.
pub const CHUNK_GROWTH: usize = 8;

#[inline(never)]
pub fn monotonic_ns() -> u64 {
    let mut count = 0;
    let mut frequency = 1;
    // SAFETY: the pointers are to locals.
    unsafe {
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut frequency);
    }
    (count as u128 * 1_000_000_000 / frequency as u128) as u64
}

/// Windows keeps an invariant counter in step across cores, and has no word against one.
pub fn trusts_counter() -> bool {
    true
}

pub fn file_size_limit() -> u64 {
    u64::MAX
}

pub fn ending(status: ExitStatus) -> Ending {
    Ending::from_windows_status(status.code().unwrap_or(0))
}

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Canonical folders have the prefix that lifts the limit of 260 characters.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let path = std::path::absolute(path)?;
    let long = path.parent().and_then(|folder| folder.canonicalize().ok()).zip(path.file_name());
    let path = long.map_or_else(|| path.clone(), |(folder, name)| folder.join(name));
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}

/// Admits this user, and inherits nobody. It names the user and not the owner, who
/// in an elevated process is the group of administrators.
fn only_this_user() -> io::Result<*mut c_void> {
    static DESCRIPTOR: LazyLock<Option<usize>> = LazyLock::new(|| {
        let mut token = null_mut();
        let mut user = [0_u64; 16];
        let mut size = 0;
        let mut name = null_mut();
        let mut descriptor = null_mut();
        // SAFETY: the outputs are locals, `user` has room for any user, and `name` is terminated.
        unsafe {
            checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token)).ok()?;
            let room = size_of_val(&user) as u32;
            let got =
                GetTokenInformation(token, TokenUser, user.as_mut_ptr().cast(), room, &mut size);
            CloseHandle(token);
            checked(got).ok()?;
            let user = (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid;
            checked(ConvertSidToStringSidA(user, &mut name)).ok()?;
            let user = std::ffi::CStr::from_ptr(name.cast()).to_string_lossy();
            let text = format!("D:P(A;OICI;FA;;;{user})\0");
            LocalFree(name.cast());
            let parse = ConvertStringSecurityDescriptorToSecurityDescriptorA;
            checked(parse(text.as_ptr(), SDDL_REVISION_1, &mut descriptor, null_mut())).ok()?;
        }
        Some(descriptor as usize)
    });
    DESCRIPTOR.map(|address| address as _).ok_or(io::Error::other("the process's user is unknown"))
}

fn private_attributes() -> io::Result<SECURITY_ATTRIBUTES> {
    Ok(SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: only_this_user()?,
        bInheritHandle: 0,
    })
}

pub fn create_private(path: &Path, replace: bool) -> io::Result<File> {
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    let name = wide(path)?;
    let attributes = private_attributes()?;
    let access = GENERIC_READ | GENERIC_WRITE;
    let how = if replace { CREATE_ALWAYS } else { CREATE_NEW };
    // SAFETY: the pointers are to locals, and nothing else owns the new handle.
    unsafe {
        let file = CreateFileW(name.as_ptr(), access, sharing, &attributes, how, 0, null_mut());
        checked((file != INVALID_HANDLE_VALUE).into()).map(|()| File::from_raw_handle(file))
    }
}

/// Here every file has a name.
pub fn create_unnamed(_: &Path) -> Option<File> {
    None
}

pub fn give_name(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn path_from_bytes(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}

pub fn create_private_folders(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_private_folders)?;
    // SAFETY: the pointers are to temporaries.
    let made = checked(unsafe { CreateDirectoryW(wide(path)?.as_ptr(), &private_attributes()?) });
    made.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}

pub fn private_temporary_folder(
    builder: &mut tempfile::Builder<'_, '_>,
    inside: &Path,
) -> io::Result<tempfile::TempDir> {
    let folder = builder.tempdir_in(inside)?;
    let what = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
    // SAFETY: the name is terminated, and the descriptor lives for good.
    checked(unsafe { SetFileSecurityW(wide(folder.path())?.as_ptr(), what, only_this_user()?) })?;
    Ok(folder)
}

pub fn open_to_record(path: &Path, create: bool) -> io::Result<File> {
    if create {
        create_private(path, false)
    } else {
        File::options().read(true).write(true).open(path)
    }
}

/// Opens a folder too, so that the error can say what it is.
pub fn open_to_read(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

pub type Identity = (u32, u32, u32);

pub fn identity(file: &File) -> Option<Identity> {
    let mut about = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the pointer is to a local.
    checked(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut about) }).ok()?;
    Some((about.dwVolumeSerialNumber, about.nFileIndexHigh, about.nFileIndexLow))
}

/// [`identity`] by name.
pub fn identity_at(path: &Path) -> io::Result<Option<Identity>> {
    open_to_read(path).map(|file| identity(&file))
}

pub fn set_length_at(path: &Path, length: u64) -> io::Result<()> {
    open_to_record(path, false)?.set_len(length)
}

/// A program cannot choose a handle's number here, so there is nothing to move away from.
pub fn out_of_reach(file: File) -> File {
    file
}

/// Programs here do not close handles wholesale, as daemons do their descriptors.
pub fn is_still(_: &File, _: Option<Identity>, _to_write: bool) -> bool {
    true
}

/// Locks here keep readers out, so the one that marks a trace is on a byte that no file has.
fn mark() -> OVERLAPPED {
    let mut place = OVERLAPPED::default();
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    place
}

pub fn mark_live(file: &File) {
    // SAFETY: the pointer is to a temporary, and the call is synchronous.
    unsafe { LockFileEx(file.as_raw_handle(), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &mut mark()) };
}

/// `None` where locks do not work.
pub fn is_marked_live(file: &File) -> Option<bool> {
    let file = file.as_raw_handle();
    // SAFETY: the pointers are to temporaries, and the calls are synchronous.
    unsafe {
        match LockFileEx(file, LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &mut mark()) {
            0 => (GetLastError() == ERROR_LOCK_VIOLATION).then_some(true),
            _ => Some(UnlockFileEx(file, 0, 1, 0, &mut mark()) == 0),
        }
    }
}

pub fn process_exists(pid: u64) -> bool {
    // SAFETY: the handle is closed once, after its last use.
    unsafe {
        let process = OpenProcess(PROCESS_SYNCHRONIZE, 0, pid as u32);
        !process.is_null()
            && (WaitForSingleObject(process, 0) == WAIT_TIMEOUT, CloseHandle(process)).0
    }
}

pub fn processor_time(pid: u32) -> Option<std::time::Duration> {
    let [mut created, mut ended, mut kernel, mut user] =
        [FILETIME { dwLowDateTime: 0, dwHighDateTime: 0 }; 4];
    // SAFETY: the pointers are to locals, and the handle is closed once, after its last use.
    let is_known = unsafe {
        let process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid);
        if process.is_null() {
            return None;
        }
        let result = GetProcessTimes(process, &mut created, &mut ended, &mut kernel, &mut user);
        CloseHandle(process);
        result != 0
    };
    let ns = |time: FILETIME| {
        100 * (u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))
    };
    is_known.then(|| std::time::Duration::from_nanos(ns(kernel) + ns(user)))
}

/// Whether `ExitProcess` has ended every other thread, and is unloading the libraries.
pub fn other_threads_were_killed() -> bool {
    windows_link::link!("ntdll.dll" "system" fn RtlDllShutdownInProgress() -> u8);
    // SAFETY: no preconditions.
    unsafe { RtlDllShutdownInProgress() != 0 }
}

pub fn read_at(file: &File, mut bytes: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_read(bytes, offset)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => (bytes, offset) = (&mut bytes[count..], offset + count as u64),
        }
    }
    Ok(())
}

/// Unlike Linux's, this moves the file's cursor.
pub fn write_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.seek_write(bytes, offset)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => (bytes, offset) = (&bytes[count..], offset + count as u64),
        }
    }
    Ok(())
}

/// Maps written, and so reserved, bytes of a trace.
pub fn map(file: &File, offset: u64, length: usize) -> io::Result<MmapMut> {
    // SAFETY: the file is private to its user, and Windows lets nobody shorten a mapped one.
    unsafe { MmapOptions::new().offset(offset).len(length).map_mut(file) }
}

/// The lock lasts as long as the trace's own handle, which no child inherits.
pub struct LiveMark;

pub fn mark_and_map(file: &File, length: usize) -> io::Result<(LiveMark, MmapMut)> {
    mark_live(file);
    Ok((LiveMark, map(file, 0, length)?))
}

/// Pages come in as they are touched.
pub fn make_ready(_: &MmapMut) -> io::Result<()> {
    Ok(())
}

pub fn can_reserve_by_mapping() -> bool {
    false
}

/// Here a store into a mapping never has to find room on the disk.
pub fn copies_on_write(_: &File) -> bool {
    false
}

pub fn overwrite_in_place(_: &File) {}

pub fn free_bytes(_: &File) -> io::Result<u64> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Threads cannot be cancelled here, so this does nothing.
#[must_use]
pub struct NoCancellation(());

impl NoCancellation {
    pub fn begin() -> NoCancellation {
        NoCancellation(())
    }
}
