//! Finds registered drivers the way that loaders do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

pub const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";

/// A registered driver.
#[derive(Clone, Debug)]
pub struct Registration {
    /// The `.icd` file, unless the library was named directly.
    pub file: Option<PathBuf>,
    /// A path, or a name for the dynamic linker to find.
    pub library: OsString,
}

fn read(file: PathBuf) -> Option<Registration> {
    let library = fs::read_to_string(&file).ok()?.lines().next()?.into();
    Some(Registration { file: Some(file), library })
}

/// The drivers that a value of `OCL_ICD_VENDORS` names, in the order that loaders take them: a
/// folder's `.icd` files as it lists them, or for ocl-icd one such file or a library.
pub fn registered(setting: Option<&OsStr>, default_folder: &Path) -> Vec<Registration> {
    let path = setting.filter(|setting| !setting.is_empty()).map_or(default_folder, Path::new);
    let is_icd = |path: &Path| path.extension() == Some(OsStr::new("icd"));
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| is_icd(path))
            .filter_map(read)
            .collect(),
        Err(_) if path == default_folder => Vec::new(),
        Err(_) if is_icd(path) => {
            read(default_folder.join(path)).or_else(|| read(path.into())).into_iter().collect()
        }
        Err(_) => vec![Registration { file: None, library: path.into() }],
    }
}

/// The drivers that `OCL_ICD_FILENAMES` adds for the Khronos family of loaders.
pub fn added() -> Vec<Registration> {
    let list = std::env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let libraries = std::env::split_paths(&list).filter(|library| !library.as_os_str().is_empty());
    libraries.map(|library| Registration { file: None, library: library.into() }).collect()
}
