//! Holds the findings of one trace against each other, so that they tell one story.
//!
//! A rule sees only its own hazard. It may conclude that the driver is at fault while another rule
//! has found that the program broke the specification, in the same call or in a way that damages
//! memory. The driver then owes the program nothing, and the cause is rewritten here.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::{Cause, Fault, Finding, Severity};

/// After one of these errors, the memory of the process or the driver's state may be damaged.
const DAMAGING: [&str; 8] = [
    "buffer-overrun",
    "call-after-teardown",
    "freed-in-flight",
    "kernel-arg-race",
    "transfer-overrun",
    "use-after-fork",
    "use-after-release",
    "wrong-context",
];

/// These point to a call that was right in itself, and fault the program for what it left out later.
pub const OMISSIONS: [&str; 2] = ["exit-with-work-pending", "leak"];

pub const CRASHES: [&str; 2] = ["crash-in-call", "crash-outside-call"];

/// A finding that blames the program.
#[derive(Clone)]
struct Breach {
    id: &'static str,
    severity: Severity,
    /// From the call of its first occurrence to that of its last.
    calls: RangeInclusive<u64>,
}

/// What the program did wrong.
#[derive(Default)]
pub struct Breaches {
    by_caller: FxHashMap<u64, Vec<Breach>>,
    first_damage: Option<Breach>,
}

impl Breaches {
    /// Takes in any finding, with the place and the calls at which it occurred.
    pub fn add(&mut self, finding: &Finding, caller: u64, calls: RangeInclusive<u64>) {
        let Finding { id, severity, .. } = *finding;
        let is_damaging = severity == Severity::Error && DAMAGING.contains(&id);
        let blames_program = !matches!(finding.cause.fault, Fault::Driver | Fault::Unknown);
        let is_breach = is_damaging || (blames_program && !OMISSIONS.contains(&id));
        if !is_breach || finding.worked_around_by.is_some() {
            return;
        }
        let breach = Breach { id, severity, calls };
        let is_earlier = |first: &Breach| breach.calls.start() < first.calls.start();
        if is_damaging && self.first_damage.as_ref().is_none_or(is_earlier) {
            self.first_damage = Some(breach.clone());
        }
        self.by_caller.entry(caller).or_default().push(breach);
    }

    /// The gravest breach in the call where a finding showed, or in those that led up to it.
    fn in_calls_of(&self, finding: &Finding) -> Option<(&Breach, u64)> {
        let shown_in = finding.evidence.first()?.call;
        let mut found = Vec::new();
        for evidence in finding.evidence.iter().filter(|evidence| evidence.call <= shown_in) {
            let here = self.by_caller.get(&evidence.caller).into_iter().flatten();
            let same_call = here.filter(|breach| breach.calls.contains(&evidence.call));
            found.extend(same_call.map(|breach| (breach, evidence.call)));
        }
        found.retain(|(breach, _)| breach.id != finding.id);
        found.into_iter().max_by_key(|(breach, _)| breach.severity)
    }

    /// The cause that a finding must give in place of its own, if a breach bears on it.
    pub fn better_cause(&self, finding: &Finding) -> Option<Cause> {
        let blames_driver = finding.cause.fault == Fault::Driver;
        let names_mistake = matches!(finding.cause.fault, Fault::Program | Fault::LikelyProgram);
        let is_open_crash = CRASHES.contains(&finding.id) && !names_mistake;
        if !blames_driver && !is_open_crash {
            return None;
        }
        if let Some((&Breach { id, severity, .. }, call)) = self.in_calls_of(finding) {
            // What was merely in flight at a crash is no lead.
            let is_sure = severity == Severity::Error && finding.id != "crash-outside-call";
            if is_sure || (blames_driver && severity == Severity::Warning) {
                return Some(
                    Fault::LikelyProgram
                        .in_words(format!("likely the program; see {id} at #{call}")),
                );
            } else if blames_driver {
                return Some(
                    Fault::Unknown
                        .in_words(format!("the trace cannot tell; {id} also bears on #{call}")),
                );
            }
        }
        let Breach { id, calls, .. } = self.first_damage.as_ref()?;
        let damaged_in = calls.start();
        if is_open_crash {
            Some(
                Fault::LikelyProgram.in_words(format!(
                    "likely the program; {id} at #{damaged_in} can damage memory"
                )),
            )
        } else if finding.severity > Severity::Note && finding.calls.last() > Some(damaged_in) {
            Some(Fault::Unknown.in_words(format!(
                "the trace cannot tell; {id} at #{damaged_in} may have upset the driver"
            )))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_name_hazards_that_exist() {
        for id in [&DAMAGING[..], &OMISSIONS, &CRASHES].concat() {
            assert!(crate::HAZARDS.iter().any(|hazard| hazard.id == id), "{id}");
        }
    }
}
