//! Creates the process's trace, and tells the launcher or the user where it is.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::{env, fs, io, process};

use cltap_config::{Settings, launcher};
use cltap_core::call::{PerProcess, Process, lock, thread};
use cltap_hazards::Checker;
use cltap_trace::{Sink, Stop, Trace};

use super::live;

/// For a trace that waits beside the run's name. A process starts as its drivers do, and one that
/// gets no further must not cost the last run its traces.
struct Claim {
    name: PathBuf,
    announcement: PathBuf,
}

static SINK: PerProcess<OnceLock<&'static Sink>> = PerProcess::new();
static CLAIM: PerProcess<Mutex<Option<Claim>>> = PerProcess::new();

pub fn start(settings: &Settings) -> Option<&'static Sink> {
    let created = create(settings)
        .inspect_err(|cause| tracing::error!("cltap: {cause}; the program runs on unrecorded"));
    let Ok((sink, name)) = created else {
        announce_unrecorded();
        return None;
    };
    let sink = *SINK.get_or_init(|| Box::leak(Box::new(sink)));
    match announce(sink.path()) {
        Some(announcement) => *lock(&CLAIM) = name.map(|name| Claim { name, announcement }),
        None => live::start(sink, settings),
    }
    Some(sink)
}

/// At its first call, a process takes the run's name if that is free, or has the last run's trace.
pub fn claim_name(process: &Process) {
    let Some(Claim { name, announcement }) = lock(&CLAIM).take() else { return };
    // A run that is over has told the user where the trace is.
    if !announcement.parent().is_some_and(Path::exists) {
        return;
    }
    let may_replace = launcher::take_permit(announcement.parent().unwrap_or(&announcement), &name);
    if process.sink.is_some_and(|sink| sink.rename(&name, may_replace).is_ok()) {
        _ = fs::write(announcement.with_extension(launcher::MOVED), "");
    }
}

/// Checks the oldest calls of a trace that is nearly full, so that it can drop them.
fn start_checkpoints(sink: &'static Sink) -> bool {
    thread::spawn("cltap-condense", || {
        // Whoever reads the findings applies their own suppressions.
        let mut checker = Trace::open(sink.path()).and_then(|trace| Checker::new(trace, &[])).ok();
        sink.prepare_checkpoints(|need| checker.as_mut()?.checkpoint(need));
    })
}

/// The first process takes the name; every other one writes beside it. Also gives the name, if it
/// is the run's and must be claimed.
fn create(settings: &Settings) -> Result<(Sink, Option<PathBuf>), String> {
    let pid = process::id();
    let first = match &settings.output {
        Some(template) => cltap_config::expand(template, pid)
            .map_err(|cause| format!("cannot name the trace: {cause}"))?,
        None => cltap_config::default_trace_paths(&env::current_exe().unwrap_or_default())
            .next()
            .unwrap_or_default(),
    };
    if first.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(format!(
            "cannot create the trace {}: it is not a regular file",
            first.display()
        ));
    }
    let is_the_runs = launcher::folder().is_some_and(|folder| launcher::is_name(&folder, &first));
    for attempt in u32::from(is_the_runs).. {
        let path = match attempt {
            0 => first.clone(),
            1 => cltap_config::beside(&first, &pid.to_string()),
            // A process that has called `exec` has had a trace under its id before.
            _ => cltap_config::beside(&first, &format!("{pid}-{attempt}")),
        };
        match Sink::create(&path, settings.max_size, Box::new(stop_message(settings.max_size))) {
            Ok(mut sink) => {
                if path != first && launcher::folder().is_some() {
                    sink.mark_beside();
                }
                // A capture cannot be replayed without its start.
                if !settings.capture {
                    sink.keep_newest(start_checkpoints);
                }
                return Ok((sink, is_the_runs.then_some(first)));
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => {
                return Err(format!("cannot create the trace {}: {error}", first.display()));
            }
        }
    }
    Err("no name for the trace is free".into())
}

fn stop_message(max_size: u64) -> impl Fn(Option<Stop>, Option<io::Error>) {
    move |reason, cause| {
        let path = SINK.get().map_or(Path::new("the trace"), |sink| sink.path()).display();
        match (reason, cause) {
            (None, _) => tracing::warn!(
                "cltap: {path} has reached its size limit (--max-size {}); from now on its oldest calls make room for new ones",
                bytesize::ByteSize(max_size)
            ),
            (Some(Stop::SizeLimit), _) => tracing::warn!(
                "cltap: recording stopped: {path} has reached its size limit (--max-size {}); the program runs on",
                bytesize::ByteSize(max_size)
            ),
            (_, Some(cause)) => tracing::warn!(
                "cltap: recording stopped: cannot write {path}: {cause}; the program runs on"
            ),
            // The panic hook has said so.
            (_, None) => {}
        }
    }
}

/// Tells the launcher that this process uses OpenCL and has no trace.
pub fn announce_unrecorded() {
    announce(Path::new(""));
}

/// Gives the announcement, if there is a launcher.
fn announce(trace: &Path) -> Option<PathBuf> {
    let folder = launcher::folder()?;
    // The time orders the traces, and keeps a process apart from the one that it execs.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = folder.join(format!("{now}-{}", process::id()));
    fs::write(&draft, trace.as_os_str().as_encoded_bytes()).ok()?;
    let announcement = draft.with_extension(launcher::ANNOUNCEMENT);
    fs::rename(&draft, &announcement).ok().map(|()| announcement)
}
