//! The outcome of checking one trace.

use std::fmt::Write;

use cltap_api::Kind;
use cltap_model::Program;
use cltap_model::show::duration;
use cltap_trace::earlier::{Overview, Pile};
use cltap_trace::{Ending, Error, Reader, Stop, Trace};
use serde::Serialize;

use crate::context::{Fate, View};
use crate::words::{plural, signal_name};
use crate::{Finding, KernelChecks, Severity};

/// A text report shows this many findings of one hazard in full.
const SHOWN_PER_HAZARD: usize = 5;
const LISTS_THEM: &str = "`cltap check --format json` lists them";
/// How [`Report::incomplete`] begins when every call was recorded, and a checkpoint lost something.
pub const NO_ROOM: &str = "that summary had no room for";

/// All text in it is safe to print.
#[derive(Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Report {
    pub program: String,
    /// Quoted for a shell.
    pub command: String,
    pub pid: u32,
    pub calls: u64,
    pub threads: u32,
    pub duration_ns: u64,
    /// Those that the program made queues on, or else all that it saw, with their drivers.
    pub devices: Vec<String>,
    pub ending: Option<String>,
    /// The process lives, and has not begun to exit.
    #[serde(skip)]
    pub is_running: bool,
    #[serde(skip)]
    pub was_killed_for_stall: bool,
    /// What the trace has dropped at its size limit.
    pub dropped: Option<String>,
    /// Why the trace is not the whole story.
    pub incomplete: Option<String>,
    /// With `--sanitize`.
    pub kernel_checks: Option<KernelChecks>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    pub suppressed: u64,
    /// What ended the check early.
    #[serde(skip)]
    pub error: Option<Error>,
    /// A live check read calls in an order that a later one may not: see `Reader::was_overtaken`.
    #[serde(skip)]
    pub numbering_may_differ: bool,
}

pub(crate) fn command_line(program: &Program) -> String {
    // A workaround is for the program that a replay stands for.
    let is_replay = matches!(&program.process.command[..], [command, word, _]
        if word == "replay" && command.trim_end_matches(".exe").ends_with("cltap"));
    let line = crate::command_of(&program.process)
        .filter(|line| !is_replay && (1..=200).contains(&line.len()));
    line.unwrap_or_else(|| crate::SOME_PROGRAM.into())
}

/// How the process ended, as a predicate: `exited with status 3`.
pub fn describe_ending(ending: Ending) -> String {
    match ending {
        Ending::Exited(status) => format!("exited with status {status}"),
        Ending::Signaled(signal) => format!("was killed by {}", signal_name(signal)),
        Ending::KilledForStall => "stalled and was killed".into(),
        Ending::Replaced => "went on as another program".into(),
    }
}

/// Why a trace does not reach its process's end, if it does not.
pub fn describe_state(trace: &Trace) -> Option<&'static str> {
    match trace.stop() {
        _ if trace.is_cut() => Some("the file is cut off; it was read up to the cut"),
        Some(Stop::SizeLimit) => {
            Some("recording stopped at the size limit; later calls are missing")
        }
        Some(Stop::WriteFailed) => {
            Some("recording stopped when the file could not grow; later calls are missing")
        }
        Some(Stop::Fault) => {
            Some("recording stopped after a fault in cltap; later calls are missing")
        }
        None => None,
    }
}

/// What a reader that began at the trace's checkpoint has not seen.
pub fn describe_dropped(reader: &Reader) -> Option<String> {
    let dropped = Some(reader.resumed_after()).filter(|&seq| seq != 0)?;
    let kept = "a summary of their findings and objects is kept";
    Some(format!("calls 1 to {} were dropped at the size limit; {kept}", crate::count(dropped)))
}

/// What the checkpoint had no room for, if the check may have missed a hazard for that.
fn describe_loss(program: &Program, overview: &Overview) -> Option<String> {
    // Events that are left out have completed, and are counted.
    let is_unchecked = |pile: &Pile| pile.first.0 != Kind::Event;
    let loss = if overview.lost_findings > 0 {
        plural(overview.lost_findings, "finding")
    } else if program.kept_partly || overview.left_out.iter().any(is_unchecked) {
        "some live objects, whose later uses are unchecked".into()
    } else {
        return None;
    };
    Some(format!("{NO_ROOM} {loss}; raise --max-size"))
}

