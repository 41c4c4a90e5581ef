//! Collects findings: folds repeats, applies suppressions, and puts causes first.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::Arc;

use cltap_trace::earlier::Sort;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::blame::Breaches;
use crate::{Cause, Finding, HAZARDS, Severity};

/// Past this many distinct places, the rest of a hazard's occurrences fold into one finding.
const MAX_PLACES: usize = 1000;
/// A note that stands for several places says this much of the others.
const MAX_REMARKS: usize = 20;

/// Hides the findings that match every field that is given. Names may have `*` and `?`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Suppression {
    pub id: Option<String>,
    pub kernel: Option<String>,
    /// The file name of the executable or library that made the call, or its start.
    pub module: Option<String>,
}

impl Suppression {
    fn hides(&self, id: &str, kernel: Option<&str>, module: Option<&str>) -> bool {
        let matches = |pattern: &str, name: Option<&str>| {
            name.is_some_and(|name| WildMatch::new(pattern).matches(name))
        };
        self.id.as_ref().is_none_or(|wanted| wanted == id)
            && self.kernel.as_ref().is_none_or(|pattern| matches(pattern, kernel))
            && self.module.as_ref().is_none_or(|start| matches(&format!("{start}*"), module))
    }
}

/// Occurrences with the same key are one finding.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    /// Position in [`HAZARDS`].
    pub hazard: usize,
    pub severity: Severity,
    pub caller: u64,
    pub kernel: Option<Arc<str>>,
    /// `None` for a finding in a checkpoint of cltap 0.1, which stands for every sort at its place.
    pub sort: Option<Sort>,
}

/// Names one reported occurrence, to withdraw it later.
#[derive(Clone, Copy)]
pub struct Occurrence(usize);

#[derive(Clone)]
struct Entry {
    key: Key,
    /// With the cause that its rule gave, which is all that counts against other findings.
    finding: Finding,
    /// What to show as its cause, if another finding speaks against its own.
    better_cause: Option<Cause>,
    is_suppressed: bool,
    count: u64,
    /// From the earliest call that it occurred in to the latest.
    calls: RangeInclusive<u64>,
}

impl Entry {
    fn to_show(&self) -> Finding {
        let cause = self.better_cause.as_ref().unwrap_or(&self.finding.cause).clone();
        Finding { count: self.count, cause, ..self.finding.clone() }
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    suppressions: Vec<Suppression>,
    by_key: FxHashMap<Key, usize>,
    entries: Vec<Entry>,
    places: FxHashMap<(usize, Severity), usize>,
    /// What was announced before the check started over.
    announced: Vec<Key>,
}

impl Findings {
    pub fn new(suppressions: &[Suppression]) -> Findings {
        Findings { suppressions: suppressions.into(), ..Findings::default() }
    }

    /// For a check that starts over, and must not announce the same again.
    pub fn emptied(mut self) -> Findings {
        let announced = self
            .so_far()
            .into_iter()
            .filter(|entry| entry.2.announced && !self.announced.contains(entry.0));
        let announced: Vec<_> = announced.map(|entry| entry.0.clone()).collect();
        self.announced.extend(announced);
        Findings {
            suppressions: self.suppressions,
            announced: self.announced,
            ..Findings::default()
        }
    }

    /// Counts `times` occurrences in a call. `module` and `describe` are only needed for a key's first.
    #[inline]
    pub fn add(
        &mut self,
        key: Key,
        call: u64,
        times: u64,
        module: impl FnOnce() -> Option<String>,
        describe: impl FnOnce(&mut Finding),
    ) -> Occurrence {
        let index = self
            .by_key
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.first_of(key, call, module(), describe));
        let entry = &mut self.entries[index];
        entry.count = entry.count.saturating_add(times);
        entry.calls = call.min(*entry.calls.start())..=call.max(*entry.calls.end());
        Occurrence(index)
    }

    #[cold]
    fn first_of(
        &mut self,
        mut key: Key,
        call: u64,
        module: Option<String>,
        describe: impl FnOnce(&mut Finding),
    ) -> usize {
        if let Some(&index) = self.by_key.get(&Key { sort: None, ..key.clone() }) {
            return index;
        }
        let hazard = HAZARDS[key.hazard];
        let severity = key.severity;
        let hides =
            |rule: &Suppression| rule.hides(hazard.id, key.kernel.as_deref(), module.as_deref());
        let suppressed = self.suppressions.iter().any(hides);
        let places = self.places.entry((key.hazard, severity)).or_default();
        *places += 1;
        if *places > MAX_PLACES {
            key.caller = suppressed.into();
            key.kernel = None;
            key.sort = None;
        }
        let announced = self.announced.contains(&key);
        *self.by_key.entry(key.clone()).or_insert_with(|| {
            let mut finding = Finding {
                id: hazard.id,
                severity,
                fixes: hazard.fixes.into(),
                announced,
                ..Finding::default()
            };
            // Even if it is suppressed: hiding the program's bug does not make it the driver's.
            describe(&mut finding);
            let calls = call..=call;
            self.entries.push(Entry {
                key,
                finding,
                better_cause: None,
                is_suppressed: suppressed,
                count: 0,
                calls,
            });
            self.entries.len() - 1
        })
    }

    /// The findings so far, worst first, with their keys and counts.
    pub fn so_far(&self) -> Vec<(&Key, u64, &Finding)> {
        let shown = self.entries.iter().filter(|entry| entry.count > 0 && !entry.is_suppressed);
        let mut all: Vec<_> =
            shown.map(|entry| (&entry.key, entry.count, &entry.finding)).collect();
        all.sort_by_key(|(key, ..)| Reverse(key.severity));
        all
    }

