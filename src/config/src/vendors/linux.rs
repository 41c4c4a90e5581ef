//! On Linux, each driver has an `.icd` file in a folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::Registration;
use crate::launcher;

pub const LOADER_NAME: &str = "libOpenCL.so.1";
pub const SYSTEM_FOLDER: &str = "/etc/OpenCL/vendors";
/// The file that registers cltap.
pub const ICD_FILE_NAME: &str = "cltap.icd";
/// Beside it after `cltap install`: the folder with the library, and in that the names of the
/// `.icd` files that were hidden, a line each, in the order that loaders took them.
pub const INSTALL_FOLDER: &str = ".cltap";
pub const HIDDEN_LIST: &str = "hidden";
/// How the `.icd` files begin through which 32-bit programs reach the drivers behind cltap.
pub const FOR_32_BIT: &str = "cltap-32-bit-";

pub fn is_for_32_bit(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(FOR_32_BIT.as_bytes()))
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
            .filter(|path| is_icd(path) && !is_for_32_bit(path))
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
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let hidden = launcher::var(launcher::VENDORS).filter(|value| !value.is_empty());
    let (setting, default) = (hidden.or_else(|| variable("OCL_ICD_VENDORS")), default_folder());
    let drivers = [super::added(), registered(setting.as_deref(), &default)].concat();
    (drivers, setting.unwrap_or(default.into()).display().to_string())
}

/// Where the system's loader looks if `OCL_ICD_VENDORS` is not set.
pub fn default_folder() -> PathBuf {
    let chosen = env::var_os("OPENCL_VENDOR_PATH").filter(|path| !path.is_empty());
    chosen.unwrap_or(SYSTEM_FOLDER.into()).into()
}

/// In cltap's vendors folder, the link to the variables of the `cltap run` with this process id.
pub fn link_to_run(vendors: &Path, pid: u32) -> PathBuf {
    vendors.join(format!("run-{pid}"))
}

/// A wrapper may pass on `OCL_ICD_VENDORS` and drop cltap's variables. So that folder has them too,
/// a file each: [`launcher::VENDORS`] for good, and a run's behind a link while it lasts.
pub(crate) fn handed_down(name: &str) -> Option<OsString> {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let vendors = env::var_os("OCL_ICD_VENDORS").map(PathBuf::from);
        let Some(vendors) = vendors.filter(|folder| folder.join(ICD_FILE_NAME).exists()) else {
            return Vec::new();
        };
        let ancestors = std::iter::successors(parent_of(std::process::id()), |&pid| parent_of(pid));
        let run = ancestors.map(|pid| link_to_run(&vendors, pid)).find(|link| link.exists());
        run.into_iter().chain([vendors]).collect()
    });
    if env::var_os(launcher::LIBRARY).is_some() {
        return None;
    }
    FOLDERS.iter().find_map(|folder| fs::read(folder.join(name)).ok()).map(OsString::from_vec)
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}
