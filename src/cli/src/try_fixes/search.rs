//! Which sets of workarounds to try, and in which order.

use std::time::Duration;

use anyhow::Result;

type Set = Vec<&'static str>;

/// A larger set is shown by its size.
const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Verdict {
    pub succeeded: bool,
    /// The same for two runs that went the same way.
    pub why: String,
    pub time: Duration,
    /// What its findings suggest, best first.
    pub suggested: Set,
}

pub struct Tried {
    fixes: Set,
    pub label: String,
    pub verdict: Verdict,
}

pub fn label(fixes: &[&str]) -> String {
    match fixes.len() {
        0 => "none".into(),
        1..=MOST_NAMED => fixes.join(","),
        count => format!("{} and {} more", fixes[0], count - 1),
    }
}

pub struct Search<J> {
    /// Mildest first.
    candidates: Set,
    judge: J,
    pub tried: Vec<Tried>,
}

impl<J: FnMut(&[&'static str]) -> Result<Verdict>> Search<J> {
    pub fn new(candidates: Set, judge: J) -> Search<J> {
        Search { candidates, judge, tried: Vec::new() }
    }

    /// A set that succeeds, and from which no workaround can be left out.
    pub fn smallest(&mut self, every_single: bool) -> Result<Option<Set>> {
        if self.succeeds(&[])? {
            return Ok(Some(Vec::new()));
        }
        let mut helpful = Vec::new();
        while let Some(fix) = self.next_single().filter(|_| every_single || helpful.is_empty()) {
            helpful.extend(self.succeeds(&[fix])?.then_some(fix));
        }
        if let Some(&fix) = helpful.first() {
            return Ok(Some(vec![fix]));
        }
        // One workaround may get the program as far as the next bug.
        let mut suggested = Vec::new();
        while suggested != self.suggested() {
            suggested = self.suggested();
            if self.succeeds(&suggested)? {
                return self.shrink(suggested).map(Some);
            }
        }
        let all = self.candidates.clone();
        let without =
            |gone: &[&str]| all.iter().copied().filter(|fix| !gone.contains(fix)).collect();
        // One that changed how the program fails may be doing harm.
        let is_suspect = |tried: &&Tried| {
            tried.fixes.len() == 1 && tried.verdict.why != self.tried[0].verdict.why
        };
        let suspects = self.tried.iter().filter(is_suspect).map(|tried| without(&tried.fixes));
        for set in [all.clone()].into_iter().chain(suspects).collect::<Vec<Set>>() {
            if self.succeeds(&set)? {
                return self.shrink(set).map(Some);
            }
        }
        Ok(None)
    }

    /// No set is run twice.
    fn succeeds(&mut self, fixes: &[&'static str]) -> Result<bool> {
        let fixes: Set =
            self.candidates.iter().copied().filter(|fix| fixes.contains(fix)).collect();
        if let Some(tried) = self.tried.iter().find(|tried| tried.fixes == fixes) {
            return Ok(tried.verdict.succeeded);
        }
        let verdict = (self.judge)(&fixes)?;
        let succeeded = verdict.succeeded;
        self.tried.push(Tried { label: label(&fixes), fixes, verdict });
        Ok(succeeded)
    }

    /// By all the runs so far.
    fn suggested(&self) -> Set {
        let mut all = Set::new();
        for fix in self.tried.iter().flat_map(|tried| &tried.verdict.suggested) {
            if self.candidates.contains(fix) && !all.contains(fix) {
                all.push(fix);
            }
        }
        all
    }

    fn next_single(&self) -> Option<&'static str> {
        let is_new = |fix: &&str| self.tried.iter().all(|tried| tried.fixes != [*fix]);
        self.suggested().into_iter().chain(self.candidates.iter().copied()).find(is_new)
    }

    /// Leaves out ever smaller parts, the harshest first, until no single one can go.
    fn shrink(&mut self, mut set: Set) -> Result<Set> {
        let mut part = set.len().div_ceil(2);
        loop {
            let (before, mut end) = (set.len(), set.len());
            while end > 0 {
                let start = end.saturating_sub(part);
                let rest = [&set[..start], &set[end..]].concat();
                if self.succeeds(&rest)? {
                    set = rest;
                }
                end = start;
            }
            if part == 1 && set.len() == before {
                return Ok(set);
            }
            part = part.div_ceil(2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 12] = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];

    #[test]
    fn finds_exactly_the_needed_ones_despite_a_harmful_one_and_wrong_suggestions() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut names = NAMES;
            random.shuffle(&mut names);
            let (harmful, mut needed) = (names[0], names[1..random.usize(1..6)].to_vec());
            let suggested = random.choose_multiple(NAMES, 3);
            let judge = |fixes: &[&'static str]| {
                let is_harmed = fixes.contains(&harmful);
                Ok(Verdict {
                    succeeded: !is_harmed && needed.iter().all(|fix| fixes.contains(fix)),
                    why: is_harmed.to_string(),
                    suggested: suggested.clone(),
                    ..Verdict::default()
                })
            };
            let mut search = Search::new(NAMES.into(), judge);
            let mut found = search.smallest(false).unwrap().unwrap();
            assert!(search.tried.len() < 45);
            found.sort_unstable();
            needed.sort_unstable();
            assert_eq!(found, needed);
        }
    }
}
