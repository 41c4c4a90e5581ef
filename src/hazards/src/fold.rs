//! Reports of many processes as one, with equal findings folded.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::text::{self, Item, Spread};
use crate::words::{count, plural};
use crate::{Finding, KernelChecks, Report, Severity, order};

/// A list names this many of its items.
const NAMED: usize = 3;

/// What equal findings share, whichever objects and processes they are of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Likeness {
    id: &'static str,
    severity: Severity,
    is_urgent: bool,
    place: Option<(&'static str, Option<String>)>,
    kernel_line: Option<u32>,
    words: String,
}

impl Finding {
    /// A number that the findings of one hazard share if they say the same.
    pub(crate) fn wording(&self) -> u64 {
        self.kept_wording.unwrap_or_else(|| xxh3_64(self.likeness().words.as_bytes()))
    }

    pub fn likeness(&self) -> Likeness {
        let id = self.id;
        let severity = self.severity;
        // Addresses, objects' numbers, times and temporary files differ. Error codes do not.
        let varies = |word: &&str| {
            word.starts_with(|first: char| first.is_ascii_digit())
                || ["ns", "us", "ms", "s"].contains(word)
        };
        let mut words = String::new();
        for part in self.message.split(' ').filter(|part| !part.contains(['/', '\\'])) {
            // What a note says of `mem#3` it says of `event#5` too.
            let object = part.split_once('#').filter(|_| severity == Severity::Note);
            let part = object.map_or(part, |(_kind, number_and_name)| number_and_name);
            let pieces = part.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
            words.extend(pieces.filter(|word| !varies(word)));
        }
        let first = self.evidence.first().filter(|_| severity > Severity::Note);
        let place = first.map(|first| (first.function, first.place.clone()));
        let kernel_line = first.and_then(|first| Some(first.in_kernel.as_ref()?.kernel_line));
        Likeness { id, severity, is_urgent: self.is_urgent(), place, kernel_line, words }
    }
}

/// The first process's finding, with the count of all.
pub struct Folded {
    pub finding: Finding,
    /// Positions of the reports that have it.
    pub reports: Vec<usize>,
}

/// Each report's findings keep their order where they can, within the parts of a report's [`order`].
pub fn fold<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Vec<Folded> {
    let mut folded = Vec::new();
    let mut known = FxHashMap::default();
    for (position, report) in reports.into_iter().enumerate() {
        // Findings that one trace tells apart stay apart.
        let mut twins = FxHashMap::<Likeness, usize>::default();
        let parts = order::parts(&report.findings);
        for (rank, (part, finding)) in parts.zip(&report.findings).enumerate() {
            let likeness = finding.likeness();
            let twin = *twins.entry(likeness.clone()).and_modify(|twin| *twin += 1).or_default();
            let index = *known.entry((likeness, twin)).or_insert_with(|| {
                let finding = Finding { count: 0, ..finding.clone() };
                folded.push(((part, rank), Folded { finding, reports: Vec::new() }));
                folded.len() - 1
            });
            let sum = &mut folded[index].1;
            if sum.finding.announced.is_none() && finding.announced.is_some() {
                // The user has seen this one, so the end only adds to it.
                sum.finding = Finding { count: sum.finding.count, ..finding.clone() };
            }
            sum.finding.count += finding.count;
            sum.reports.push(position);
        }
    }
    folded.sort_by_key(|entry| entry.0);
    folded.into_iter().map(|entry| entry.1).collect()
}

