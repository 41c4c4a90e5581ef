//! What differs by operating system.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use cltap_trace::Ending;

pub const LOADER: &str = "libOpenCL.so.1";

pub fn ending(status: ExitStatus) -> Ending {
    status.code().map_or(Ending::Signaled(status.signal().unwrap_or(0)), Ending::Exited)
}

/// A child must not outlive a parent that was killed, nor leave a core for each crash.
pub fn prepare_child() {
    // SAFETY: these only change the process's own settings.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}

pub fn private_temporary_folder(inside: &Path) -> io::Result<tempfile::TempDir> {
    let private = std::fs::Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(".cltap-").permissions(private).tempdir_in(inside)
}

/// Creates or empties a file, and the folders above it, for the user alone.
pub fn create_private(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    OpenOptions::new().read(true).write(true).create(true).truncate(true).mode(0o600).open(path)
}
