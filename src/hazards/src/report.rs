//! The outcome of checking one trace.

use cltap_api::Kind;
use cltap_model::Program;
use cltap_model::show::duration;
use cltap_trace::earlier::{Overview, Pile};
use cltap_trace::{Ending, Error, Reader, Stop, Trace};
use serde::Serialize;

use crate::context::{Fate, View};
use crate::words::{plural, signal_name};
use crate::{Finding, KernelChecks, Severity, Together};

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
    /// It is known to have ended with a status other than 0, or by a signal.
    #[serde(skip)]
    pub has_failed: bool,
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
    /// Findings name calls by position, until [`Report::renumbered`].
    #[serde(skip)]
    pub numbering: cltap_model::Numbering,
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
            numbering: view.model.numbering.clone(),
            calls: program.calls,
            threads: program.threads,
            duration_ns: view.reader.end_time(),
            devices,
            ending: trace.ending().map(describe_ending).or(unseen),
            is_running,
            was_killed_for_stall: trace.ending() == Some(Ending::KilledForStall),
            has_failed: !matches!(
                trace.ending(),
                None | Some(Ending::Exited(0) | Ending::Replaced)
            ),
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

    /// Nothing is printed of its findings unasked.
    pub(crate) fn is_quiet(&self) -> bool {
        !self.findings.iter().any(Finding::is_urgent)
    }

    /// [`Together::findings_text_and_tally`] for this one alone.
    pub fn findings_text_and_tally(&self, all_notes: bool) -> (String, String) {
        Together(vec![("", self)]).findings_text_and_tally(all_notes)
    }

    /// `2 errors, 1 note`, or `no findings`; with every note.
    pub fn tally(&self) -> String {
        crate::text::tally(self.findings.iter(), self.suppressed)
    }

    /// What was traced and how it ended.
    pub(crate) fn headline(&self) -> String {
        let Report { program, pid, .. } = self;
        let calls = plural(self.calls, "call");
        let threads = plural(self.threads.into(), "thread");
        let time = duration(self.duration_ns);
        let ending =
            self.ending.as_ref().map(|ending| format!(" and {ending}")).unwrap_or_default();
        format!("{program} (pid {pid}) made {calls} on {threads} in {time}{ending}")
    }

    /// The lines that say what was traced and how it ended.
    pub fn summary(&self) -> Vec<String> {
        let devices = self.devices.iter().map(|device| format!("device: {device}"));
        std::iter::once(self.headline())
            .chain(devices)
            .chain(self.kernel_checks.iter().flat_map(KernelChecks::summary))
            .chain(self.dropped.clone())
            .chain(self.incomplete.clone())
            .collect()
    }
}
