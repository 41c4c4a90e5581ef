//! Files and folders that only their user can open, since traces hold code and data.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::sys;

const PREFIX: &str = ".cltap-";

/// Creates or empties a file, and the folders above it.
pub fn file(path: &Path) -> io::Result<File> {
    folders(path.parent().unwrap_or(path))?;
    sys::create_private(path, true)
}

/// Creates a folder and those above it. One that exists stays as it is.
pub fn folders(path: &Path) -> io::Result<()> {
    sys::create_private_folders(path)
}

/// A file that is removed when dropped, unless it is given its real name first.
pub fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    Builder::new().prefix(PREFIX).make_in(folder, |path| sys::create_private(path, false))
}

/// A folder that is removed when dropped.
pub fn temporary_folder_in(folder: &Path) -> io::Result<TempDir> {
    sys::private_temporary_folder(Builder::new().prefix(PREFIX), folder)
}
