//! Where a run's traces go.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use cltap_config::{Settings, escape};
use cltap_trace::Trace;

/// An absolute path, since the program may change its folder, before `%` expansion.
pub struct Output(PathBuf);

impl Output {
    /// Chooses the name, and frees it of an earlier trace if the user chose it.
    pub fn prepare(settings: &Settings, program: &Path) -> Result<Output> {
        let here = escape(&std::env::current_dir().unwrap_or_default());
        let Some(template) = &settings.output else {
            return Ok(Output(here.join(escape(&cltap_config::default_trace_path(program)))));
        };
        let expand = |pid| {
            cltap_config::expand(template, pid)
                .map_err(|cause| anyhow!("cannot name the trace: {cause}"))
        };
        let path = expand(1)?;
        if settings.record && path == expand(2)? && path.is_file() {
            if is_live(&path) {
                let name = path.display();
                crate::say(format_args!(
                    "{name} is still being written; this trace goes beside it"
                ));
            } else {
                may_replace(&path)?;
                // Where this fails, so will the library, and it says so.
                _ = fs::remove_file(&path);
            }
        }
        Ok(Output(here.join(template)))
    }

    pub fn template(&self) -> &Path {
        &self.0
    }
}

/// The path as seen from the current folder, if it is under it.
pub fn shorten(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}

fn is_live(path: &Path) -> bool {
    Trace::open(path).is_ok_and(|trace| trace.is_live())
}

/// Only a finished trace or an empty file is overwritten by one.
pub fn may_replace(path: &Path) -> Result<()> {
    if is_live(path) {
        bail!("{} is still being written; not overwriting it", path.display());
    } else if path.is_file() {
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(8).read_to_end(&mut start))
            .with_context(|| path.display().to_string())?;
        if !start.is_empty() && !cltap_trace::is_trace(&start) {
            bail!("{} exists and is not a trace; not overwriting it", path.display());
        }
    }
    Ok(())
}
