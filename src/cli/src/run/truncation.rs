//! A trace that something cut short while its process wrote it.
//!
//! The process's next store to the part that is gone raises SIGBUS. Only a signal handler in the
//! program could prevent that, so the report names the cause instead.

use std::io::ErrorKind;
use std::path::Path;

use cltap_trace::{Ending, Error, Trace};

use super::output::shorten;

const SIGBUS: i32 = 7;

/// `opened` is a fresh look at a trace that its process has announced, and that was whole then.
pub fn shows_in(opened: Result<&Trace, &Error>) -> bool {
    match opened {
        Ok(trace) => trace.is_cut(),
        // It has shrunk between a look at its size and the reading.
        Err(Error::Io(error)) => error.kind() == ErrorKind::UnexpectedEof,
        Err(error) => matches!(error, Error::NotATrace(_) | Error::CutInHeader),
    }
}

/// `ending` is that of the run's program, which may be a shell around the traced process.
pub fn explain(trace: &Path, ending: Ending) -> String {
    let effect = match ending.shell_status().map(Ending::from_shell_status) {
        Some(Ending::Signaled(SIGBUS)) => {
            "that made cltap's recording raise the SIGBUS, which is no fault of the program's calls or of the driver"
        }
        _ => "its calls are lost from there on, and recording into it can end a process by SIGBUS",
    };
    format!("{} was truncated while it was being written; {effect}", shorten(trace).display())
}
