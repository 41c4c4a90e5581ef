//! An output folder that gets all of its new files or none.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cltap_trace::private::{self, TemporaryFolder};
use cltap_trace::{Writing, may_write};

use crate::{Error, Result};

pub struct Staged {
    /// Inside the output, so that it is on the same disk. Dropped first.
    stage: TemporaryFolder,
    output: Output,
}

/// If it was made for this and has got nothing, it is removed again.
struct Output {
    path: PathBuf,
    is_new: bool,
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.is_new {
            _ = fs::remove_dir(&self.path);
        }
    }
}

impl Staged {
    pub fn create(path: &Path) -> Result<Staged> {
        let output = Output { path: path.into(), is_new: !path.exists() };
        let stage = private::folders(path).and_then(|()| private::temporary_folder_in(path));
        Ok(Staged { stage: stage.map_err(|error| Error::unwritable(path, error))?, output })
    }

    /// Whether the output has nothing in it yet.
    pub fn is_empty(&self) -> bool {
        self.output.path.read_dir().is_ok_and(|entries| entries.count() == 1)
    }

    /// Calls `write` with the place where the file `name` waits.
    pub fn add(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let destination = self.output.path.join(name);
        may_write(&destination, Writing::Other, &[])
            .map_err(|refusal| Error::unwritable(&destination, refusal))?;
        write(&self.stage.path().join("new").join(name)).map_err(|error| match error {
            Error::Unwritable(_, cause) => Error::unwritable(&destination, cause),
            other => other,
        })
    }

    pub fn commit(self) -> Result<()> {
        let new = self.stage.path().join("new");
        let moved = if new.exists() { merge(&new, &self.output.path) } else { Ok(()) };
        moved.map_err(|error| Error::unwritable(&self.output.path, error))
    }
}

/// A link in the output is replaced, and never followed.
fn merge(from: &Path, into: &Path) -> io::Result<()> {
    let entries: Vec<_> = from.read_dir()?.collect::<io::Result<_>>()?;
    for entry in entries {
        let from = entry.path();
        let to = into.join(entry.file_name());
        match to.symlink_metadata() {
            Ok(old) if old.is_dir() && from.is_dir() => merge(&from, &to)?,
            _ => fs::rename(from, to)?,
        }
    }
    Ok(())
}