impl Report {
    pub(crate) fn new(
        view: View<'_>,
        findings: Vec<Finding>,
        suppressed: u64,
        overview: &Overview,
        error: Option<Error>,
    ) -> Report {
        let program = &view.model.program;
        let trace = view.reader.trace();
        let queues = view.model.objects.iter().filter(|object| object.id.kind == Kind::Queue);
        let used: rustc_hash::FxHashSet<_> = queues
            .filter_map(|queue| Some(view.model.objects.get(queue.parent?)?.address))
            .collect();
        let devices = program
            .devices
            .values()
            .filter(|device| used.is_empty() || used.contains(&device.handle));
        let describe = |device: &cltap_trace::note::Device| {
            let platform = program
                .platforms
                .get(&device.platform)
                .map_or(&device.vendor, |platform| &platform.name);
            format!("{} ({platform}, driver {})", device.name, device.driver_version)
        };
        let mut devices: Vec<_> = devices.map(describe).collect();
        devices.dedup();
        let is_running = matches!(view.fate(), Fate::Unknown) && trace.is_live();
        let unseen = match view.fate() {
            Fate::Abrupt if error.is_none() => Some("ended abruptly".into()),
            _ => is_running.then(|| "is still running".into()),
        };
        Report {
            program: program.name(),
            command: command_line(program),
            pid: trace.pid(),
            calls: program.calls,
            threads: program.threads,
            duration_ns: view.reader.time(),
            devices,
            ending: trace.ending().map(describe_ending).or(unseen),
            is_running,
            was_killed_for_stall: trace.ending() == Some(Ending::KilledForStall),
            dropped: describe_dropped(view.reader),
            incomplete: describe_state(trace)
                .map(Into::into)
                .or_else(|| describe_loss(program, overview)),
            kernel_checks: view.model.checked.coverage.as_ref().map(KernelChecks::of),
            findings,
            suppressed,
            error,
            numbering_may_differ: view.reader.was_overtaken(),
        }
    }

    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).max()
    }

    /// Errors and warnings in full, and notes if they are asked for.
    pub fn findings_text(&self, all_notes: bool) -> String {
        findings_text(&self.findings, all_notes, |_| &self.command)
    }

    /// `2 errors, 1 note`, or `no findings`.
    pub fn tally(&self) -> String {
        tally(&self.findings, self.suppressed)
    }

    /// The lines that say what was traced and how it ended.
    pub fn summary(&self) -> Vec<String> {
        let Report { program, pid, .. } = self;
        let calls = plural(self.calls, "call");
        let threads = plural(self.threads.into(), "thread");
        let ending =
            self.ending.as_ref().map(|ending| format!(" and {ending}")).unwrap_or_default();
        let first = format!(
            "{program} (pid {pid}) made {calls} on {threads} in {}{ending}",
            duration(self.duration_ns)
        );
        let devices = self.devices.iter().map(|device| format!("device: {device}"));
        std::iter::once(first)
            .chain(devices)
            .chain(self.kernel_checks.iter().flat_map(KernelChecks::summary))
            .chain(self.dropped.clone())
            .chain(self.incomplete.clone())
            .collect()
    }
}

/// `command` gives the command line for the finding at a position.
pub(crate) fn findings_text<'a>(
    findings: &[Finding],
    all_notes: bool,
    command: impl Fn(usize) -> &'a str,
) -> String {
    let mut out = String::new();
    for (position, finding) in findings.iter().enumerate() {
        let alike = |other: &&Finding| other.id == finding.id && other.severity == finding.severity;
        let more = || findings[position..].iter().filter(alike).count() as u64;
        match findings[..position].iter().filter(alike).count() {
            _ if finding.announced => _ = writeln!(out, "{}; see above", finding.headline()),
            _ if !all_notes && !finding.is_urgent() => {}
            ..SHOWN_PER_HAZARD => _ = writeln!(out, "{}", finding.text(command(position))),
            SHOWN_PER_HAZARD if finding.severity == Severity::Note => {
                _ = writeln!(out, "note[{}]: {} more; {LISTS_THEM}", finding.id, more())
            }
            SHOWN_PER_HAZARD => {
                let severity = finding.severity;
                let id = finding.id;
                let more = plural(more(), "more place");
                _ = writeln!(out, "{severity}[{id}]: at {more}; {LISTS_THEM}\n");
            }
            _ => {}
        }
    }
    out
}

pub(crate) fn tally(findings: &[Finding], suppressed: u64) -> String {
    let of = |severity| {
        (findings.iter().filter(|finding| finding.severity == severity).count() as u64, severity)
    };
    let counts = [Severity::Error, Severity::Warning, Severity::Note].map(of);
    let mut parts: Vec<_> = counts
        .iter()
        .filter(|c| c.0 > 0)
        .map(|(n, severity)| plural(*n, &severity.to_string()))
        .collect();
    if parts.is_empty() {
        parts.push("no findings".into());
    }
    if suppressed > 0 {
        parts.push(format!("{} suppressed", crate::count(suppressed)));
    }
    parts.join(", ")
}
