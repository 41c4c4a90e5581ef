//! Shrinks a capture while a fault still shows: slices by dependencies, then delta-debugs.
//!
//! The result is a capture of the last replay, so all that it holds really happened.

mod graph;
mod shrink;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cltap_hazards::{Checker, Finding, Severity};
use cltap_trace::Trace;
use rustc_hash::FxHashSet;

use self::graph::{Calls, Graph};
use crate::error::cannot;
use crate::{Device, End, Options, Outcome, Plan, Recording, Replayer, Result};

/// Once the fault has shown, a call that takes this much longer than that whole replay is a hang.
const GRACE: Duration = Duration::from_secs(2);

pub enum Goal {
    Hazard(String),
    /// A crash or a hang.
    Crash,
    /// A difference from the recording, which the device with this name does not show.
    Difference {
        reference: Option<String>,
    },
}

/// What a smaller capture must still show.
enum Fault {
    Hazard(&'static str, Severity),
    End(End),
    Difference { seq: u64, reference: Device },
}

pub struct Reduced {
    pub recording: Recording,
    pub replays: u64,
}

struct Reducer<'a> {
    replayer: &'a Replayer,
    plan: Arc<Plan>,
    graph: Graph,
    device: Device,
    options: Options,
    fault: Fault,
    /// The calls that the fault is about. They stay, so that no other fault takes its place.
    seeds: Calls,
    tried: FxHashSet<Calls>,
    replays: u64,
    recording: Option<Recording>,
    progress: &'a mut dyn FnMut(usize, u64),
}

fn finding(trace: &Path, id: &str) -> Result<Option<Finding>> {
    let findings = Checker::new(Trace::open(trace)?, &[])?.finish(|_| {}).findings;
    Ok(findings.into_iter().filter(|finding| finding.id == id).rev().max_by_key(|f| f.severity))
}

/// `options.record_in` must be set. `progress` is told the calls that are left and the replays so far.
pub fn reduce(
    replayer: &Replayer,
    mut plan: Arc<Plan>,
    goal: Goal,
    options: Options,
    progress: &mut dyn FnMut(usize, u64),
) -> Result<Reduced> {
    let skips_outputs = !matches!(goal, Goal::Difference { .. });
    let mut options = Options { keep_going: true, skips_outputs, ..options };
    let device = replayer.choose(&plan, &options)?;
    let unrecorded = Options { record_in: None, ..options.clone() };
    let whole = |plan: &Plan, options: &Options| match replayer.replay_on(
        Some(device.clone()),
        plan,
        options,
    )? {
        Outcome { end: End::Stopped(why), differences, .. } if differences.is_empty() => {
            cannot(why)
        }
        outcome => Ok(outcome),
    };
    let absent = |what: &str| format!("a replay on {} shows no {what}", device.name);
    // Kept until the end, since the plan may come to be of it.
    let mut again = None;
    let (fault, seeds) = match goal {
        Goal::Hazard(id) => {
            let mut found = finding(&plan.path, &id)?;
            if found.is_none() {
                again = whole(&plan, &options)?.recording;
                plan = again.as_ref().map_or(Ok(plan), |again| Plan::open(&again.path()))?;
                found = finding(&plan.path, &id)?;
            }
            let Some(found) = found else {
                return cannot(format!("the trace has no {id}, and {}", absent("such hazard")));
            };
            (Fault::Hazard(found.id, found.severity), found.calls)
        }
        Goal::Crash => match whole(&plan, &unrecorded)?.end.weighed_against(&plan)? {
            end @ (End::Crashed { during, .. } | End::Hung { during, .. }) => (
                Fault::End(end),
                Vec::from_iter(during.and_then(|call| plan.numbering.seq(call.0))),
            ),
            End::Stopped(why) => return cannot(why),
            End::BrokeRule { hazard, text } => {
                return cannot(format!("{text}\n--hazard {hazard} keeps that"));
            }
            End::Finished => return cannot(absent("crash or hang")),
        },
        Goal::Difference { reference } => {
            let reference =
                replayer.choose(&plan, &Options { device: reference, ..Options::default() })?;
            if reference.indices == device.indices {
                return cannot(
                    "a difference takes two devices: name them with --device and --reference",
                );
            }
            let Some(first) = whole(&plan, &unrecorded)?.differences.into_iter().next() else {
                return cannot(absent("difference from the recording"));
            };
            if let Some(gap) = &plan.lacks_calls {
                return cannot(first.despite(&plan, gap));
            }
            // Without a wait for the kernel, the smaller capture would lack its output.
            let seeds = [first.seq].into_iter().chain(first.output_known_at).collect();
            options.skips_outputs = first.output_known_at.is_none();
            (Fault::Difference { seq: first.seq, reference }, seeds)
        }
    };
    let graph = Graph::new(&plan)?;
    let seeds = graph.find(&seeds);
    let tried = FxHashSet::default();
    let reducer = Reducer {
        replayer,
        plan,
        graph,
        device,
        options,
        fault,
        seeds,
        tried,
        replays: 0,
        recording: None,
        progress,
    };
    let reduced = reducer.run();
    drop(again);
    reduced
}

