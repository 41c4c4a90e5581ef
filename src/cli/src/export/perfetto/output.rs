//! The file that the packets of all traces go into.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The file, until a write fails.
pub struct Output(Mutex<io::Result<File>>);

impl Output {
    /// Whole packets are written once they come to this many bytes.
    pub const PIECE: usize = 1 << 18;

    pub fn new(file: File) -> Output {
        Output(Mutex::new(Ok(file)))
    }

    fn lock(&self) -> MutexGuard<'_, io::Result<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Empties `packets`.
    pub fn write(&self, packets: &mut Vec<u8>) {
        let mut file = self.lock();
        if let Ok(Err(error)) = file.as_mut().map(|file| file.write_all(packets)) {
            *file = Err(error);
        }
        packets.clear();
    }

    pub fn is_sound(&self) -> bool {
        self.lock().is_ok()
    }

    /// Gives the error of the write that failed, if one has.
    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).map(drop)
    }
}
