use std::io;

use crate::FORMAT_VERSION;

/// Why a trace cannot be read. Messages read well after the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("not a cltap trace ({0})")]
    NotATrace(&'static str),
    #[error(
        "the trace has format version {0}, and this cltap reads up to {FORMAT_VERSION}; \
         use a newer cltap"
    )]
    Newer(u64),
    #[error("the trace is cut off before its first call")]
    CutInHeader,
    #[error("the trace is damaged in the part at byte {offset}: {cause}")]
    Damaged { offset: u64, cause: String },
    #[error("the trace goes past the reader's limit on {0}")]
    Limit(&'static str),
    #[error("the trace refers to captured data that it does not hold; it may have been cut off")]
    MissingData,
    #[error("the running program overwrites the trace faster than it can be read")]
    Overwritten,
    #[error("the trace is still being written")]
    Live,
}

impl Error {
    pub(crate) fn damaged(offset: u64, cause: impl ToString) -> Error {
        Error::Damaged { offset, cause: cause.to_string() }
    }
}
