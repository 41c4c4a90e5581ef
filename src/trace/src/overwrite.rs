//! What a command may write over. Every output passes this guard.

use std::io::{self, Read};
use std::path::Path;

use crate::layout::MAGIC;
use crate::{Trace, is_trace, sys};

/// What is about to be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writing {
    /// It replaces only a finished trace or an empty file.
    Trace,
    /// It replaces anything but a trace, and may go to a pipe or a device.
    Other,
}

/// Refuses what `writing` must not replace, and any of `inputs`, under whatever name or link.
pub fn may_write(path: &Path, writing: Writing, inputs: &[&Path]) -> io::Result<()> {
    let refuse = |why: &str| Err(io::Error::other(format!("{why}; not overwriting it")));
    match path.metadata() {
        Ok(existing) if existing.is_file() => {}
        Ok(_) if writing == Writing::Trace => return refuse("it is not a regular file"),
        _ => return Ok(()),
    }
    let (file, mut start) = (sys::open_to_read(path)?, Vec::new());
    (&file).take(MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_this_file = |input: &&Path| {
        // Opening a named pipe would disturb its other end.
        let input = input.is_file().then(|| sys::open_to_read(input).ok()).flatten();
        input
            .and_then(|input| sys::identity(&input))
            .is_some_and(|its| sys::identity(&file) == Some(its))
    };
    match writing {
        _ if inputs.iter().any(is_this_file) => refuse("it is an input of this command"),
        Writing::Other if is_trace(&start) => refuse("it is a trace"),
        Writing::Trace if !start.is_empty() && !is_trace(&start) => refuse("it is not a trace"),
        Writing::Trace if Trace::open(path).is_ok_and(|trace| trace.is_live()) => {
            refuse("it is still being written")
        }
        _ => Ok(()),
    }
}
