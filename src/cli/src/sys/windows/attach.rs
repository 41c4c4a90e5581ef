//! The ways into a Windows program. None needs administrator rights or writes beside the program.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::{env, fs, io};

use anyhow::Result;
use cltap_config::{LOADER_NAME, launcher};
use windows_sys::Win32::Storage::FileSystem::{GetBinaryTypeW, SearchPathW};

use super::wide;
use crate::attach::{Variables, Via, extended};
use crate::library::Unpacked;

/// One file serves every way in, so that a process has one copy.
pub const LIBRARY_NAME: &str = LOADER_NAME;
/// The library for 32-bit programs, beside the command.
pub const NARROW_LIBRARY: &str = "cltap32.dll";

pub fn add_ways_in(_: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

pub fn has_ways_in(_: &Path) -> bool {
    true
}

pub fn narrow_library() -> Option<Vec<u8>> {
    fs::read(env::current_exe().ok()?.with_file_name(NARROW_LIBRARY)).ok()
}

/// `auto` is a preload, a layer and an ICD at once. The preload reaches an elevated program, whose
/// loader ignores the variables for the other two; those reach the programs that it starts.
pub fn attach(via: Via, unpacked: &Unpacked) -> Result<Variables> {
    let unpack = |bytes: Vec<u8>| {
        Unpacked::of(&bytes, &format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&bytes)))
    };
    let narrow = narrow_library().map(unpack).transpose()?.map(|narrow| narrow.library());
    // A loader passes over a library of the other width.
    let both: Vec<_> = [unpacked.library()].into_iter().chain(narrow.clone()).collect();
    let mut variables =
        Vec::from_iter(narrow.map(|path| (launcher::LIBRARY_32.into(), path.into())));
    if matches!(via, Via::Auto | Via::Layer) {
        variables.push(extended("OPENCL_LAYERS", &both, false));
    }
    if matches!(via, Via::Auto | Via::Icd) {
        variables.push(extended("OCL_ICD_FILENAMES", &both, false));
    }
    if matches!(via, Via::Auto | Via::Preload | Via::Dropin) {
        variables.push((launcher::PRELOAD.into(), "1".into()));
    }
    Ok(variables)
}

fn is_narrow(program: &OsStr) -> bool {
    const SCS_32BIT_BINARY: u32 = 0;
    let mut path = vec![0; 1 << 15];
    let mut kind = u32::MAX;
    // SAFETY: the names are terminated, and the path has that much room.
    unsafe {
        let name = wide(program);
        let extension = wide(".exe");
        SearchPathW(
            null(),
            name.as_ptr(),
            extension.as_ptr(),
            1 << 15,
            path.as_mut_ptr(),
            null_mut(),
        );
        GetBinaryTypeW(path.as_ptr(), &mut kind) != 0 && kind == SCS_32BIT_BINARY
    }
}

/// No variable hides a driver here.
pub fn isolate(_: &Path, _: &OsStr) -> io::Result<Variables> {
    Ok(vec![("OPENCL_LAYERS".into(), OsString::new())])
}

/// What may have kept the library out of a program, to follow "or", and whether that is certain.
pub fn why_unreached(program: &Path, via: Via) -> (String, bool) {
    if is_narrow(program.as_os_str()) && narrow_library().is_none() {
        let program = program.display();
        return (
            format!("{program} is a 32-bit program, and {NARROW_LIBRARY} is not beside cltap.exe"),
            true,
        );
    }
    let guess = match via {
        Via::Preload | Via::Dropin => {
            "it opens its loader by path, is a .NET program or leaves the work to another, and a preload reaches none of those; leave --via out"
        }
        Via::Layer | Via::Icd => {
            "no driver works, or it is elevated, and so its loader ignores cltap's variables; leave --via out"
        }
        Via::Auto => {
            "it is elevated and also opens its loader by path, is a .NET program or leaves the work to another (run it as an ordinary user, or use `cltap install`)"
        }
    };
    (guess.into(), false)
}

/// No variable of the loader's leads to cltap's here.
pub fn hand_down_variables(_: &std::process::Command, _: &Path) -> Option<()> {
    None
}
