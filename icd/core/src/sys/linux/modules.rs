//! Loaded executables and libraries.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use super::Locals;
use crate::sys::Frame;

pub struct Module {
    /// Empty for the executable.
    pub path: PathBuf,
    pub bias: usize,
    pub range: Range<usize>,
    /// Its segments that can be read and never change.
    constant: Vec<Range<usize>>,
    locals: Option<Locals>,
}

/// Takes none of the locks that a thread in `dlopen` holds for long.
pub fn modules() -> Vec<Module> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: `dl_iterate_phdr` passes a valid entry, and our own vector.
        let (info, all, headers, name) = unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            (&*info, &mut *all.cast::<Vec<Module>>(), headers, CStr::from_ptr((*info).dlpi_name))
        };
        let bias = info.dlpi_addr as usize;
        let segments =
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
                let start = bias.wrapping_add(header.p_vaddr as usize);
                (start..start + header.p_memsz as usize, header.p_flags)
            });
        let range = segments
            .clone()
            .map(|segment| segment.0)
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let constant = segments
            .filter(|segment| segment.1 & (libc::PF_R | libc::PF_W) == libc::PF_R)
            .map(|s| s.0)
            .collect();
        let locals = headers.iter().find(|header| header.p_type == libc::PT_TLS);
        let locals = locals.map(|header| Locals {
            module_id: info.dlpi_tls_modid,
            bytes: header.p_memsz as usize,
        });
        all.push(Module {
            path: OsStr::from_bytes(name.to_bytes()).into(),
            bias,
            range: range.unwrap_or(0..0),
            constant,
            locals,
        });
        0
    }
    let _no_fork = super::fork::NoFork::begin();
    let mut all = Vec::new();
    // SAFETY: the callback gets the vector's address and nothing keeps it.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    all
}

impl Module {
    pub fn at(address: usize) -> Option<Module> {
        modules().into_iter().find(|module| module.range.contains(&address))
    }

    /// Loaders are `libOpenCL.so.1`, or renamed like `libOpenCL-1a2b.so.1` inside a package.
    pub fn is_named_like_a_loader(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libOpenCL"))
    }

    /// CPython's layouts are known only for x86-64.
    pub fn may_have_python(&self) -> bool {
        let name = self.path.file_name();
        cfg!(target_arch = "x86_64")
            && name.is_none_or(|name| name.as_bytes().starts_with(b"libpython3"))
    }

    pub fn locals(&self) -> Option<Locals> {
        self.locals
    }

    fn is_c_library(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libc.so"))
    }

    /// The string constants that end with `suffix`.
    ///
    /// # Safety
    /// The module must stay loaded during the call.
    pub unsafe fn strings_ending(&self, suffix: &str) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for segment in &self.constant {
            // SAFETY: the segment is mapped and constant, as long as the module is loaded.
            let bytes =
                unsafe { std::slice::from_raw_parts(segment.start as *const u8, segment.len()) };
            for at in memchr::memmem::find_iter(bytes, &format!("{suffix}\0")) {
                let start = memchr::memrchr(0, &bytes[..at]).map_or(0, |end| end + 1);
                found.push(OsStr::from_bytes(&bytes[start..at + suffix.len()]).into());
            }
        }
        found
    }
}

/// Visits the calling thread's frames from the innermost on, while `visit` gives true.
pub fn walk_stack(mut visit: impl FnMut(Frame) -> bool) {
    let visit = |frame: &backtrace::Frame| {
        let [address, top, function] =
            [frame.ip(), frame.sp(), frame.symbol_address()].map(|at| at as usize);
        visit(Frame { address, top, function })
    };
    let _no_fork = super::fork::NoFork::begin();
    // SAFETY: the system's unwinder is thread-safe; the crate's lock could be stuck after a fork.
    unsafe { backtrace::trace_unsynchronized(visit) };
}

/// Opens a library as a loader would, or with `load` false only if it is loaded. It stays loaded
/// for good, because we keep pointers into it.
pub fn open_library(name: &OsStr, load: bool) -> Option<&'static Library> {
    let flags = RTLD_LAZY | RTLD_LOCAL | if load { 0 } else { libc::RTLD_NOLOAD };
    // SAFETY: these are loaders and drivers that the program would load without us.
    let library = unsafe { Library::open(Some(name), flags) };
    let library = library
        .inspect_err(|error| tracing::debug!("cltap: {}: {error:?}", name.display()))
        .ok()?;
    crate::sys::keep_for_good(vec![library]).first()
}

pub fn symbol(library: &Library, name: &str) -> Option<usize> {
    // SAFETY: the address is only read as a number.
    unsafe { library.get::<usize>(name) }.ok().map(|symbol| *symbol).filter(|&address| address != 0)
}

/// Whether an exported symbol begins at this address.
pub fn is_exported(function: usize) -> bool {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the pointer is to a local, and zeros are a valid result.
    unsafe {
        libc::dladdr(function as *const c_void, info.as_mut_ptr());
        info.assume_init().dli_saddr as usize == function
    }
}

/// The definition that a preloaded one hides.
pub fn next_definition(name: &CStr) -> Option<usize> {
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) } as usize)
        .filter(|&address| address != 0)
}

/// Where a library may be, other than where the dynamic linker finds it first.
pub fn library_search_path() -> Vec<PathBuf> {
    let own = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let c_library = modules()
        .into_iter()
        .find(Module::is_c_library)
        .and_then(|m| Some(m.path.parent()?.into()));
    std::env::split_paths(&own).chain(c_library).collect()
}
