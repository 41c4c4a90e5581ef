//! The order of a report: a failure that the program did not recover from, behind its causes; then
//! other causes, then symptoms; the notes that are printed; and the other notes.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use crate::findings::is_query;
use crate::{Finding, HAZARDS, Severity};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    CauseOfFailure,
    Failure,
    Cause,
    Symptom,
    PrintedNote,
    Note,
}

fn is_failure(finding: &Finding) -> bool {
    finding.id == "call-failed" && finding.severity > Severity::Note
}

fn is_symptom(finding: &Finding) -> bool {
    HAZARDS.iter().any(|hazard| hazard.is_symptom && hazard.id == finding.id)
}

/// The part of each of one trace's findings.
pub fn parts(findings: &[Finding]) -> impl Iterator<Item = impl Ord + Copy + use<>> {
    let failures = findings.iter().filter(|finding| is_failure(finding));
    let failed_calls: FxHashSet<_> = failures.filter_map(Finding::shown_in).collect();
    findings.iter().map(move |finding| match finding.severity {
        Severity::Note if finding.is_urgent() => Part::PrintedNote,
        Severity::Note => Part::Note,
        _ if is_failure(finding) => Part::Failure,
        _ if is_symptom(finding) => Part::Symptom,
        _ if finding.calls.iter().any(|call| failed_calls.contains(call)) => Part::CauseOfFailure,
        _ => Part::Cause,
    })
}

pub fn sorted(findings: Vec<Finding>) -> Vec<Finding> {
    let parts: Vec<_> = parts(&findings).collect();
    let mut findings: Vec<_> = parts.into_iter().zip(findings).collect();
    findings.sort_by_cached_key(|(part, finding)| {
        let first = finding.evidence.first().filter(|_| finding.severity == Severity::Note);
        let is_of_query = first.is_some_and(|first| is_query(first.function));
        (*part, is_symptom(finding), Reverse(finding.severity), is_of_query, finding.shown_in())
    });
    findings.into_iter().map(|entry| entry.1).collect()
}