impl Reducer<'_> {
    fn run(mut self) -> Result<Reduced> {
        let mut calls = self.first_subset()?;
        if self.graph.has_threads && !self.graph.waits_for_thread(&calls) {
            self.options.one_thread = true;
            self.options.one_thread = self.shows(&calls)?;
        }
        calls = shrink::shrink(calls, |calls| self.attempt(calls))?;
        let recording = match (self.recording.take(), &self.fault) {
            (Some(recording), _) => Some(recording),
            // What it holds is then what the other device should give.
            (None, Fault::Difference { reference, .. }) => {
                self.replay(reference.clone(), &calls, true)?.recording
            }
            (None, _) => self.replay(self.device.clone(), &calls, true)?.recording,
        };
        match recording {
            Some(recording) => Ok(Reduced { recording, replays: self.replays }),
            None => cannot("there is no folder to record in"),
        }
    }

    /// The smallest of a few slices that shows the fault.
    fn first_subset(&mut self) -> Result<Calls> {
        let all = self.graph.all();
        let through_seeds = all[..self.seeds.last().map_or(0, |last| last + 1)].to_vec();
        let slices = [false, true].map(|is_wide| self.graph.slice(&self.seeds, is_wide));
        for calls in slices.into_iter().chain([through_seeds, all]) {
            if let Some(calls) = self.attempt(&calls)? {
                return Ok(calls);
            }
        }
        cannot(match &self.fault {
            Fault::Hazard(id, _) => format!("a replay on {} does not show {id}", self.device.name),
            Fault::End(_) => "the replay does not end the same way each time".into(),
            Fault::Difference { seq, reference } => {
                let number = self.plan.number(*seq);
                format!("{} does not give what was recorded at #{number} either", reference.name)
            }
        })
    }

    fn attempt(&mut self, calls: &[usize]) -> Result<Option<Calls>> {
        let calls = self.graph.mend(calls);
        let has_seeds = self.seeds.iter().all(|seed| calls.binary_search(seed).is_ok());
        if !has_seeds || calls.is_empty() || self.tried.contains(&calls) {
            return Ok(None);
        }
        self.tried.insert(calls.clone());
        let shows = self.shows(&calls)?;
        if shows {
            (self.progress)(calls.len(), self.replays);
        }
        Ok(shows.then_some(calls))
    }

    fn options_for(&mut self, calls: &[usize], records: bool) -> Options {
        self.replays += 1;
        let record_in = self.options.record_in.clone().filter(|_| records);
        Options { subset: Some(self.graph.subset(calls)), record_in, ..self.options.clone() }
    }

    fn replay(&mut self, device: Device, calls: &[usize], records: bool) -> Result<Outcome> {
        let options = self.options_for(calls, records);
        self.replayer.attempt(Some(device), &self.plan, &options, None)
    }

    /// Whether the call with this number differs on the device; `None` if the replay breaks down.
    fn differs(&mut self, device: Device, calls: &[usize], seq: u64) -> Result<Option<bool>> {
        let options = self.options_for(calls, false);
        let outcome = self.replayer.replay_on(Some(device), &self.plan, &options)?;
        let differs = outcome.differences.iter().any(|difference| difference.seq == seq);
        Ok((differs || outcome.end == End::Finished).then_some(differs))
    }

    fn shows(&mut self, calls: &[usize]) -> Result<bool> {
        let began = Instant::now();
        let device = self.device.clone();
        let mut waited = Duration::ZERO;
        let shows = if let Fault::Difference { seq, ref reference } = self.fault {
            let reference = reference.clone();
            self.differs(device, calls, seq)? == Some(true)
                && self.differs(reference, calls, seq)? == Some(false)
        } else {
            let outcome = self.replay(device, calls, matches!(self.fault, Fault::Hazard(..)))?;
            if let End::Hung { after, .. } = outcome.end {
                waited = after;
            }
            self.judge(outcome)?
        };
        if shows {
            self.options.timeout.get_or_insert(GRACE + 2 * began.elapsed().saturating_sub(waited));
        }
        Ok(shows)
    }

    fn judge(&mut self, outcome: Outcome) -> Result<bool> {
        Ok(match (&self.fault, outcome.end, outcome.recording) {
            (&Fault::Hazard(id, severity), _, Some(recording)) => {
                let shows =
                    finding(&recording.path(), id)?.is_some_and(|found| found.severity >= severity);
                if shows {
                    self.recording = Some(recording);
                }
                shows
            }
            (
                Fault::End(End::Crashed { ending, during, .. }),
                End::Crashed { ending: now, during: at, .. },
                _,
            ) => (*ending, *during) == (now, at),
            (
                Fault::End(End::Hung { during, has_unset_event, .. }),
                End::Hung { during: at, has_unset_event: has_one_now, .. },
                _,
            ) => *during == at && (*has_unset_event || !has_one_now),
            _ => false,
        })
    }
}
