//! A trace's open file. A reader inside the traced process can lose it: programs close descriptors
//! that they did not open, and then get the numbers again for files of their own.

use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::sys;

pub struct Descriptor {
    file: ManuallyDrop<File>,
    path: PathBuf,
    identity: Option<sys::Identity>,
    /// For good, since its successor may get the same number.
    was_lost: AtomicBool,
}

impl Descriptor {
    pub fn open(path: &Path) -> io::Result<Arc<Descriptor>> {
        let file = ManuallyDrop::new(sys::open_to_read(path)?);
        let identity = sys::identity(&file);
        let path = path.into();
        let was_lost = false.into();
        Ok(Arc::new(Descriptor { file, path, identity, was_lost }))
    }

    pub fn is_lost(&self) -> bool {
        let differs = !sys::is_still(&self.file, self.identity, false);
        let was_lost = self.was_lost.fetch_or(differs, Ordering::Relaxed);
        was_lost || differs
    }

    /// Itself, or the same file opened again if it is lost.
    pub fn renewed(self: &Arc<Descriptor>) -> io::Result<Arc<Descriptor>> {
        let renewed = if self.is_lost() { Descriptor::open(&self.path)? } else { self.clone() };
        if renewed.identity != self.identity {
            return Err(io::Error::other("another file has taken its place"));
        }
        Ok(renewed)
    }
}

impl std::ops::Deref for Descriptor {
    type Target = File;
    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if !self.is_lost() {
            // SAFETY: the file is not used again.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}
