//! The exported `cl*` symbols forward to the real loader, which this finds.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use cltap_api::{builtin, id};
use cltap_config::{LOADER_NAME, launcher};
use cltap_core::call::{dispatch, log, refuse};
use cltap_core::sys::{self, Library, Module};

use super::entry::StandIn;
use super::{hooks, icd};

static LOADER: OnceLock<Option<&Library>> = OnceLock::new();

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
    // All at once, since `dlsym` later could wait for a thread that is in `dlopen`.
    for function in builtin().functions.iter().filter(|function| function.export.is_some()) {
        let address = sys::symbol(loader, &function.name).unwrap_or(0);
        // SAFETY: it is the loader's export of that name, and the loader stays loaded.
        unsafe { dispatch::LOADER.offer(function.id, address) };
    }
    Some(loader)
}

/// Points an exported function's stand-in at the loader. Gives the call's answer instead where it is a
/// loader's question to an ICD, or where there is nothing to forward to.
///
/// # Safety
/// `args` must be valid for the function `id`.
#[cold]
#[inline(never)]
pub unsafe fn prepare(id: usize, stand_in: &StandIn, args: &[u64]) -> Option<u64> {
    log::guard_rare(log::init);
    let is_lookup = id == id::clGetExtensionFunctionAddress;
    // SAFETY: a lookup's argument is a name or null.
    let answer_loader = || unsafe { icd::answer_loader(args[0] as _) };
    if is_lookup && let Some(answer) = log::guard_rare(answer_loader).flatten() {
        return Some(answer as u64);
    }
    log::guard_rare(|| LOADER.get_or_init(find_loader));
    let Some(target) = dispatch::LOADER.get(id).or_else(|| hooks::absent_if_provided(id)) else {
        // SAFETY: the caller vouches for the arguments.
        return Some(unsafe { refuse(id, args) });
    };
    stand_in.target.store(target, Ordering::Release);
    if !is_lookup || hooks::current_thread().is_some() {
        return None;
    }
    // Where the library only forwards, no hook marks the lookup.
    let _inside = icd::InsideLookup::enter();
    // SAFETY: this is the loader's function, with the caller's arguments.
    Some(unsafe { cltap_api::invoke(id, target, args) })
}
