//! Collects findings: folds repeats, applies suppressions, and puts causes first.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::sync::Arc;

use cltap_model::PerObject;
use cltap_trace::earlier::Sort;
use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::bearing::Alarms;
use crate::blame::Breaches;
use crate::history::History;
use crate::{Announced, Cause, Finding, HAZARDS, Severity, order};

/// Past this many distinct places, the rest of a hazard's occurrences fold into one finding.
const MAX_PLACES: usize = 1000;
/// A note that stands for several places says this much of the others.
const MAX_REMARKS: usize = 20;
/// The [`Sort::detail`] of an occurrence that was given another severity.
const REGRADED: u64 = u64::MAX;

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
    /// Of a note: the alarm that `history` has found it to bear on.
    linked_to: Option<Occurrence>,
    /// Of a note: the alarm that it bears on, as of the latest [`Findings::reconcile`].
    bears_on: Option<usize>,
    /// Of an alarm: `history` has looked back from it.
    was_looked_at: bool,
    is_suppressed: bool,
    count: u64,
    /// From the earliest call that it occurred in to the latest.
    calls: RangeInclusive<u64>,
}

impl Entry {
    fn is_reported(&self) -> bool {
        self.count > 0 && !self.is_suppressed
    }

    fn is_alarm(&self) -> bool {
        self.is_reported() && self.key.severity > Severity::Note
    }

    fn is_regraded(&self) -> bool {
        self.key.sort.is_some_and(|sort| sort.detail == REGRADED)
    }

    /// A user who faces a hang wants even a note. A stall that ends is regraded.
    fn is_urgent(&self) -> bool {
        let is_hang = self.finding.id == "stalled-command" && !self.is_regraded();
        self.is_alarm() || (self.is_reported() && (is_hang || self.bears_on.is_some()))
    }

    fn cause(&self) -> &Cause {
        self.better_cause.as_ref().unwrap_or(&self.finding.cause)
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    suppressions: Vec<Suppression>,
    by_key: FxHashMap<Key, usize>,
    entries: Vec<Entry>,
    places: FxHashMap<(usize, Severity), usize>,
    announced: FxHashMap<Key, Announced>,
    pub histories: PerObject<History>,
    looks: usize,
}

impl Findings {
    pub fn new(suppressions: &[Suppression]) -> Findings {
        Findings { suppressions: suppressions.into(), ..Findings::default() }
    }

    /// For a check that starts over, and must not announce the same again.
    pub fn emptied(self) -> Findings {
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
        *self.by_key.entry(key.clone()).or_insert_with(|| {
            let mut finding = Finding {
                id: hazard.id,
                severity,
                fixes: hazard.fixes.into(),
                ..Finding::default()
            };
            // Even if it is suppressed: hiding the program's bug does not make it the driver's.
            describe(&mut finding);
            let calls = call..=call;
            self.entries.push(Entry {
                key,
                finding,
                better_cause: None,
                linked_to: None,
                bears_on: None,
                was_looked_at: false,
                is_suppressed: suppressed,
                count: 0,
                calls,
            });
            self.entries.len() - 1
        })
    }

    /// The findings so far, worst first, with their keys and counts.
    pub fn so_far(&self) -> Vec<(&Key, u64, &Finding)> {
        let shown = self.entries.iter().filter(|entry| entry.is_reported());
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
    ) -> Occurrence {
        self.withdraw(occurrence);
        let Entry { key, finding: old, calls, count: left, .. } =
            self.entries[occurrence.0].clone();
        // It stays apart from those that had this severity from the start.
        let sort = key.sort.map(|sort| Sort { detail: REGRADED, ..sort });
        let new_key = Key { severity, sort, ..key.clone() };
        if let Some(announced) = self.announced.get(&key).filter(|_| left == 0).cloned() {
            self.announced.entry(new_key.clone()).or_insert(announced);
        }
        let describe = |finding: &mut Finding| {
            *finding = Finding { severity, ..old };
            reword(finding);
        };
        self.add(new_key, *calls.start(), 1, || module(key.caller), describe)
    }

    /// An alarm that this has not given before, and how many others it has given.
    #[inline]
    pub fn first_look_at(&mut self, alarm: Occurrence) -> Option<(&Finding, usize)> {
        let entry = &mut self.entries[alarm.0];
        if entry.was_looked_at || entry.is_suppressed {
            return None;
        }
        entry.was_looked_at = true;
        self.looks += 1;
        Some((&entry.finding, self.looks - 1))
    }

