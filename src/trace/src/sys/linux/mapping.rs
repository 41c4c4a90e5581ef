//! Mappings of a trace that neither raise SIGBUS on a full disk nor pass to a forked child.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

use memmap2::{Advice, MmapMut, MmapOptions};

pub fn map(file: &File, offset: u64, length: usize) -> io::Result<MmapMut> {
    // SAFETY: the file is private to its user, and cltap replaces traces but never shortens one.
    let map = unsafe { MmapOptions::new().offset(offset).len(length).map_mut(file)? };
    map.advise(Advice::DontFork)?;
    Ok(map)
}

/// Brings the pages in, with their room on the disk.
pub fn make_ready(map: &MmapMut) -> io::Result<()> {
    match map.advise(Advice::PopulateWrite) {
        // A store would have raised SIGBUS.
        Err(error) if error.raw_os_error() == Some(libc::EFAULT) => {
            Err(io::Error::from_raw_os_error(libc::ENOSPC))
        }
        // Kernels before 5.14 refuse, and fault the pages in one by one.
        _ => Ok(()),
    }
}

/// Whether this kernel does what [`make_ready`] asks.
pub fn can_reserve_by_mapping() -> bool {
    // SAFETY: the range is empty, so only the advice is checked.
    unsafe { libc::madvise(std::ptr::null_mut(), 0, libc::MADV_POPULATE_WRITE) == 0 }
}

/// Asks Btrfs to write an empty file's future changes over its old blocks, so that space which was
/// written once stays reserved. Other file systems refuse.
pub fn overwrite_in_place(file: &File) {
    const FS_NOCOW_FL: libc::c_long = 0x0080_0000;
    let mut flags: libc::c_long = 0;
    // SAFETY: both requests take a pointer to the flags, which are a local.
    unsafe {
        if libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETFLAGS, &mut flags) == 0 {
            libc::ioctl(file.as_raw_fd(), libc::FS_IOC_SETFLAGS, &(flags | FS_NOCOW_FL));
        }
    }
}

fn file_system(file: &File) -> io::Result<libc::statfs64> {
    let mut about = MaybeUninit::uninit();
    // SAFETY: the kernel has filled `about` if the call succeeds.
    unsafe {
        match libc::fstatfs64(file.as_raw_fd(), about.as_mut_ptr()) {
            0 => Ok(about.assume_init()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Whether changing written bytes may need new space. On Btrfs it still does after a snapshot.
pub fn copies_on_write(file: &File) -> bool {
    const BTRFS: u32 = 0x9123_683e;
    const BCACHEFS: u32 = 0xca45_1a4e;
    const NILFS: u32 = 0x3434;
    const ZFS: u32 = 0x2fc1_2fc1;
    file_system(file)
        .is_ok_and(|about| matches!(about.f_type as u32, BTRFS | BCACHEFS | NILFS | ZFS))
}

pub fn free_bytes(file: &File) -> io::Result<u64> {
    file_system(file).map(|about| about.f_bavail.saturating_mul(about.f_bsize as u64))
}
