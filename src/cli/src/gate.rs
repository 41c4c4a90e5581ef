//! `--fail-on`: a run passes only if all of it was checked, and nothing that severe was found.

use cltap_hazards::{Report, Severity};

#[derive(clap::ValueEnum, Clone, Copy)]
pub enum FailOn {
    Error,
    Warning,
}

impl FailOn {
    pub fn severity(self) -> Severity {
        if let FailOn::Error = self { Severity::Error } else { Severity::Warning }
    }

    pub fn is_met_by(self, report: &Report) -> bool {
        report.worst() >= Some(self.severity())
    }
}

/// [`why_unproven`] for a user who has asked for a gate, which no unchecked kernel passes either.
pub fn why_not_passed(report: &Report) -> Option<&'static str> {
    let has_gaps = report.kernel_checks.as_ref().is_some_and(|checks| !checks.is_whole());
    why_unproven(report).or(has_gaps.then_some("--sanitize could not check every launch"))
}

/// Why a report's lack of findings proves nothing, if so.
pub fn why_unproven(report: &Report) -> Option<&'static str> {
    if report.error.is_some() || report.incomplete.is_some() {
        Some("only a part of the process was checked")
    } else if report.is_running {
        Some("the process is still running")
    } else {
        // A hang or a crash as a driver starts comes before any call.
        let is_empty = report.calls == 0 && report.worst() <= Some(Severity::Note);
        is_empty.then_some("the trace holds no call")
    }
}
