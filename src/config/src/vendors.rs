//! Finds registered drivers the way that loaders do.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

pub const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";
/// The file that registers cltap.
pub const ICD_FILE_NAME: &str = "cltap.icd";
/// Beside it after `cltap install`: the folder with the library, and in that the names of the
/// `.icd` files that were hidden, a line each, in the order that loaders took them.
pub const INSTALL_FOLDER: &str = ".cltap";
pub const HIDDEN_LIST: &str = "hidden";

/// A registered driver.
#[derive(Clone, Debug)]
pub struct Registration {
    /// The `.icd` file, unless the library was named directly.
    pub file: Option<PathBuf>,
    /// A path, or a name for the dynamic linker to find.
    pub library: OsString,
    /// Loaders reach it only through an installed cltap.
    pub behind_cltap: bool,
}

fn read(file: PathBuf) -> Option<Registration> {
    let library = fs::read_to_string(&file).ok()?.lines().next()?.into();
    Some(Registration { file: Some(file), library, behind_cltap: false })
}

/// What an `.icd` file is called while loaders are not to see it.
pub fn hidden_name(file: &Path) -> PathBuf {
    file.with_extension("icd-behind-cltap")
}

/// The `.icd` files that `cltap install` hid in a folder; `None` if it is not installed there.
pub fn hidden_in(folder: &Path) -> Option<Vec<PathBuf>> {
    let list = fs::read_to_string(folder.join(INSTALL_FOLDER).join(HIDDEN_LIST)).ok()?;
    Some(list.lines().map(|name| folder.join(name)).collect())
}

/// An installed cltap stands for the drivers behind it.
fn expand(registration: Registration) -> Vec<Registration> {
    let installed = registration.file.as_deref().filter(|file| file.ends_with(ICD_FILE_NAME));
    let Some(hidden) = installed.and_then(|file| hidden_in(file.parent()?)) else {
        return vec![registration];
    };
    let drivers = hidden.iter().filter_map(|file| read(hidden_name(file)));
    drivers.map(|driver| Registration { behind_cltap: true, ..driver }).collect()
}

/// The drivers that a value of `OCL_ICD_VENDORS` names, in the order that loaders take them: a
/// folder's `.icd` files as it lists them, or for ocl-icd one such file or a library.
pub fn registered(setting: Option<&OsStr>, default_folder: &Path) -> Vec<Registration> {
    let path = setting.filter(|setting| !setting.is_empty()).map_or(default_folder, Path::new);
    let is_icd = |path: &Path| path.extension() == Some(OsStr::new("icd"));
    let direct: Vec<_> = match fs::read_dir(path) {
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
        Err(_) => vec![Registration { file: None, library: path.into(), behind_cltap: false }],
    };
    direct.into_iter().flat_map(expand).collect()
}

/// The drivers that `OCL_ICD_FILENAMES` adds for the Khronos family of loaders.
pub fn added() -> Vec<Registration> {
    let list = std::env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let libraries = std::env::split_paths(&list).filter(|library| !library.as_os_str().is_empty());
    libraries
        .map(|library| Registration { file: None, library: library.into(), behind_cltap: false })
        .collect()
}