    /// Makes a note's occurrence in `call` a note of its own, which bears on `alarm`.
    pub fn single_out(
        &mut self,
        note: Occurrence,
        call: u64,
        alarm: Occurrence,
        describe: impl FnOnce(&mut Finding),
    ) {
        let entry = &mut self.entries[note.0];
        let mut own = note;
        if entry.is_reported() && entry.finding.shown_in() != Some(call) {
            let sort = entry.key.sort.map(|sort| Sort { detail: call << 8 | sort.detail, ..sort });
            let key = Key { sort, ..entry.key.clone() };
            if self.by_key.contains_key(&key) {
                return;
            }
            entry.count -= 1;
            own = self.add(key, call, 1, || None, describe);
        }
        self.entries[own.0].linked_to.get_or_insert(alarm);
    }

    /// Has the notes that last occurred after `call` bear on `alarm`.
    pub fn link_notes_after(&mut self, call: u64, alarm: Occurrence) {
        for entry in self.entries.iter_mut().filter(|entry| !entry.finding.is_routine()) {
            if entry.key.severity == Severity::Note && *entry.calls.end() > call {
                entry.linked_to.get_or_insert(alarm);
            }
        }
    }

    /// Finds a better cause for each finding that another speaks against, and what notes bear on.
    fn reconcile(&mut self) {
        let mut breaches = Breaches::default();
        let mut alarms = Alarms::default();
        for (position, entry) in self.entries.iter().enumerate() {
            if entry.count > 0 {
                breaches.add(&entry.finding, entry.key.caller, entry.calls.clone());
            }
            if entry.is_alarm() {
                alarms.add(position, &entry.finding);
            }
        }
        let is_alarm: Vec<_> = self.entries.iter().map(Entry::is_alarm).collect();
        for entry in &mut self.entries {
            entry.better_cause = breaches.better_cause(&entry.finding);
            entry.bears_on = None;
            if entry.key.severity == Severity::Note && !alarms.repeat(&entry.finding) {
                let linked = entry.linked_to.map(|alarm| alarm.0).filter(|&alarm| is_alarm[alarm]);
                let alarm = linked.or_else(|| alarms.borne_on_by(&entry.finding));
                entry.bears_on = alarm.filter(|&alarm| !alarms.tells_all_of(alarm, &entry.finding));
            }
        }
    }

    fn to_show(&self, entry: &Entry) -> Finding {
        let mut finding = Finding {
            count: entry.count,
            cause: entry.cause().clone(),
            announced: self.announced.get(&entry.key).cloned(),
            comes_forward: entry.is_urgent(),
            ..entry.finding.clone()
        };
        if let Some(alarm) = entry.bears_on.map(|position| &self.entries[position].finding) {
            finding.remark(format!("this may bear on {}", alarm.reference()));
        }
        finding
    }

    fn is_news(&self, entry: &Entry) -> bool {
        let may_have_changed = entry.is_reported() && entry.is_regraded();
        if !entry.is_urgent() && !may_have_changed {
            return false;
        }
        match self.announced.get(&entry.key) {
            Some(announced) => announced.is_outdated(&entry.finding, &entry.cause().text),
            None => entry.is_urgent(),
        }
    }

    /// The urgent findings that this has not given before, and those that have changed since.
    pub fn announce(&mut self) -> Vec<Finding> {
        if !self.entries.iter().any(|entry| self.is_news(entry)) {
            return Vec::new();
        }
        self.reconcile();
        let news = self.entries.iter().filter(|entry| self.is_news(entry));
        let (keys, news): (Vec<_>, Vec<_>) =
            news.map(|entry| (entry.key.clone(), self.to_show(entry))).unzip();
        self.announced.extend(keys.into_iter().zip(news.iter().map(Announced::of)));
        order::sorted(news)
    }

    /// Every finding, in the [`order`] of a report; and how many occurrences were suppressed. Notes
    /// that say the same become one, wherever they were, unless they are printed unasked.
    pub fn into_sorted(mut self) -> (Vec<Finding>, u64) {
        self.reconcile();
        let mut all = Vec::<Finding>::new();
        let mut suppressed = 0_u64;
        let mut notes = FxHashMap::default();
        for entry in &self.entries {
            let count = entry.count;
            if !entry.is_reported() {
                suppressed = suppressed.saturating_add(count);
                continue;
            }
            let finding = self.to_show(entry);
            let position = if finding.is_urgent() || finding.announced.is_some() {
                all.len()
            } else {
                *notes.entry((entry.key.hazard, finding.wording())).or_insert(all.len())
            };
            let Some(first) = all.get_mut(position) else {
                all.push(finding);
                continue;
            };
            first.count = first.count.saturating_add(count);
            if first.remarks.len() < MAX_REMARKS && first.message != finding.message {
                first.remarks.push(format!("also: {}", finding.message));
            }
        }
        (order::sorted(all), suppressed)
    }
}

/// Programs ask these for what may not exist, and expect some to fail.
pub fn is_query(function: &str) -> bool {
    function.starts_with("clGet")
}

#[cfg(test)]
mod tests;
