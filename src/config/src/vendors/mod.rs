//! Finds registered drivers the way that loaders do.

#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::ffi::OsString;
use std::path::PathBuf;

pub use system::*;

/// A registered driver.
#[derive(Clone, Debug)]
pub struct Registration {
    /// The `.icd` file, unless the library was named directly or in the registry.
    pub file: Option<PathBuf>,
    /// A path, or a name for the system to find.
    pub library: OsString,
    /// Loaders reach it only through an installed cltap.
    pub behind_cltap: bool,
}

impl Registration {
    fn direct(library: impl Into<OsString>) -> Registration {
        Registration { file: None, library: library.into(), behind_cltap: false }
    }
}

/// The drivers that `OCL_ICD_FILENAMES` adds for the Khronos family of loaders.
pub fn added() -> Vec<Registration> {
    let list = std::env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let libraries = std::env::split_paths(&list).filter(|library| !library.as_os_str().is_empty());
    libraries.map(Registration::direct).collect()
}
