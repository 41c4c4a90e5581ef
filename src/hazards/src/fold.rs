//! Reports of many processes as one, with equal findings folded.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::words::{count, plural};
use crate::{Finding, KernelChecks, Report, Severity};

/// A list names this many of its items.
const NAMED: usize = 3;

/// What equal findings share, whichever objects and processes they are of.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Likeness {
    id: &'static str,
    severity: Severity,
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
        Likeness { id, severity, place, kernel_line, words }
    }
}

/// The first process's finding, with the count of all.
pub struct Folded {
    pub finding: Finding,
    /// Positions of the reports that have it.
    pub reports: Vec<usize>,
}

/// Each report's findings keep their order where they can, and notes come last.
pub fn fold<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Vec<Folded> {
    let mut folded = Vec::<(usize, Folded)>::new();
    let mut known = FxHashMap::default();
    for (position, report) in reports.into_iter().enumerate() {
        // Findings that one trace tells apart stay apart.
        let mut twins = FxHashMap::<Likeness, usize>::default();
        for (rank, finding) in report.findings.iter().enumerate() {
            let likeness = finding.likeness();
            let twin = *twins.entry(likeness.clone()).and_modify(|twin| *twin += 1).or_default();
            let index = *known.entry((likeness, twin)).or_insert_with(|| {
                let finding = Finding { count: 0, ..finding.clone() };
                folded.push((rank, Folded { finding, reports: Vec::new() }));
                folded.len() - 1
            });
            let sum = &mut folded[index].1;
            sum.finding.count += finding.count;
            sum.finding.announced |= finding.announced;
            sum.reports.push(position);
        }
    }
    folded.sort_by_key(|(rank, one)| (one.finding.severity == Severity::Note, *rank));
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

    /// [`Report::findings_text`] and [`Report::tally`] of the folded findings.
    pub fn findings_text_and_tally(&self, all_notes: bool) -> (String, String) {
        let mut findings = Vec::new();
        let mut commands = Vec::new();
        for Folded { mut finding, reports } in fold(self.reports()) {
            let traces = some_of(reports.iter().map(|&position| self.0[position].0));
            let have = count(reports.len() as u64);
            let all = count(self.0.len() as u64);
            let whose = if reports.len() > 1 { "; the calls above are the first's" } else { "" };
            if self.0.len() > 1 {
                finding.message += &format!(", in {have} of {all} processes");
                finding.remarks.push(format!("in {traces}{whose}"));
            }
            commands.push(self.0[reports[0]].1.command.as_str());
            findings.push(finding);
        }
        let suppressed = self.reports().map(|report| report.suppressed).sum();
        let text =
            crate::report::findings_text(&findings, all_notes, |position| commands[position]);
        (text, crate::report::tally(&findings, suppressed))
    }

    /// The lines that say what was traced and how it ended.
    pub fn summary(&self) -> Vec<String> {
        if self.0.len() <= NAMED {
            return self.reports().flat_map(Report::summary).collect();
        }
        let groups = |texts_of: fn(&Report) -> &[String]| {
            let mut groups = FxHashMap::<&str, Vec<&str>>::default();
            for (trace, report) in &self.0 {
                for text in texts_of(report).iter() {
                    groups.entry(text).or_default().push(trace);
                }
            }
            let mut groups: Vec<_> = groups.into_iter().collect();
            groups.sort_by_key(|(text, traces)| (Reverse(traces.len()), *text));
            groups
        };
        let names = |groups: Vec<(&str, _)>| some_of(groups.into_iter().map(|group| group.0));
        let programs = names(groups(|report| std::slice::from_ref(&report.program)));
        let calls = plural(self.reports().map(|report| report.calls).sum(), "call");
        let mut lines =
            vec![format!("{} processes of {programs} made {calls}", count(self.0.len() as u64))];
        for (ending, traces) in groups(|report| report.ending.as_slice()) {
            lines.push(format!("{} {ending}", some_of(traces.iter())));
        }
        let devices = groups(|report| &report.devices);
        if !devices.is_empty() {
            lines.push(format!("device: {}", names(devices)));
        }
        let kernel_checks =
            KernelChecks::sum(self.reports().flat_map(|report| &report.kernel_checks));
        lines.extend(kernel_checks.iter().flat_map(KernelChecks::summary));
        for (state, traces) in groups(|report| report.incomplete.as_slice()) {
            lines.push(format!("{}: {state}", some_of(traces.iter())));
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
