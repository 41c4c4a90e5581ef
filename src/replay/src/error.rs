use std::io;
use std::path::{Path, PathBuf};

/// Why a job cannot be done. Messages read well after a trace's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Trace(#[from] cltap_trace::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the trace has no data; record the program with `cltap run --capture`")]
    NotACapture,
    #[error("{0}")]
    Cannot(String),
    #[error("cannot write {path}: {1}", path = .0.display())]
    Unwritable(PathBuf, io::Error),
}

impl Error {
    pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Error {
        Error::Unwritable(path.into(), cause)
    }
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn cannot<T>(why: impl Into<String>) -> Result<T> {
    Err(Error::Cannot(why.into()))
}
