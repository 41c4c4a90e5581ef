//! The real drivers, for the library as an ICD.

use std::env;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use cltap_config::launcher;
use cltap_config::vendors::{self, Registration};

use super::{Module, is_privileged};

/// Where the loader looks when `OCL_ICD_VENDORS` is not set. Loaders in conda and Nix packages have
/// their own folder compiled in.
fn default_folder(loader: Option<&Module>) -> PathBuf {
    // SAFETY: the loader is calling us.
    let constants =
        |suffix| loader.map(|loader| unsafe { loader.strings_ending(suffix) }).unwrap_or_default();
    let chosen = env::var_os("OPENCL_VENDOR_PATH")
        .filter(|path| !path.is_empty() && !constants("OPENCL_VENDOR_PATH").is_empty());
    let compiled = || {
        ["/OpenCL/vendors", "/OpenCL/vendors/"]
            .into_iter()
            .flat_map(constants)
            .find(|path| path.is_absolute())
    };
    chosen.map(PathBuf::from).or_else(compiled).unwrap_or(vendors::SYSTEM_FOLDER.into())
}

/// Whether the loader, which is calling us, has this function's name among its strings.
pub fn asks_drivers_for(loader: &Module, function: &CStr) -> bool {
    // SAFETY: the loader is calling us.
    !unsafe { loader.strings_ending(&function.to_string_lossy()) }.is_empty()
}

/// The drivers that the loader would have found had it not been pointed at cltap.
fn hidden_vendors(default: &Path) -> Vec<Registration> {
    let setting = launcher::var(launcher::VENDORS).filter(|setting| !setting.is_empty());
    let mut hidden = vendors::registered(setting.as_deref(), default);
    if setting.is_none() && !default.starts_with("/etc") {
        // conda's loader follows a link in its folder to the system's.
        let folders = default.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        hidden.extend(
            folders
                .filter(|path| path.is_dir())
                .flat_map(|folder| vendors::registered(None, &folder)),
        );
    }
    hidden
}

/// Calls `open` with drivers, whether to load them, and whether to report their platforms. It
/// gives how many it could open.
pub fn open_drivers(
    loader: Option<&Module>,
    mut open: impl FnMut(Vec<Registration>, bool, bool) -> usize,
) {
    let trusted = !is_privileged();
    let default = if trusted { default_folder(loader) } else { vendors::SYSTEM_FOLDER.into() };
    let setting = env::var_os("OCL_ICD_VENDORS").filter(|_| trusted);
    let (behind, beside): (Vec<_>, Vec<_>) = vendors::registered(setting.as_deref(), &default)
        .into_iter()
        .partition(|driver| driver.behind_cltap);
    let alone = setting.is_some() && behind.is_empty() && beside.len() == 1;
    // Only some loaders read this list, and those have loaded it by now.
    open(vendors::added(), false, false);
    if open(beside, true, false) == 0 && alone {
        open(hidden_vendors(&default), true, true);
    }
    open(behind, true, true);
}
