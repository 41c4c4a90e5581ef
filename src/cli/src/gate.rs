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

/// Why a report's lack of findings proves nothing, if so.
pub fn why_unproven(report: &Report) -> Option<&'static str> {
    if report.error.is_some() || report.incomplete.is_some() {
        Some("only a part of the process was checked")
    } else if report.is_running {
        Some("the process is still running")
    } else {
        (report.calls == 0).then_some("the trace holds no call")
    }
}
