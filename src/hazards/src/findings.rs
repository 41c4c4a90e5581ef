//! Collects findings: folds repeats, applies suppressions, and puts causes first.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

use crate::{Finding, HAZARDS, Severity};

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
}

/// Names one reported occurrence, to withdraw it later.
#[derive(Clone, Copy)]
pub struct Ticket(usize);

#[derive(Clone)]
struct Entry {
    hazard: usize,
    /// `None` if suppressed.
    finding: Option<Finding>,
    count: u64,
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

    /// Counts `times` occurrences. `module` and `describe` are only needed for a key's first.
    #[inline]
    pub fn add(
        &mut self,
        key: Key,
        times: u64,
        module: impl FnOnce() -> Option<String>,
        describe: impl FnOnce(&mut Finding),
    ) -> Ticket {
        let index = self
            .by_key
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.first_of(key, module(), describe));
        self.entries[index].count = self.entries[index].count.saturating_add(times);
        Ticket(index)
    }

    #[cold]
    fn first_of(
        &mut self,
        mut key: Key,
        module: Option<String>,
        describe: impl FnOnce(&mut Finding),
    ) -> usize {
        let (hazard, severity) = (HAZARDS[key.hazard], key.severity);
        let hides =
            |rule: &Suppression| rule.hides(hazard.id, key.kernel.as_deref(), module.as_deref());
        let suppressed = self.suppressions.iter().any(hides);
        let places = self.places.entry((key.hazard, severity)).or_default();
        *places += 1;
        if *places > MAX_PLACES {
            (key.caller, key.kernel) = (suppressed.into(), None);
        }
        let (position, announced) = (key.hazard, self.announced.contains(&key));
        *self.by_key.entry(key).or_insert_with(|| {
            let blank = Finding {
                id: hazard.id,
                severity,
                fixes: hazard.fixes.into(),
                announced,
                ..Finding::default()
            };
            let mut finding = (!suppressed).then_some(blank);
            finding.as_mut().map(describe);
            self.entries.push(Entry { hazard: position, finding, count: 0 });
            self.entries.len() - 1
        })
    }

    /// The findings so far, worst first, with their keys and counts.
    pub fn so_far(&self) -> Vec<(&Key, u64, &Finding)> {
        let entries = self.by_key.iter().map(|(key, &index)| (key, index, &self.entries[index]));
        let mut all: Vec<_> = entries
            .filter_map(|(key, index, entry)| {
                Some((index, (key, entry.count, entry.finding.as_ref()?)))
            })
            .collect();
        all.sort_unstable_by_key(|(index, (key, ..))| (Reverse(key.severity), *index));
        all.into_iter().map(|entry| entry.1).collect()
    }

    /// Takes an occurrence back, and gives its finding.
    pub fn withdraw(&mut self, ticket: Ticket) -> Option<Finding> {
        let entry = &mut self.entries[ticket.0];
        entry.count = entry.count.saturating_sub(1);
        if entry.count == 0 {
            // The next occurrence at this place gets its own details.
            self.by_key.retain(|_, index| *index != ticket.0);
        }
        entry.finding.clone()
    }

    /// The urgent findings that this has not given before.
    pub fn announce(&mut self) -> Vec<Finding> {
        let fresh = self.entries.iter_mut().filter(|entry| entry.count > 0);
        let announce = |entry: &mut Entry| {
            let finding = entry
                .finding
                .as_mut()
                .filter(|finding| !finding.announced && finding.is_urgent())?;
            finding.announced = true;
            Some(Finding { count: entry.count, ..finding.clone() })
        };
        fresh.filter_map(announce).collect()
    }

    /// Every finding, causes before symptoms and notes last, one for each hazard; and how many
    /// occurrences were suppressed.
    pub fn into_sorted(self) -> (Vec<Finding>, u64) {
        let (mut sorted, mut suppressed) = (Vec::<(usize, Finding)>::new(), 0);
        for Entry { hazard, finding, count, .. } in
            self.entries.into_iter().filter(|entry| entry.count > 0)
        {
            let Some(finding) = finding else {
                suppressed += count;
                continue;
            };
            let is_note = |finding: &Finding| finding.severity == Severity::Note;
            match sorted
                .iter_mut()
                .find(|(other, first)| is_note(&finding) && is_note(first) && *other == hazard)
            {
                Some((_, first)) => {
                    first.count += count;
                    if first.remarks.len() < MAX_REMARKS && first.message != finding.message {
                        first.remarks.push(format!("also: {}", finding.message));
                    }
                }
                None => sorted.push((hazard, Finding { count, ..finding })),
            }
        }
        sorted.sort_by_key(|(hazard, finding)| {
            let first_call = finding.evidence.first().map(|evidence| evidence.call);
            (
                finding.severity == Severity::Note,
                HAZARDS[*hazard].is_symptom,
                Reverse(finding.severity),
                first_call,
            )
        });
        (sorted.into_iter().map(|entry| entry.1).collect(), suppressed)
    }
}
