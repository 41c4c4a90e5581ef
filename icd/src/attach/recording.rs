//! Creates the process's trace, and tells the launcher or the user where it is.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{env, fs, io, process};

use cltap_config::{Settings, launcher};
use cltap_core::call::thread;
use cltap_hazards::Checker;
use cltap_trace::{Sink, Stop, Trace};

use super::live;

pub fn start(settings: &Settings) -> Option<&'static Sink> {
    let sink = create(settings)
        .inspect_err(|cause| tracing::error!("cltap: {cause}; the program runs on unrecorded"));
    let sink = sink.ok().map(|sink| &*Box::leak(Box::new(sink)));
    let has_launcher = announce(sink.map_or(Path::new(""), Sink::path)).is_some();
    if !has_launcher {
        live::start(sink?, settings);
    }
    sink
}

/// Checks the oldest calls of a trace that is nearly full, so that it can drop them.
fn start_checkpoints(sink: &'static Sink) -> bool {
    thread::spawn("cltap-condense", || {
        // Whoever reads the findings applies their own suppressions.
        let mut checker = Trace::open(sink.path()).and_then(|trace| Checker::new(trace, &[])).ok();
        sink.prepare_checkpoints(|need| checker.as_mut()?.checkpoint(need));
    })
}

/// The first process takes the name; every other one writes beside it.
fn create(settings: &Settings) -> Result<Sink, String> {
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
    let mut path = first.clone();
    let final_path = Arc::new(OnceLock::new());
    for attempt in 1.. {
        let stopped = stop_message(final_path.clone(), settings.max_size);
        match Sink::create(&path, settings.max_size, Box::new(stopped)) {
            Ok(mut sink) => {
                if path != first {
                    replace_or_stay_beside(&mut sink, &first);
                }
                final_path.get_or_init(|| sink.path().to_owned());
                // A capture cannot be replayed without its start.
                if !settings.capture {
                    sink.keep_newest(start_checkpoints);
                }
                return Ok(sink);
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => {
                return Err(format!("cannot create the trace {}: {error}", path.display()));
            }
        }
        // A process that has called `exec` has had a trace under its id before.
        path = cltap_config::beside(
            &first,
            &if attempt == 1 { pid.to_string() } else { format!("{pid}-{attempt}") },
        );
    }
    Err("no name for the trace is free".into())
}

/// Under a launcher, one process replaces the last run's trace, now that its own has begun.
fn replace_or_stay_beside(sink: &mut Sink, name: &Path) {
    let Some(folder) = launcher::folder() else { return };
    let permit = folder.join(launcher::REPLACEABLE);
    let is_for_this_file = fs::read_to_string(&permit)
        .is_ok_and(|earlier| launcher::fingerprint(name) == Some(earlier));
    let may_replace = is_for_this_file && fs::remove_file(&permit).is_ok();
    if !may_replace || sink.rename(name).is_err() {
        sink.mark_beside();
    }
}

fn stop_message(
    path: Arc<OnceLock<PathBuf>>,
    max_size: u64,
) -> impl Fn(Option<Stop>, Option<io::Error>) {
    move |reason, cause| {
        let path = path.get().map_or(Path::new("the trace"), PathBuf::as_path).display();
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

fn announce(trace: &Path) -> Option<()> {
    let folder = launcher::folder()?;
    // The time orders the traces, and keeps a process apart from the one that it execs.
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let draft = folder.join(format!("{now}-{}", process::id()));
    fs::write(&draft, trace.as_os_str().as_encoded_bytes()).ok()?;
    fs::rename(&draft, draft.with_extension(launcher::ANNOUNCEMENT)).ok()
}
