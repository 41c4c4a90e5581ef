//! On Linux, each driver has an `.icd` file in a folder.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::Registration;

pub const LOADER_NAME: &str = "libOpenCL.so.1";
pub const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";
/// The file that registers cltap.
pub const ICD_FILE_NAME: &str = "cltap.icd";
/// Beside it after `cltap install`: the folder with the library, and in that the names of the
/// `.icd` files that were hidden, a line each, in the order that loaders took them.
pub const INSTALL_FOLDER: &str = ".cltap";
pub const HIDDEN_LIST: &str = "hidden";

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
        Err(_) => vec![Registration::direct(path)],
    };
    direct.into_iter().flat_map(expand).collect()
}

/// The drivers that a program would get here, and words for where they are registered.
pub fn in_effect() -> (Vec<Registration>, String) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let setting = variable(crate::launcher::VENDORS).or_else(|| variable("OCL_ICD_VENDORS"));
    let default = variable("OPENCL_VENDOR_PATH").unwrap_or(SYSTEM_FOLDER.into());
    let drivers = [super::added(), registered(setting.as_deref(), default.as_ref())].concat();
    (drivers, setting.unwrap_or(default).display().to_string())
}
