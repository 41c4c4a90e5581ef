//! Loaded executables and libraries.

use std::ffi::{CStr, OsStr, OsString};
use std::ops::Range;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::null_mut;

use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
use windows_sys::Win32::Foundation::HMODULE;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::ProcessStatus::K32EnumProcessModules;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub struct Module {
    pub path: PathBuf,
    /// Where it is loaded: a PE file's addresses count from there.
    pub bias: usize,
    pub range: Range<usize>,
}

pub fn modules() -> Vec<Module> {
    let (mut handles, mut needed) = (Vec::<HMODULE>::new(), 2048);
    while needed as usize > size_of_val(&handles[..]) {
        handles.resize(needed as usize / size_of::<HMODULE>(), null_mut());
        // SAFETY: the list has room for `needed` bytes.
        unsafe {
            K32EnumProcessModules(GetCurrentProcess(), handles.as_mut_ptr(), needed, &mut needed)
        };
    }
    handles.into_iter().take_while(|handle| !handle.is_null()).filter_map(Module::of).collect()
}

impl Module {
    /// `None` if another thread has unloaded it.
    fn of(handle: HMODULE) -> Option<Module> {
        const HEADERS_OFFSET_AT: usize = 0x3C;
        const IMAGE_SIZE_AT: usize = 0x50;
        let start = handle as usize;
        let number_at = |offset: usize| {
            let mut bytes = [0; 4];
            let read = super::gather([((start + offset) as u64, 4)], &mut bytes);
            read.then(|| u32::from_le_bytes(bytes) as usize)
        };
        let size = number_at(number_at(HEADERS_OFFSET_AT)? + IMAGE_SIZE_AT)?;
        let path = [260, 1 << 15].into_iter().find_map(|room| {
            let mut name = vec![0; room as usize];
            // SAFETY: the name has that much room.
            let length = unsafe { GetModuleFileNameW(handle, name.as_mut_ptr(), room) };
            (1..room).contains(&length).then(|| OsString::from_wide(&name[..length as usize]))
        })?;
        Some(Module { path: path.into(), bias: start, range: start..start + size })
    }

    pub fn at(address: usize) -> Option<Module> {
        let how =
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
        let mut handle = null_mut();
        // SAFETY: the address is only looked up. Null would mean the executable.
        let found =
            address != 0 && unsafe { GetModuleHandleExW(how, address as _, &mut handle) } != 0;
        found.then(|| Module::of(handle))?
    }

    /// Loaders are `OpenCL.dll`, or renamed like `OpenCL-1a2b.dll` inside a package.
    pub fn is_named_like_a_loader(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let rest = name.strip_prefix("opencl").filter(|rest| rest.ends_with(".dll"));
        rest.is_some_and(|rest| rest.starts_with(['.', '-']))
    }
}

/// Opens a library as a loader would, or with `load` false only if it is loaded. It stays loaded
/// for good, because we keep pointers into it.
pub fn open_library(name: &OsStr, load: bool) -> Option<&'static Library> {
    let library = match load {
        // SAFETY: these are loaders and drivers that the program would load without us.
        true => unsafe { Library::load_with_flags(name, LOAD_WITH_ALTERED_SEARCH_PATH) },
        false => Library::open_already_loaded(name),
    };
    let library = library
        .inspect_err(|error| tracing::debug!("cltap: {}: {error:?}", name.display()))
        .ok()?;
    Some(Box::leak(Box::new(library)))
}

pub fn symbol(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: the address is only read as a number.
    unsafe { library.get::<usize>(name) }.ok().map(|symbol| *symbol)
}

/// Whether one of a loader's exports begins at this address.
pub fn is_exported(function: usize) -> bool {
    let library = Module::at(function).and_then(|module| open_library(module.path.as_ref(), false));
    let mut exports = cltap_api::builtin().functions.iter().filter(|f| f.export.is_some());
    library.is_some_and(|library| exports.any(|f| symbol(library, &f.name) == Some(function)))
}

/// Windows has no preloads.
pub fn next_definition(_: &CStr) -> Option<usize> {
    None
}

/// Where a library may be, other than where the system finds it first.
pub fn library_search_path() -> Vec<PathBuf> {
    let beside = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.into()));
    beside.into_iter().chain(cltap_config::vendors::loader_folders()).collect()
}
