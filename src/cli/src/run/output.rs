//! Where a run's traces go, and what becomes of the last run's.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow};
use cltap_config::{Settings, escape, launcher};
use cltap_hazards::{Severity, plural};
use cltap_trace::{Ending, Trace, Writing, private};

use super::finish::Finished;
use crate::{destination, say};

#[derive(Default)]
pub struct Output {
    /// An absolute path, since the program may change its folder, before `%` expansion.
    template: PathBuf,
    /// Where the first process's trace goes, if that does not depend on its id.
    name: Option<PathBuf>,
    /// What the last run's other processes left beside that name, with fingerprints.
    earlier: Vec<(PathBuf, Option<String>)>,
    /// A trace of this run has had the name.
    is_taken: AtomicBool,
}

impl Output {
    /// Chooses the name. It removes nothing: through the launcher's `folder`, it lets the first
    /// process replace an earlier trace at its first call.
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
        let name = std::path::absolute(name)?;
        fs::write(folder.join(launcher::NAME), name.as_os_str().as_encoded_bytes())?;
        output.name = Some(name);
        Ok(output)
    }

    pub fn template(&self) -> &Path {
        &self.template
    }

    pub fn name(&self) -> Option<&Path> {
        self.name.as_deref()
    }

    /// Gives the name to a trace of a process that got no further than its drivers' start, if no
    /// other has taken it. Only a hang or a crash is worth the last run's traces.
    pub fn name_one_of(&self, traces: &mut [Finished], folder: &Path) {
        let Some(name) = self.name().filter(|_| !self.is_taken.load(Ordering::Relaxed)) else {
            return;
        };
        for trace in traces.iter_mut().filter(|trace| trace.packed.is_some()) {
            let Ok(ended) = Trace::open(&trace.path) else { continue };
            if !lies_beside(name, &trace.path, &ended) {
                continue;
            }
            let has_died = !matches!(ended.ending(), Some(Ending::Exited(_) | Ending::Replaced));
            let is_worth_it = trace.report.as_ref().is_ok_and(|report| {
                report.calls > 0 || (has_died && report.worst() > Some(Severity::Note))
            });
            let may_replace = is_worth_it && launcher::take_permit(folder, name);
            if private::rename(&trace.path, name, may_replace).is_ok() {
                trace.path = name.into();
                return self.note_taken();
            }
        }
    }

    /// Once a new trace has the run's name, the rest of the last run would pass for this one's.
    pub fn note_taken(&self) {
        let Some(trace) = self.name().filter(|_| !self.is_taken.swap(true, Ordering::Relaxed))
        else {
            return;
        };
        let unchanged =
            self.earlier.iter().filter(|(path, then)| launcher::fingerprint(path) == *then);
        let removed = unchanged.filter(|(path, _)| fs::remove_file(path).is_ok()).count();
        if removed > 0 {
            let traces = plural(removed as u64, "trace");
            let name = shorten(trace).display();
            say(format_args!("removed {traces} that an earlier run left beside {name}"));
        }
    }

    /// For a run that has not taken its name: the file that could be mistaken for its trace.
    pub fn earlier_trace(&self) -> Option<&Path> {
        let name = self.name().filter(|_| !self.is_taken.load(Ordering::Relaxed))?;
        Trace::open(name).is_ok_and(|trace| !trace.is_live()).then(|| shorten(name))
    }
}

/// Whether `path` is where the trace's process writes beside `name`.
fn lies_beside(name: &Path, path: &Path, trace: &Trace) -> bool {
    // A process that calls `exec` has `PID-2` next, and so on.
    let tags = (2..100).map(|attempt| format!("{}-{attempt}", trace.pid()));
    let mut tags = [trace.pid().to_string()].into_iter().chain(tags);
    trace.is_beside() && tags.any(|tag| cltap_config::beside(name, &tag) == path)
}

/// The finished `NAME.PID.cltap` files of earlier runs. Their headers tell them from the traces that
/// a user has named so, by hand or with `%p`.
fn traces_beside(name: &Path) -> Vec<PathBuf> {
    let folder = name.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
    let stem = [name.file_stem().unwrap_or_default().as_encoded_bytes(), b"."].concat();
    let is_beside = |path: &PathBuf| {
        Trace::open(path).is_ok_and(|trace| !trace.is_live() && lies_beside(name, path, &trace))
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
