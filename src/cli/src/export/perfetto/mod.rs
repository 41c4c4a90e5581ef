//! Perfetto's native format. Each trace becomes a sequence of packets, and all stream into one file.

mod events;
mod output;
mod sequence;
mod tracks;
mod wire;

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use cltap_hazards::Checker;
use cltap_stats::read_timeline;
use cltap_trace::{Reader, Trace};

use self::events::Events;
use self::output::Output;
use self::sequence::Sequence;
use self::tracks::Tracks;
use crate::{parallel, progress};

pub fn export(files: Vec<PathBuf>, path: &Path) -> Result<ExitCode> {
    super::output::write(path, &files, "open it at https://ui.perfetto.dev", |file| {
        write(&files, file)
    })
}

/// The inner error is the output's.
fn write(files: &[PathBuf], file: File) -> Result<io::Result<ExitCode>> {
    let settings = cltap_fixes::load_settings(&[])?;
    let output = Output::new(file);
    // Thousands of traces cannot all stay open.
    let headers: Vec<_> =
        files.iter().map(|path| Trace::open(path).ok().map(|t| (t.started(), t.pid()))).collect();
    let earliest = headers.iter().flatten().map(|header| header.0).min();
    let mut pids = HashSet::new();
    let jobs = headers.iter().enumerate().map(|(position, header)| {
        let origin = header.zip(earliest).and_then(|(own, first)| own.0.duration_since(first).ok());
        // Processes on several hosts can have one id, and Perfetto would take them for one.
        let mut pid = header.map_or(0, |header| u64::from(header.1) & i32::MAX as u64);
        if !pids.insert(pid) {
            pid = (1 << 30) + position as u64;
        }
        (position, origin.unwrap_or_default().as_nanos() as u64, pid)
    });
    let passes = 2 * progress::size_of_files(files);
    let outcomes = progress::show("exporting", passes, |progress| {
        parallel::map(jobs.collect(), |(position, origin, pid)| {
            let open = || Trace::open(&files[position]);
            let report = Checker::new(open()?, &settings.suppress)?.finish(progress.meter());
            let reader = Reader::new(open()?)?;
            let state = parallel::what_is_missing(&reader);
            let tracks = Tracks::new(Sequence::new(position, files.len(), origin), pid);
            read_timeline(reader, &mut Events::new(tracks, report, &output, progress.meter()))?;
            Ok(state)
        })
    });
    let status = parallel::tell_outcomes(files, outcomes);
    Ok(output.finish().map(|()| status))
}
