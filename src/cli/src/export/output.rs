//! The file that an export goes to.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use cltap_trace::Writing;

use crate::{destination, say};

/// A pipe or a device is written as it is. A file appears whole, and private, or not at all.
/// The inner error of `fill` is the output's.
pub fn write(
    path: &Path,
    inputs: &[PathBuf],
    advice: &str,
    fill: impl FnOnce(File) -> Result<io::Result<ExitCode>>,
) -> Result<ExitCode> {
    destination::check(path, Writing::Other, inputs)?;
    let name = || format!("cannot write {}", path.display());
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        let stream = File::options().write(true).open(path).with_context(name)?;
        return fill(stream)?.with_context(name);
    }
    let path = path.canonicalize().unwrap_or(path.into());
    let folder = path.parent().unwrap_or(&path);
    let draft = cltap_trace::private::draft_in(folder).with_context(name)?;
    let status = fill(draft.as_file().try_clone()?)?.with_context(name)?;
    let size = draft.as_file().metadata()?.len();
    if size > 0 {
        draft.persist(&path).with_context(name)?;
        say(format_args!("wrote {} ({}); {advice}", path.display(), bytesize::ByteSize(size)));
    }
    Ok(status)
}
