//! Findings and statistics, each from a pass of its own in the background.

use std::sync::{Arc, Mutex};

use cltap_hazards::{Checker, Finding, HAZARDS, Report};
use cltap_stats::{Stats, Tally};
use cltap_trace::{Error, Reader, Trace};
use serde::Serialize;

use crate::{LIVE_PAUSE, Viewer, lock};

const MAX_MARKS: usize = 100;

#[derive(Default)]
pub struct Analysis {
    pub checked: Mutex<Checked>,
    measured: Mutex<Measured>,
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Explained>,
    /// Once the whole trace has been checked.
    pub report: Option<Report>,
    pub error: Option<String>,
    /// Changes whenever the findings do.
    pub revision: u64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Finding"))]
pub struct Explained {
    #[serde(flatten)]
    pub finding: Finding,
    /// Markdown.
    pub explanation: &'static str,
    pub workarounds: Vec<Workaround>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Workaround {
    pub name: &'static str,
    pub summary: &'static str,
}

#[derive(Clone, Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Measured {
    stats: Option<Arc<Stats>>,
    error: Option<String>,
    running: bool,
    /// The last call that the index had when the pass began.
    #[serde(skip)]
    last_call: Option<u64>,
}

fn explain(finding: Finding) -> Explained {
    let hazard = HAZARDS.iter().find(|hazard| hazard.id == finding.id);
    let workaround = |&name: &&'static str| {
        let fix = cltap_fixes::FIXES.iter().find(|fix| fix.name == name);
        Workaround { name, summary: fix.map_or("", |fix| fix.summary) }
    };
    let workarounds = finding.fixes.iter().map(workaround).collect();
    Explained { finding, explanation: hazard.map_or("", |hazard| hazard.explanation), workarounds }
}

impl Checked {
    fn set(&mut self, findings: Vec<Finding>) {
        let summary = |finding: &Finding| (finding.id, finding.severity, finding.count);
        let known = self.findings.iter().map(|known| summary(&known.finding));
        self.revision += u64::from(!known.eq(findings.iter().map(summary)));
        self.findings = findings.into_iter().map(explain).collect();
    }

    pub fn finish(&mut self, outcome: Result<Report, Error>) {
        match outcome {
            Ok(mut report) => {
                for finding in &mut report.findings {
                    finding.renumber_words(&report.numbering);
                }
                self.set(report.findings.clone());
                self.error = report.error.take().map(|error| error.to_string());
                self.report = Some(report);
            }
            Err(error) => self.error = Some(error.to_string()),
        }
        self.revision += 1;
    }

    /// Where each of the first findings showed, for the timeline.
    pub fn marked_calls(&self) -> Vec<u64> {
        let shown = self.findings.iter().filter_map(|explained| explained.finding.evidence.first());
        shown.map(|evidence| evidence.call).take(MAX_MARKS).collect()
    }

    /// The calls that findings of a stall name.
    pub fn stalls(&self) -> Vec<u64> {
        let findings = self.findings.iter().map(|explained| &explained.finding);
        let is_stall = |id| matches!(id, "stalled-command" | "acquire-never-completes");
        findings.filter(|f| is_stall(f.id)).flat_map(|f| f.calls.iter().copied()).collect()
    }
}

impl Viewer {
    pub(crate) fn follow_findings(&self, trace: Trace) {
        let outcome = self.check(trace);
        lock(&self.analysis.checked).finish(outcome);
    }

    fn check(&self, trace: Trace) -> Result<Report, Error> {
        let was_live = trace.is_live();
        let mut checker = Checker::new(trace, &self.host.suppressions)?;
        loop {
            let more = if was_live { checker.follow() } else { checker.work() };
            if was_live && !more {
                checker.heed_watcher();
            }
            let findings = checker.findings_so_far();
            lock(&self.analysis.checked).set(findings);
            if more {
                continue;
            }
            if !checker.reader().trace().is_live() {
                break;
            }
            std::thread::sleep(LIVE_PAUSE);
        }
        if was_live && let Some(trace) = self.reopen(checker.reader().trace()) {
            checker = Checker::new(trace, &self.host.suppressions)?;
        }
        Ok(checker.finish(|_| {}))
    }

    /// The latest statistics. Starts a pass if there are none, or a live trace has grown.
    pub(crate) fn stats(self: &Arc<Viewer>) -> Measured {
        let last_call = {
            let index = self.index();
            if index.live { index.range.map_or(0, |range| range[1]) } else { u64::MAX }
        };
        let mut measured = lock(&self.analysis.measured);
        if !measured.running && measured.last_call != Some(last_call) {
            (measured.running, measured.last_call) = (true, Some(last_call));
            let viewer = self.clone();
            std::thread::spawn(move || viewer.measure());
        }
        measured.clone()
    }

    fn measure(&self) {
        let (stats, error) = match Trace::open(&self.path).and_then(Reader::new) {
            Ok(reader) => {
                let (tally, error) = Tally::of(reader, &self.file_name(), |_| {});
                (Some(Arc::new(tally.summary())), error)
            }
            Err(error) => (None, Some(error)),
        };
        let (mut measured, error) = (lock(&self.analysis.measured), error.map(|e| e.to_string()));
        *measured = Measured { stats, error, running: false, last_call: measured.last_call };
    }
}
