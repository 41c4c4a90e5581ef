//! Perfetto's native format.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

pub fn export(_: Vec<PathBuf>, _: &Path) -> Result<ExitCode> {
    bail!("this format is not implemented")
}
