//! Folders and libraries.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::{env, io};

use cltap_config::{LOADER_NAME, vendors};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType, GetShortPathNameW};

use super::preload::in_the_systems_code_page;

/// Both are the user's own.
pub fn cache_folders() -> Vec<PathBuf> {
    let bases = env::var_os("LOCALAPPDATA").map(PathBuf::from).into_iter().chain([env::temp_dir()]);
    bases.map(|base| short_if_need_be(base).join("cltap")).collect()
}

/// Loaders and lists of imports take names in the system's code page, and a user's may not be in it.
fn short_if_need_be(folder: PathBuf) -> PathBuf {
    if in_the_systems_code_page(&folder).is_some() {
        return folder;
    }
    let mut short = [0; 260];
    // SAFETY: the name is terminated, and the output has that much room.
    let length =
        unsafe { GetShortPathNameW(super::wide(&folder).as_ptr(), short.as_mut_ptr(), 260) };
    short
        .get(..length as usize)
        .filter(|name| !name.is_empty())
        .map_or(folder, |name| OsString::from_wide(name).into())
}

pub const MEMORY_FOLDER: Option<&str> = None;

/// Makes sure of a folder that libraries can be loaded from.
pub fn private_folder_for_code(path: &Path) -> io::Result<()> {
    if path.as_os_str().as_encoded_bytes().contains(&b';')
        || in_the_systems_code_page(path).is_none()
    {
        return Err(io::Error::other("lists of libraries cannot hold this name"));
    }
    cltap_trace::private::folders(path)
}

/// Where a program that has none of its own finds the loader.
pub fn locate_loader() -> Option<PathBuf> {
    vendors::loader_folders()
        .iter()
        .map(|folder| folder.join(LOADER_NAME))
        .find(|path| path.is_file())
}

/// The function that a program would get which links this library. The library stays loaded.
pub fn linked_symbol(library: &str, name: &str) -> Option<usize> {
    // SAFETY: running its initialisers is the purpose, and only an address is taken.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).ok()?));
        library.get::<usize>(name).ok().map(|symbol| *symbol)
    }
}

pub fn stdout_is_file() -> bool {
    // SAFETY: any handle may be asked about.
    unsafe { GetFileType(io::stdout().as_raw_handle()) == FILE_TYPE_DISK }
}
