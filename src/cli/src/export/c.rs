//! A capture as a C program.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cltap_hazards::plural;
use cltap_replay::Plan;

pub fn export(files: &[PathBuf], folder: &Path) -> Result<ExitCode> {
    let [file] = files else { bail!("a C program is made of one trace") };
    let calls = Plan::open(file).and_then(|plan| cltap_replay::c::export(&plan, folder));
    let calls = plural(calls.with_context(|| file.display().to_string())?, "call");
    let folder = folder.display();
    let [build, _] = cltap_replay::c::BUILD_AND_RUN;
    crate::say(format_args!("wrote {calls} to {folder}; there, `{build}` builds them"));
    Ok(ExitCode::SUCCESS)
}
