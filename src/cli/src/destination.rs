//! Asks whether an output may be written, before the work that makes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cltap_trace::{Writing, may_write};

pub fn check(output: &Path, writing: Writing, inputs: &[impl AsRef<Path>]) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
    may_write(output, writing, &inputs)
        .with_context(|| format!("cannot write {}", output.display()))
}

/// The folder to make a trace in that is to become `output`.
pub fn folder_for(output: &Path, input: &Path) -> Result<PathBuf> {
    check(output, Writing::Trace, &[input])?;
    let folder = std::path::absolute(output)?.parent().map(Path::to_owned).unwrap_or_default();
    ensure!(folder.is_dir(), "{}: no such folder", output.display());
    Ok(folder)
}
