//! One HTML file to attach to a bug report.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

pub fn export(files: &[PathBuf], path: &Path) -> Result<ExitCode> {
    super::output::write(path, files, "any browser opens it", |mut file| {
        let html = cltap_viewer::html_report(files, &crate::view::host(&files[0])?)?;
        Ok(file.write_all(html.as_bytes()).map(|()| ExitCode::SUCCESS))
    })
}
