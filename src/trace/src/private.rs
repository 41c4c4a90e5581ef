//! Files and folders that only their user can open, since traces hold code and data.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::{Builder, NamedTempFile, TempDir, TempPath};

use crate::{Writing, may_write, sys};

const PREFIX: &str = ".cltap-";
/// A temporary folder's process holds a lock on this file in it.
const OWNER: &str = ".owner";

/// Moves a file in one step. Unless it `may_replace`, the name must be free.
pub fn rename(from: &Path, to: &Path, may_replace: bool) -> io::Result<()> {
    if may_replace {
        return fs::rename(from, to);
    }
    let mut file = TempPath::try_from_path(from)?;
    file.disable_cleanup(true);
    match file.persist_noclobber(to) {
        // Some file systems have neither such a move nor links.
        Err(_) if to.symlink_metadata().is_err() => fs::rename(from, to),
        moved => Ok(moved?),
    }
}

/// Creates or empties a file, unless it is a trace, and makes the folders above it.
pub fn file(path: &Path) -> io::Result<File> {
    folders(path.parent().unwrap_or(path))?;
    // Only now does a path through a new folder and `..` lead anywhere.
    may_write(path, Writing::Other, &[])?;
    sys::create_private(path, true)
}

/// Creates a folder and those above it. One that exists stays as it is.
pub fn folders(path: &Path) -> io::Result<()> {
    sys::create_private_folders(path)
}

/// A file that is gone when dropped, unless it is given its name first. Where the system allows,
/// it has no name until then, so that not even SIGKILL leaves it behind.
pub struct Draft {
    file: File,
    name: Option<TempPath>,
}

pub fn draft_in(folder: &Path) -> io::Result<Draft> {
    if let Some(file) = sys::create_unnamed(folder) {
        return Ok(Draft { file, name: None });
    }
    let (file, name) = named_in(folder, |path| sys::create_private(path, false))?.into_parts();
    Ok(Draft { file, name: Some(name) })
}

fn named_in<T>(
    folder: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    Builder::new().prefix(PREFIX).make_in(folder, make)
}

impl Draft {
    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Replaces what is at `path`, which must be in the folder that it was made in.
    pub fn persist(self, path: &Path) -> io::Result<()> {
        let give_name = |name: &Path| sys::give_name(&self.file, name);
        let name = match self.name {
            Some(name) => name,
            None if give_name(path).is_ok() => return Ok(()),
            None => named_in(path.parent().unwrap_or(path), give_name)?.into_temp_path(),
        };
        Ok(name.persist(path)?)
    }
}

/// A folder that is removed when dropped. If its process is killed, the next one to make a folder
/// beside it removes it.
pub struct TemporaryFolder {
    _owner: File,
    folder: TempDir,
}

impl TemporaryFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

pub fn temporary_folder_in(base: &Path) -> io::Result<TemporaryFolder> {
    remove_abandoned(base);
    let folder = sys::private_temporary_folder(Builder::new().prefix(PREFIX), base)?;
    // Locked before it has its name, or the folder would look abandoned for a moment.
    let unlocked = folder.path().join(PREFIX);
    let owner = sys::create_private(&unlocked, false)?;
    sys::mark_live(&owner);
    fs::rename(unlocked, folder.path().join(OWNER))?;
    Ok(TemporaryFolder { _owner: owner, folder })
}

/// Looks once in each place, which may have very many entries.
fn remove_abandoned(base: &Path) {
    static SEEN: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    if seen.iter().any(|place| place == base) {
        return;
    }
    seen.push(base.into());
    let is_abandoned = |entry: &fs::DirEntry| {
        entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.file_type().is_ok_and(|sort| sort.is_dir())
            && sys::open_to_read(&entry.path().join(OWNER))
                .is_ok_and(|owner| sys::is_marked_live(&owner) == Some(false))
    };
    let entries = base.read_dir().into_iter().flatten().flatten();
    entries.filter(is_abandoned).for_each(|entry| _ = fs::remove_dir_all(entry.path()));
}
