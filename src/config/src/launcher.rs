//! What `cltap run` and the library in its processes tell each other.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// A private folder in which each process leaves a file that holds its trace's path.
pub const FOLDER: &str = "CLTAP_LAUNCHER";
/// The extension of such a file once it is complete. It is empty if no trace could be made.
pub const ANNOUNCEMENT: &str = "trace";
/// A file in that folder with the [`fingerprint`] of the earlier trace that the run replaces. The
/// process that removes it may do so.
pub const REPLACEABLE: &str = "replaceable";
/// A file in that folder with the path of the run's first trace. A trace that begins before its
/// process's first call lies beside that name until then.
pub const NAME: &str = "name";
/// The extension of a file that a process leaves beside its announcement, once its trace has moved
/// to the [`NAME`].
pub const MOVED: &str = "moved";
/// The library that is to record. Any other copy, such as an installed one, stays out.
pub const LIBRARY: &str =
    if cfg!(all(windows, target_arch = "x86")) { LIBRARY_32 } else { "CLTAP_LIBRARY" };
/// The same for 32-bit programs on Windows.
pub const LIBRARY_32: &str = "CLTAP_LIBRARY_32";
/// Set where Windows is to give programs that library as their `OpenCL.dll`.
pub const PRELOAD: &str = "CLTAP_PRELOAD";
/// The real loader, for a drop-in that hides it.
pub const LOADER: &str = "CLTAP_LOADER";
/// What `OCL_ICD_VENDORS` was before it was pointed at cltap.
pub const VENDORS: &str = "CLTAP_VENDORS";
/// The exit status after `--on-stall kill`.
pub const STALLED_STATUS: u8 = 124;

/// One of cltap's variables, even behind a wrapper that has kept only the loader's.
pub fn var(name: &str) -> Option<OsString> {
    std::env::var_os(name).or_else(|| crate::vendors::handed_down(name))
}

/// The launcher's [`FOLDER`], if there is a launcher.
pub fn folder() -> Option<PathBuf> {
    var(FOLDER).map(PathBuf::from)
}

/// Tells a file from what may have its name later.
pub fn fingerprint(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    let changed =
        metadata.modified().ok()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    Some(format!("{} {}", metadata.len(), changed.as_nanos()))
}

/// Whether `path` is the [`NAME`] of the run that has this folder.
pub fn is_name(folder: &Path, path: &Path) -> bool {
    let both = fs::read(folder.join(NAME)).ok().zip(std::path::absolute(path).ok());
    both.is_some_and(|(name, path)| name == path.as_os_str().as_encoded_bytes())
}

/// Whether the caller may replace the file at `name`. Only one in a run may; see [`REPLACEABLE`].
pub fn take_permit(folder: &Path, name: &Path) -> bool {
    let permit = folder.join(REPLACEABLE);
    fs::read_to_string(&permit).is_ok_and(|earlier| fingerprint(name) == Some(earlier))
        && fs::remove_file(&permit).is_ok()
}