    /// Takes an occurrence back.
    pub fn withdraw(&mut self, occurrence: Occurrence) {
        let entry = &mut self.entries[occurrence.0];
        entry.count = entry.count.saturating_sub(1);
        if entry.count == 0 {
            // The next occurrence at this place gets its own details.
            self.by_key.retain(|_, index| *index != occurrence.0);
        }
    }

    /// Gives an occurrence another severity, and lets `reword` change what it says.
    pub fn regrade(
        &mut self,
        occurrence: Occurrence,
        severity: Severity,
        module: impl FnOnce(u64) -> Option<String>,
        reword: impl FnOnce(&mut Finding),
    ) {
        self.withdraw(occurrence);
        let Entry { key, finding: old, calls, .. } = self.entries[occurrence.0].clone();
        // It stays apart from those that had this severity from the start.
        let sort = key.sort.map(|sort| Sort { detail: u64::MAX, ..sort });
        let caller = key.caller;
        let describe = |finding: &mut Finding| {
            *finding = Finding { severity, announced: false, ..old };
            reword(finding);
        };
        self.add(Key { severity, sort, ..key }, *calls.start(), 1, || module(caller), describe);
    }

    /// Finds a better cause for each one that another finding speaks against.
    fn reconcile(&mut self) {
        let mut breaches = Breaches::default();
        for entry in self.entries.iter().filter(|entry| entry.count > 0) {
            breaches.add(&entry.finding, entry.key.caller, entry.calls.clone());
        }
        for Entry { finding, better_cause, .. } in &mut self.entries {
            let cause = breaches.better_cause(finding);
            finding.announced &= *better_cause == cause;
            *better_cause = cause;
        }
    }

    /// The urgent findings that this has not given before.
    pub fn announce(&mut self) -> Vec<Finding> {
        let is_news = |entry: &Entry| {
            let Entry { finding, count, is_suppressed, .. } = entry;
            *count > 0 && !is_suppressed && !finding.announced && finding.is_urgent()
        };
        if self.entries.iter().any(is_news) {
            self.reconcile();
        }
        let announce = |entry: &mut Entry| {
            entry.finding.announced = true;
            entry.to_show()
        };
        self.entries.iter_mut().filter(|entry| is_news(entry)).map(announce).collect()
    }

    /// Every finding, causes before symptoms and notes last; and how many occurrences were
    /// suppressed. Notes that say the same become one, wherever they were.
    pub fn into_sorted(mut self) -> (Vec<Finding>, u64) {
        self.reconcile();
        let mut sorted = Vec::<(usize, Finding)>::new();
        let mut suppressed = 0_u64;
        let mut notes = FxHashMap::default();
        for entry in self.entries {
            let finding = entry.to_show();
            let Entry { key, count, is_suppressed, .. } = entry;
            if is_suppressed || count == 0 {
                suppressed = suppressed.saturating_add(count);
                continue;
            }
            let position = match finding.severity {
                Severity::Note => {
                    *notes.entry((key.hazard, finding.wording())).or_insert(sorted.len())
                }
                _ => sorted.len(),
            };
            let Some((_, first)) = sorted.get_mut(position) else {
                sorted.push((key.hazard, finding));
                continue;
            };
            first.count = first.count.saturating_add(count);
            if first.remarks.len() < MAX_REMARKS && first.message != finding.message {
                first.remarks.push(format!("also: {}", finding.message));
            }
        }
        sorted.sort_by_key(|(hazard, finding)| {
            let is_note = finding.severity == Severity::Note;
            let first = finding.evidence.first();
            let is_of_query = is_note && first.is_some_and(|first| is_query(first.function));
            (
                is_note,
                HAZARDS[*hazard].is_symptom,
                Reverse(finding.severity),
                is_of_query,
                first.map(|evidence| evidence.call),
            )
        });
        (sorted.into_iter().map(|entry| entry.1).collect(), suppressed)
    }
}

/// Programs ask these for what may not exist, and expect some to fail.
pub fn is_query(function: &str) -> bool {
    function.starts_with("clGet")
}

#[cfg(test)]
mod tests {
    use cltap_model::CallRef;

    use super::*;
    use crate::Fault;

    /// An error at the one place that all of these tests' calls come from.
    fn report(findings: &mut Findings, id: &str, seq: u64, fault: Fault) -> Occurrence {
        // The words play no part.
        let cause = Cause { fault, text: "somebody".into() };
        let hazard = HAZARDS.iter().position(|hazard| hazard.id == id).unwrap();
        let key = Key { hazard, severity: Severity::Error, caller: 1, kernel: None, sort: None };
        let function = &cltap_api::builtin().functions[0];
        let call = CallRef { seq, thread: 1, function, caller: 1, stack: 0 };
        findings.add(key, seq, 1, || None, |finding| _ = finding.call(call, "").cause(cause))
    }

    #[test]
    fn a_cause_that_was_rewritten_is_no_breach() {
        let mut findings = Findings::default();
        let breach = report(&mut findings, "use-while-mapped", 5, Fault::Program);
        report(&mut findings, "pitch-mismatch", 5, Fault::Driver);
        report(&mut findings, "pitch-mismatch", 9, Fault::Driver);
        let faults = |all: Vec<Finding>| all.iter().map(|one| one.cause.fault).collect::<Vec<_>>();
        assert_eq!(faults(findings.announce()), [Fault::Program, Fault::LikelyProgram]);

        report(&mut findings, "wait-returned-early", 9, Fault::Driver);
        assert_eq!(faults(findings.announce()), [Fault::Driver]);

        findings.withdraw(breach);
        assert_eq!(faults(findings.into_sorted().0), [Fault::Driver; 2]);
    }
}
