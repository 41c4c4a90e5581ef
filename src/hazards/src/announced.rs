//! A finding prints once. If it was printed while the program ran, only what changes is added.

use std::fmt::Write;

use crate::words::plural;
use crate::{Finding, Report, Severity, some_of};

/// What the user has been told of a finding.
#[derive(Clone, Debug)]
pub struct Announced {
    severity: Severity,
    message: String,
    cause: String,
    count: u64,
    calls: Vec<u64>,
    remarks: Vec<String>,
    advice: Option<String>,
    fixes: Vec<&'static str>,
}

/// A remark is no news if only its numbers have changed.
fn gist(remark: &str) -> String {
    remark.replace(|letter: char| letter.is_ascii_digit() || letter == ',', "")
}

impl Announced {
    pub(crate) fn of(finding: &Finding) -> Announced {
        Announced {
            severity: finding.severity,
            message: finding.message.clone(),
            cause: finding.cause.text.clone(),
            count: finding.count,
            calls: finding.calls.clone(),
            remarks: finding.remarks.iter().map(|remark| gist(remark)).collect(),
            advice: finding.advice.clone(),
            fixes: finding.fixes.clone(),
        }
    }

    /// Other calls mean that it has ended and come again, as a stall may.
    fn is_same_event(&self, finding: &Finding) -> bool {
        self.severity == finding.severity
            && self.message == finding.message
            && self.calls == finding.calls
    }

    /// A count that grows can wait for the end.
    pub(crate) fn is_outdated(&self, finding: &Finding, cause: &str) -> bool {
        !self.is_same_event(finding) || self.cause != cause
    }

    /// The evidence, remarks and advice that have not been given.
    fn new_details(&self, finding: &Finding, command: &str) -> String {
        let mut new = finding.clone();
        new.evidence.retain(|evidence| !self.calls.contains(&evidence.call));
        new.remarks.retain(|remark| !self.remarks.contains(&gist(remark)));
        new.cause.text.clear();
        new.advice.take_if(|advice| self.advice.as_ref() == Some(advice));
        new.fixes.retain(|fix| !self.fixes.contains(fix));
        new.details(command)
    }

    /// One line with what has changed and then any new details, or nothing. `spread` says which
    /// processes have the finding.
    pub(crate) fn update(&self, finding: &Finding, spread: Option<&str>, command: &str) -> String {
        let details = self.new_details(finding, command);
        let mut news = Vec::new();
        if self.count != finding.count {
            news.push(format!("{} in all", plural(finding.count, "time")));
        }
        news.extend(spread.map(String::from));
        if self.calls != finding.calls {
            let calls = some_of(finding.calls.iter().map(|call| format!("#{call}")));
            news.push(format!("now at {calls}"));
        }
        if self.cause != finding.cause.text {
            news.push(format!("the cause is now: {}", finding.cause));
        }
        let Finding { id, severity, message, .. } = finding;
        let mut line = String::new();
        if !self.is_same_event(finding) {
            news.insert(0, message.clone());
            _ = writeln!(line, "update: {severity}[{id}]: {}", news.join("; "));
        } else if !news.is_empty() {
            _ = writeln!(line, "update: {}: {}", finding.reference(), news.join("; "));
        } else if !details.is_empty() {
            _ = writeln!(line, "update: {}:", finding.reference());
        }
        line + &details
    }
}

impl Report {
    /// For a second check of a trace: takes over what the `live` one has printed.
    pub fn inherit_announcements(&mut self, live: Report) {
        let mut announced = rustc_hash::FxHashMap::<_, Vec<_>>::default();
        for finding in live.findings.into_iter().rev() {
            announced.entry(finding.likeness()).or_default().push(finding.announced);
        }
        for finding in &mut self.findings {
            finding.announced = announced.get_mut(&finding.likeness()).and_then(Vec::pop).flatten();
        }
    }
}
