//! Once processes have ended: adds how to their traces, completes the check, and compresses them.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cltap_config::Settings;
use cltap_hazards::Report;
use cltap_trace::{Ending, Error, HeadStart, Packed, Trace};

use super::follower::{Followed, Follower};
use super::truncation;
use crate::parallel;
use crate::progress::{self, Progress};

/// A signal that ended a wrapper has usually reached its program too, which needs a moment.
pub const STRAGGLERS: Duration = Duration::from_secs(2);

/// Compressing more captured data than this would take longer than capturing it did.
const MOST_DATA_PACKED: u64 = 4 << 20;

const SIGSEGV: i32 = 11;

pub struct Finished {
    pub path: PathBuf,
    pub report: Result<Report, Error>,
    /// The compressed size; `None` while the process lives.
    pub packed: Option<Result<u64, Error>>,
    pub was_truncated: bool,
}

/// `pid` and `ending` are those of the program that the run started.
pub fn all(follower: Follower<'_>, pid: u32, ending: Ending) -> Vec<Finished> {
    let Follower { mut followed, mut finished, settings, output, .. } = follower;
    let deadline = Instant::now() + STRAGGLERS;
    let was_orderly = matches!(ending, Ending::Exited(..128));
    for process in &mut followed {
        loop {
            process.checker.catch_up(true);
            let runs_on = was_orderly && process.trace().writer_exists();
            if !process.trace().is_live() || runs_on || Instant::now() >= deadline {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        process.locate(output);
    }
    let mut undecided: Vec<_> =
        followed.iter_mut().filter(|process| process.ending.is_none()).collect();
    undecided.retain_mut(|process| !process.trace().is_live());
    if let Some(position) = undecided.iter_mut().position(|process| process.trace().pid() == pid) {
        undecided[position].ending = Some(ending);
    } else if let Some(Ending::Signaled(signal)) =
        ending.shell_status().map(Ending::from_shell_status)
    {
        // A shell passes on its program's death by a signal in its status.
        let alone =
            undecided.len() == 1 && finished.is_empty() && matches!(ending, Ending::Exited(_));
        undecided.retain_mut(|process| {
            while process.checker.work() {}
            !process.checker.saw_exit() || (alone && signal == SIGSEGV)
        });
        if let [process] = &mut undecided[..] {
            process.ending = Some(Ending::Signaled(signal));
        }
    }
    // Each trace is both checked and compressed.
    let total = 2 * progress::size_of_files(followed.iter().map(|process| &process.path));
    finished.extend(progress::show("finishing", total, |progress| {
        parallel::map(followed, |process| one(process, settings, progress))
    }));
    finished
}

pub fn one(mut process: Followed, settings: &Settings, progress: &Progress) -> Finished {
    let path = process.path.clone();
    let live = process.trace().is_live();
    let reopened = process.trace().reopen();
    let was_truncated = truncation::shows_in(reopened.as_ref());
    // It has lost its header, and may hold something else by now.
    if let Some(error) = reopened.err().filter(|_| was_truncated) {
        return Finished { path, report: Err(error), packed: None, was_truncated };
    }
    let noted = process
        .ending
        .filter(|_| !live)
        .map_or(Ok(()), |ending| process.trace().record_ending(&path, ending));
    let head_start = std::mem::take(&mut process.head_start);
    let (report, packed) = std::thread::scope(|scope| {
        let packing = (!live).then(|| {
            scope.spawn(|| noted.and_then(|()| pack_if_quick(&path, head_start, progress)))
        });
        let mut meter = progress.meter();
        let report = process.checker.finish(&mut meter);
        meter(process.trace().file_size());
        (report, packing.and_then(|packing| packing.join().ok()))
    });
    drop(process);
    let packed = packed.map(|packed| packed?.replace_original());
    // The numbers of calls in the report must be those that `dump` gives.
    let report = if report.numbering_may_differ {
        crate::check::check(&path, settings).map(|mut again| {
            again.inherit_announcements(report);
            again
        })
    } else {
        Ok(report)
    };
    Finished { path, report, packed, was_truncated }
}

pub fn pack_if_quick(path: &Path, done: HeadStart, progress: &Progress) -> Result<Packed, Error> {
    let trace = Trace::open(path)?;
    match trace.data_bytes()? {
        ..=MOST_DATA_PACKED => Packed::prepare(path, done, progress.meter()),
        _ => Ok(Packed::unchanged(&trace)),
    }
}
