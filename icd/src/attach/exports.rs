//! The exported `cl*` symbols forward to the real loader, which this finds.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::{FUNCTIONS, builtin, id};
use cltap_config::{LOADER_NAME, launcher};

use crate::entry::{self, Lane};
use crate::log;
use crate::sys::{self, Library, Module};

static LOADER: OnceLock<Option<&Library>> = OnceLock::new();
/// Looked up all at once, since `dlsym` later could wait for a thread that is in `dlopen`.
static FUNCTIONS_OF_LOADER: [AtomicUsize; FUNCTIONS] = [const { AtomicUsize::new(0) }; FUNCTIONS];

fn find_loader() -> Option<&'static Library> {
    // A drop-in that opens the loader by name gets itself.
    let open = |path: &std::path::Path| {
        sys::open_library(path.as_os_str(), true).filter(|library| !super::is_cltap(library))
    };
    let hidden = || open(&Module::at(sys::next_definition(c"clGetPlatformIDs")?)?.path);
    let loaded = || {
        sys::modules()
            .iter()
            .filter(|m| m.is_named_like_a_loader())
            .find_map(|module| open(&module.path))
    };
    let named =
        || open(std::env::var_os(launcher::LOADER).filter(|_| !sys::is_privileged())?.as_ref());
    let searched =
        || sys::library_search_path().iter().find_map(|folder| open(&folder.join(LOADER_NAME)));
    // On Windows a copy beside the program is found before the launcher's, and must hand over.
    let chosen = || {
        let path =
            std::env::var_os(launcher::LIBRARY).filter(|_| cfg!(windows) && super::stays_out());
        sys::open_library(&path?, true)
    };
    let loader = chosen()
        .or_else(hidden)
        .or_else(loaded)
        .or_else(named)
        .or_else(|| open(LOADER_NAME.as_ref()))
        .or_else(searched);
    let Some(loader) = loader else {
        tracing::error!(
            "cltap: cannot find the real {LOADER_NAME}; set {} to its path",
            launcher::LOADER
        );
        return None;
    };
    for function in builtin().functions.iter().filter(|function| function.export.is_some()) {
        FUNCTIONS_OF_LOADER[function.id]
            .store(sys::symbol(loader, &function.name).unwrap_or(0), Ordering::Release);
    }
    Some(loader)
}

pub fn loader_function(id: usize) -> Option<usize> {
    Some(FUNCTIONS_OF_LOADER[id].load(Ordering::Acquire)).filter(|&function| function != 0)
}

/// Points an exported function's lane at the loader. Gives the call's answer instead where it is a
/// loader's question to an ICD, or where there is nothing to forward to.
///
/// # Safety
/// `args` must be valid for the function `id`.
#[cold]
#[inline(never)]
pub unsafe fn prepare_export(id: usize, lane: &Lane, args: &[u64]) -> Option<u64> {
    log::init();
    if id == id::clGetExtensionFunctionAddress
        // SAFETY: the argument is a name or null.
        && let Some(answer) = log::guard(|| unsafe { super::icd::answer_loader(args[0] as *const _) })?
    {
        return Some(answer as u64);
    }
    log::guard(|| LOADER.get_or_init(find_loader));
    if let Some(target) = loader_function(id).or_else(|| entry::absent_if_provided(id)) {
        lane.target.store(target, Ordering::Release);
        // Where the library only forwards, no hook marks the lookup.
        let unhooked =
            id == id::clGetExtensionFunctionAddress && crate::thread::current().is_none();
        // SAFETY: the loader's function, with the caller's arguments.
        return unhooked
            .then(|| super::inside_lookup(|| unsafe { cltap_api::invoke(id, target, args) }));
    }
    // SAFETY: passed on.
    Some(unsafe { entry::refuse(id, args) })
}
