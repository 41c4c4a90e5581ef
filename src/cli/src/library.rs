//! The library that the command carries, unpacked where programs can load it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, bail};
use cltap_trace::private;

use crate::sys;

/// A `const` would be in the executable once for each place that uses it.
pub static BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library"));

/// A private folder, named for the library's content, that is complete or absent.
pub struct Unpacked {
    pub folder: PathBuf,
}

impl Unpacked {
    pub fn get() -> Result<Unpacked> {
        Unpacked::of(BYTES, env!("CLTAP_LIBRARY_HASH"))
    }

    pub fn of(bytes: &[u8], hash: &str) -> Result<Unpacked> {
        let mut causes = String::new();
        for cache in sys::cache_folders().iter().filter(|cache| cache.is_absolute()) {
            let unpacked = Unpacked { folder: cache.join(hash) };
            match unpacked.complete(cache, bytes) {
                Ok(()) => return Ok(unpacked),
                Err(cause) => causes += &format!("\n  {}: {cause}", cache.display()),
            }
        }
        let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" };
        bail!(
            "found no place for the library; set {variable} to a folder that allows programs{causes}"
        )
    }

    fn complete(&self, cache: &Path, bytes: &[u8]) -> io::Result<()> {
        sys::private_folder_for_code(cache)?;
        let is_whole = || {
            self.library().metadata().is_ok_and(|library| library.len() == bytes.len() as u64)
                && sys::has_ways_in(&self.folder)
        };
        if is_whole() {
            return Ok(());
        }
        let scratch = private::temporary_folder_in(cache)?;
        let draft = scratch.path().join("draft");
        private::folders(&draft)?;
        fs::write(draft.join(sys::LIBRARY_NAME), bytes)?;
        sys::add_ways_in(&draft, &self.library())?;
        // Cleaners of temporary folders leave halves behind; another run may be quicker than this.
        if self.folder.exists() && !is_whole() {
            fs::remove_dir_all(&self.folder)?;
        }
        fs::rename(draft, &self.folder)
            .or_else(|error| if is_whole() { Ok(()) } else { Err(error) })
    }

    pub fn library(&self) -> PathBuf {
        self.folder.join(sys::LIBRARY_NAME)
    }
}

/// A private folder that is removed when dropped; in memory if possible, so that a full disk does
/// not keep processes from announcing themselves.
pub fn scratch_folder() -> io::Result<private::TemporaryFolder> {
    let in_memory =
        sys::MEMORY_FOLDER.and_then(|base| private::temporary_folder_in(base.as_ref()).ok());
    in_memory.map_or_else(|| private::temporary_folder_in(&std::env::temp_dir()), Ok)
}
