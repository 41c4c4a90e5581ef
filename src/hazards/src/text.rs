//! Findings as a report prints them, and their tally.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::words::{count, plural};
use crate::{Finding, Severity};

/// A text report shows this many findings of one hazard in full.
const SHOWN_PER_HAZARD: u64 = 5;
const LISTS_THEM: &str = "`cltap check --format json` lists them";

pub struct Item<'a> {
    pub finding: &'a Finding,
    /// The command line of its program.
    pub command: &'a str,
    /// `None` in the report of a single process.
    pub spread: Option<Spread>,
}

/// Which processes have a finding.
pub struct Spread {
    /// `in 2 of 5 processes`.
    pub share: String,
    pub traces: String,
    pub is_in_several: bool,
}

impl Item<'_> {
    fn text(&self) -> String {
        let Some(Spread { share, traces, is_in_several }) = &self.spread else {
            return self.finding.text(self.command);
        };
        if let Some(announced) = &self.finding.announced {
            return announced.update(
                self.finding,
                Some(&format!("{share}: {traces}")),
                self.command,
            );
        }
        let mut finding = self.finding.clone();
        let whose = if *is_in_several { "; the calls above are the first's" } else { "" };
        finding.message += &format!(", {share}");
        finding.remarks.push(format!("in {traces}{whose}"));
        finding.text(self.command)
    }
}

/// What has changed in the findings that were announced, and then the others in full.
pub fn findings_text(items: Vec<Item<'_>>, all_notes: bool) -> String {
    let (old, mut new): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| item.finding.announced.is_some());
    new.retain(|item| all_notes || item.finding.is_urgent());
    let mut totals = FxHashMap::<_, u64>::default();
    for Item { finding, .. } in &new {
        *totals.entry((finding.id, finding.severity)).or_default() += 1;
    }
    let mut out: String = old.iter().map(Item::text).collect();
    let mut seen = FxHashMap::<_, u64>::default();
    for item in &new {
        let Finding { id, severity, .. } = *item.finding;
        let earlier = seen.entry((id, severity)).or_default();
        if *earlier < SHOWN_PER_HAZARD {
            _ = writeln!(out, "{}", item.text());
        } else if *earlier == SHOWN_PER_HAZARD {
            let more = plural(totals[&(id, severity)] - SHOWN_PER_HAZARD, "more place");
            _ = writeln!(out, "{severity}[{id}]: at {more}; {LISTS_THEM}\n");
        }
        *earlier += 1;
    }
    out
}

/// `2 errors, 1 note`, or `no findings`.
pub fn tally<'a>(findings: impl Iterator<Item = &'a Finding>, suppressed: u64) -> String {
    let mut counts = [0; 3];
    for finding in findings {
        counts[finding.severity as usize] += 1;
    }
    let mut parts = Vec::new();
    for severity in [Severity::Error, Severity::Warning, Severity::Note] {
        if counts[severity as usize] > 0 {
            parts.push(plural(counts[severity as usize], &severity.to_string()));
        }
    }
    if parts.is_empty() {
        parts.push("no findings".into());
    }
    if suppressed > 0 {
        parts.push(format!("{} suppressed", count(suppressed)));
    }
    parts.join(", ")
}