/// `a, b, c and 7 more`.
pub fn some_of(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = items.len().saturating_sub(NAMED);
    let named = items.take(NAMED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {} more", count(more as u64)) }
}

/// Reports with the names of their traces. Its text stays short, however many there are.
pub struct Together<'a>(pub Vec<(&'a str, &'a Report)>);

impl Together<'_> {
    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.0.iter().map(|named| named.1)
    }

    /// The folded findings that have yet to be printed, and the tally of all that are printed.
    pub fn findings_text_and_tally(&self, all_notes: bool) -> (String, String) {
        let folded = fold(self.reports());
        let items = folded.iter().map(|Folded { finding, reports }| Item {
            finding,
            command: &self.0[reports[0]].1.command,
            spread: (self.0.len() > 1).then(|| self.spread(reports)),
        });
        let text = text::findings_text(items.collect(), all_notes);

        let is_printed = |one: &&Finding| all_notes || one.is_urgent() || one.announced.is_some();
        let (printed, hidden): (Vec<_>, Vec<_>) =
            folded.iter().map(|one| &one.finding).partition(is_printed);
        let suppressed = self.reports().map(|report| report.suppressed).sum();
        let mut tally = text::tally(printed.into_iter(), suppressed);
        // Only those who have trouble look for more leads.
        let has_trouble = self.reports().any(|report| report.has_failed || !report.is_quiet());
        if has_trouble && !hidden.is_empty() {
            tally += &format!(" (--notes adds {})", plural(hidden.len() as u64, "note"));
        }
        (text, tally)
    }

    fn spread(&self, reports: &[usize]) -> Spread {
        let have = count(reports.len() as u64);
        let all = count(self.0.len() as u64);
        Spread {
            share: format!("in {have} of {all} processes"),
            traces: some_of(reports.iter().map(|&position| self.0[position].0)),
            is_in_several: reports.len() > 1,
        }
    }

    /// Each of the reports' texts with the traces that have it, the most common first.
    fn groups(&self, texts_of: fn(&Report) -> &[String]) -> Vec<(&str, Vec<&str>)> {
        let mut groups = FxHashMap::<&str, Vec<&str>>::default();
        for (trace, report) in &self.0 {
            for text in texts_of(report).iter() {
                groups.entry(text).or_default().push(trace);
            }
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(text, traces)| (Reverse(traces.len()), *text));
        groups
    }

    fn names(&self, texts_of: fn(&Report) -> &[String]) -> String {
        some_of(self.groups(texts_of).into_iter().map(|group| group.0))
    }

    /// What was traced and how it ended.
    fn processes(&self) -> Vec<String> {
        if let [(_, only)] = self.0[..] {
            return vec![only.headline()];
        }
        let programs = self.names(|report| std::slice::from_ref(&report.program));
        let calls = plural(self.reports().map(|report| report.calls).sum(), "call");
        let mut lines =
            vec![format!("{} processes of {programs} made {calls}", count(self.0.len() as u64))];
        for (ending, traces) in self.groups(|report| report.ending.as_slice()) {
            lines.push(format!("{} {ending}", some_of(traces.iter())));
        }
        lines
    }

    /// The lines under the findings. With no finding to print, that is one line, and one more for
    /// each thing that went unchecked.
    pub fn summary(&self, all_notes: bool) -> Vec<String> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let is_quiet = !all_notes && self.reports().all(Report::is_quiet);
        if !is_quiet && self.0.len() <= NAMED {
            return self.reports().flat_map(Report::summary).collect();
        }
        let mut lines = self.processes();
        let devices = self.names(|report| &report.devices);
        if !devices.is_empty() {
            lines.push(format!("device: {devices}"));
        }
        if let [(_, only)] = self.0[..] {
            lines.extend(only.dropped.clone());
        }
        let kernel_checks =
            KernelChecks::sum(self.reports().flat_map(|report| &report.kernel_checks));
        let mut coverage = kernel_checks.iter().flat_map(KernelChecks::summary);
        if is_quiet {
            // Scripts look for a line that begins with the count of checked launches.
            lines = vec![coverage.next().into_iter().chain(lines).collect::<Vec<_>>().join("; ")];
        }
        lines.extend(coverage);
        for (state, traces) in self.groups(|report| report.incomplete.as_slice()) {
            let is_alone = self.0.len() == 1;
            lines.push(if is_alone {
                state.into()
            } else {
                format!("{}: {state}", some_of(traces.iter()))
            });
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_vary_do_not_tell_findings_apart_but_names_and_codes_do() {
        let like = |message: &str| {
            let severity = Severity::Error;
            let message = message.into();
            Finding { severity, message, ..Finding::default() }.likeness()
        };
        assert!(like("mem#3 at 0x7f00 after 900.5 ms") == like("mem#12 at 0x5a after 1.2 s"));
        assert!(like("kernel pass1 failed") != like("kernel pass2 failed"));
        assert!(like("it gave -5") != like("it gave -30"));
        assert!(like("error: /tmp/a1.cl:1:2: oops") == like("error: /tmp/b2.cl:1:2: oops"));
    }
}
