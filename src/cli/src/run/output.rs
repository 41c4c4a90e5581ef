//! Where a run's traces go, and what becomes of the last run's.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use cltap_config::{Settings, escape, launcher};
use cltap_hazards::plural;
use cltap_trace::{Trace, Writing};

use crate::{destination, say};

#[derive(Default)]
pub struct Output {
    /// An absolute path, since the program may change its folder, before `%` expansion.
    template: PathBuf,
    /// Where the first process's trace goes, if that does not depend on its id.
    name: Option<PathBuf>,
    /// What the last run's other processes left beside that name, with fingerprints.
    earlier: Vec<(PathBuf, Option<String>)>,
}

impl Output {
    /// Chooses the name. It removes nothing: through the launcher's `folder`, it lets the first
    /// process replace an earlier trace once its own has begun.
    pub fn prepare(settings: &Settings, command: &[OsString], folder: &Path) -> Result<Output> {
        let here = escape(&std::env::current_dir().unwrap_or_default());
        let template = settings.output.clone().unwrap_or_else(|| {
            let mut free = cltap_config::default_trace_paths(command[0].as_ref());
            escape(&free.find(|name| traces_beside(name).is_empty()).unwrap_or_default())
        });
        let mut output = Output { template: here.join(template), ..Output::default() };
        let expand = |pid| {
            cltap_config::expand(&output.template, pid)
                .map_err(|cause| anyhow!("cannot name the trace: {cause}"))
        };
        let name = expand(1)?;
        if !settings.record || name != expand(2)? {
            return Ok(output);
        }
        if Trace::open(&name).is_ok_and(|trace| trace.is_live()) {
            let name = shorten(&name).display();
            say(format_args!("{name} is still being written; this trace goes beside it"));
            return Ok(output);
        }
        if settings.output.is_some() {
            // The program's arguments may name traces that it is to read.
            if name.is_file() {
                destination::check(shorten(&name), Writing::Trace, command)?;
                let permit = folder.join(launcher::REPLACEABLE);
                fs::write(permit, launcher::fingerprint(&name).unwrap_or_default())?;
            }
            for path in traces_beside(&name) {
                destination::check(shorten(&path), Writing::Trace, command)?;
                output.earlier.push((path.clone(), launcher::fingerprint(&path)));
            }
        }
        output.name = std::path::absolute(name).ok();
        Ok(output)
    }

    pub fn template(&self) -> &Path {
        &self.template
    }

    /// Once a new trace has the run's name, the rest of the last run would pass for this one's.
    pub fn has_begun(&self, trace: &Path) {
        if self.name.as_deref() != Some(trace) {
            return;
        }
        let unchanged =
            self.earlier.iter().filter(|(path, then)| launcher::fingerprint(path) == *then);
        let removed = unchanged.filter(|(path, _)| fs::remove_file(path).is_ok()).count();
        if removed > 0 {
            let traces = plural(removed as u64, "trace");
            let name = shorten(trace).display();
            say(format_args!("removed {traces} that an earlier run left beside {name}"));
        }
    }

    /// For a run that has made no trace: the file that could be taken for it.
    pub fn earlier_trace(&self) -> Option<&Path> {
        self.name.as_deref().filter(|name| Trace::open(name).is_ok()).map(shorten)
    }
}

/// The finished `NAME.PID.cltap` files of earlier runs. Their headers tell them from the traces that
/// a user has named so, by hand or with `%p`.
fn traces_beside(name: &Path) -> Vec<PathBuf> {
    let folder = name.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    let stem = [name.file_stem().unwrap_or_default().as_encoded_bytes(), b"."].concat();
    let is_beside = |path: &PathBuf| {
        let Ok(trace) = Trace::open(path) else { return false };
        // A process that calls `exec` has `PID-2` next, and so on.
        let tags = (2..100).map(|attempt| format!("{}-{attempt}", trace.pid()));
        let mut tags = [trace.pid().to_string()].into_iter().chain(tags);
        trace.is_beside()
            && !trace.is_live()
            && tags.any(|tag| cltap_config::beside(name, &tag) == *path)
    };
    let names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    let similar = names.filter(|other| {
        let rest = other.as_encoded_bytes().strip_prefix(&stem[..]);
        rest.and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit)
    });
    similar.map(|other| name.with_file_name(other)).filter(is_beside).collect()
}

/// The path as seen from the current folder, if it is under it.
pub fn shorten(path: &Path) -> &Path {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path)
}
