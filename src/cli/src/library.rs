//! The library that the command carries, unpacked where programs can load it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Result, bail};
use cltap_config::vendors::ICD_FILE_NAME;

use crate::sys;

pub const BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library"));
pub const FILE_NAME: &str = "libcltap.so";
pub const LOADER_NAME: &str = "libOpenCL.so.1";

/// A private folder, named for the library's content, that is complete or absent.
pub struct Unpacked(PathBuf);

impl Unpacked {
    pub fn get() -> Result<Unpacked> {
        let under =
            |variable, folder| env::var_os(variable).map(|base| PathBuf::from(base).join(folder));
        let own = format!("cltap-{}", sys::user());
        let caches = [
            under("XDG_CACHE_HOME", "cltap"),
            under("HOME", ".cache/cltap"),
            under("XDG_RUNTIME_DIR", "cltap"),
        ];
        let shared =
            [env::temp_dir(), "/var/tmp".into(), "/dev/shm".into()].map(|base| base.join(&own));
        let mut causes = String::new();
        for cache in caches.into_iter().flatten().chain(shared).filter(|cache| cache.is_absolute())
        {
            match Unpacked::under(&cache) {
                Ok(unpacked) => return Ok(unpacked),
                Err(cause) => causes += &format!("\n  {}: {cause}", cache.display()),
            }
        }
        bail!(
            "found no place for the library; set XDG_CACHE_HOME to a folder that allows programs{causes}"
        )
    }

    fn under(cache: &Path) -> io::Result<Unpacked> {
        if cache.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;\n".contains(byte)) {
            return Err(io::Error::other("lists of libraries cannot hold this name"));
        }
        sys::private_folder_for_code(cache)?;
        let unpacked = Unpacked(cache.join(env!("CLTAP_LIBRARY_HASH")));
        if unpacked.is_whole() {
            return Ok(unpacked);
        }
        let draft = tempfile::tempdir_in(cache)?;
        let parts = Unpacked(draft.path().into());
        fs::write(parts.library(), BYTES)?;
        fs::create_dir(parts.vendors())?;
        fs::write(parts.vendors().join(ICD_FILE_NAME), icd_file(&unpacked.library()))?;
        fs::create_dir(parts.drop_in())?;
        for name in [LOADER_NAME, "libOpenCL.so"] {
            sys::symlink(Path::new("..").join(FILE_NAME), parts.drop_in().join(name))?;
        }
        // Cleaners of temporary folders leave halves behind; another run may be quicker than this.
        if unpacked.0.exists() && !unpacked.is_whole() {
            fs::remove_dir_all(&unpacked.0)?;
        }
        fs::rename(draft.path(), &unpacked.0)
            .or_else(|error| if unpacked.is_whole() { Ok(()) } else { Err(error) })?;
        Ok(unpacked)
    }

    fn is_whole(&self) -> bool {
        let size = self.drop_in().join(LOADER_NAME).metadata().map(|metadata| metadata.len());
        size.is_ok_and(|size| size == BYTES.len() as u64)
            && self.vendors().join(ICD_FILE_NAME).exists()
    }

    pub fn library(&self) -> PathBuf {
        self.0.join(FILE_NAME)
    }

    /// Registers only the library. The CUDA toolkit's loader needs the trailing slash.
    pub fn vendors(&self) -> PathBuf {
        self.0.join("vendors/")
    }

    /// Has the library under the loader's names.
    pub fn drop_in(&self) -> PathBuf {
        self.0.join("dropin")
    }
}

/// The content of the file that registers `library`.
pub fn icd_file(library: &Path) -> Vec<u8> {
    [library.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// A private folder that is removed when dropped; in memory if possible, so that a full disk does
/// not keep processes from announcing themselves.
pub fn scratch_folder() -> io::Result<tempfile::TempDir> {
    let make = |base: PathBuf| sys::private_temporary_folder(&base);
    make("/dev/shm".into()).or_else(|_| make(env::temp_dir()))
}
