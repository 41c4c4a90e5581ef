//! How a replay ended, and whose doing a crash or a hang was.
//!
//! It is the driver's only if the replay's own code, cltap's library, a gap in the capture and the
//! program's own errors are all ruled out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cltap_api::{Role, builtin};
use cltap_hazards::{Checker, Fault, Finding, Severity, describe_ending};
use cltap_trace::{Ending, Trace};

use crate::plan::{Action, Expected, Returned};
use crate::run::Progress;
use crate::{Plan, Result, sys};

/// A call's number and function; `None` before the first or after the last.
type During = Option<(u64, &'static str)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum End {
    #[default]
    Finished,
    /// The replay cannot go on, for a reason that is cltap's or the capture's.
    Stopped(String),
    /// It crashed or hung after the program had broken a rule.
    BrokeRule {
        hazard: &'static str,
        text: String,
    },
    /// In the driver, or in a kernel if one `has_launched`.
    Crashed {
        ending: Ending,
        during: During,
        has_launched: bool,
        /// `None` for an abort or a trap, and where the system does not tell.
        fault_address: Option<u64>,
    },
    Hung {
        after: Duration,
        during: During,
        has_launched: bool,
        has_unset_event: bool,
    },
}

fn place(during: During) -> String {
    match during {
        Some((seq, function)) => format!("in #{seq} {function}"),
        None => "outside any replayed call".into(),
    }
}

impl End {
    /// For a child that did not end in good order, by what it left in `progress`.
    pub(crate) fn untimely(
        ending: Ending,
        patience: Duration,
        progress: &Progress,
        plan: Option<&Plan>,
        is_past_calls: bool,
    ) -> End {
        let (seq, function) = progress.place();
        let seq = plan.map_or(seq, |plan| plan.number(seq));
        let function = builtin().functions.get(function).filter(|_| seq != 0 && !is_past_calls);
        let during = function.map(|function| (seq, &function.name[..]));
        let place = place(during);
        let how = describe_ending(ending);
        let has_launched = progress.has_launched.load(Relaxed);
        match ending {
            Ending::KilledForStall if progress.is_at_own_work.load(Relaxed) => {
                End::Stopped(format!("cltap's own work took too long {place}"))
            }
            Ending::KilledForStall if function.is_some_and(|f| f.role == Role::Callback) => {
                End::Stopped(format!(
                    "the callback that #{seq} asked for came in the recording, and not within \
                     {:.1} s here (--timeout); cltap cannot tell why",
                    patience.as_secs_f64()
                ))
            }
            Ending::KilledForStall => {
                let has_unset_event = progress.unset_user_events.load(Relaxed) != 0;
                End::Hung { after: patience, during, has_launched, has_unset_event }
            }
            _ if sys::was_ended_from_outside(ending) => {
                End::Stopped(format!("the replay {how} from outside, {place}"))
            }
            _ if progress.own_code_crashed.load(Relaxed) => {
                End::Stopped(format!("cltap's own code crashed {place}: the replay {how}"))
            }
            _ => {
                let fault_address = progress.fault_address();
                End::Crashed { ending, during, has_launched, fault_address }
            }
        }
    }

    /// For a crash or a hang: words for it that blame no one, and its call.
    pub(crate) fn failure(&self) -> Option<(String, During)> {
        let (what, during) = match *self {
            End::Crashed { during, .. } => ("crashed", during),
            End::Hung { during, .. } => ("hung", during),
            _ => return None,
        };
        Some((format!("the replay {what} {}", place(during)), during))
    }

    /// Takes a crash or a hang off the driver, if the capture has another cause for it.
    pub(crate) fn weighed_against(self, plan: &Arc<Plan>) -> Result<End> {
        let Some((what, during)) = self.failure() else { return Ok(self) };
        let seq = during.and_then(|call| plan.numbering.seq(call.0)).unwrap_or(u64::MAX);
        if let Some(gap) = &plan.lacks_calls {
            return Ok(End::Stopped(format!("{what}, but {gap}")));
        } else if let Some(error) = programs_error(plan, seq)? {
            let text = format!("{what}, and the program breaks a rule:\n{}", error.headline());
            return Ok(End::BrokeRule { hazard: error.id, text });
        }
        Ok(match self {
            End::Crashed { fault_address: Some(address), .. }
                if is_recorded_address(plan, address)? =>
            {
                End::Stopped(format!(
                    "{what}, on a pointer of the recorded process that cltap did not translate; \
                     it finds only whole, aligned pointers to SVM and USM"
                ))
            }
            // A GPU's driver may answer a kernel's bad pointer with an abort.
            End::Crashed { fault_address: None, has_launched: true, .. }
                if any_allocation(plan, |_, _| true)? =>
            {
                End::Stopped(format!(
                    "{what}, and no address is known; a kernel may have used a pointer to SVM or \
                     USM that cltap did not translate"
                ))
            }
            End::Crashed { .. } if plan.adds_thread_at.is_some_and(|first| first <= seq) => {
                End::Stopped(format!(
                    "{what}, perhaps because cltap makes a callback's calls on a thread of its own"
                ))
            }
            End::Hung { has_unset_event: true, .. } if !recording_ends_in(plan, seq)? => {
                End::Stopped(format!(
                    "{what} while a user event was unset, perhaps for the order in which cltap \
                     makes the calls"
                ))
            }
            end => end,
        })
    }

    /// Lines that are safe to print; `None` if the replay finished.
    pub fn describe(&self) -> Option<String> {
        let unless = |has_launched: bool, kernel: &str| {
            if has_launched {
                format!("\na kernel that {kernel} looks the same")
            } else {
                String::new()
            }
        };
        Some(match *self {
            End::Finished => return None,
            End::Stopped(ref text) | End::BrokeRule { ref text, .. } => text.clone(),
            End::Crashed { ending, during, has_launched, .. } => format!(
                "the driver crashed {}: the replay {}{}",
                place(during),
                describe_ending(ending),
                unless(has_launched, "reaches outside its memory")
            ),
            End::Hung { after, during, has_launched, .. } => format!(
                "the driver hung {}: no progress for {:.1} s (--timeout){}",
                place(during),
                after.as_secs_f64(),
                unless(has_launched, "never ends, or is slow on this device,")
            ),
        })
    }
}

/// The last error of the program's own that has begun by the call `seq`.
fn programs_error(plan: &Plan, seq: u64) -> Result<Option<Finding>> {
    let mut findings = Checker::new(Trace::open(&plan.path)?, &[])?.finish(|_| {}).findings;
    let shows_at = |finding: &Finding| finding.evidence.first().map_or(0, |first| first.call);
    findings.retain(|finding| {
        finding.severity == Severity::Error
            && finding.cause.fault == Fault::Program
            && shows_at(finding) <= seq
    });
    let mut last = findings.into_iter().max_by_key(shows_at);
    last.iter_mut().for_each(|finding| finding.renumber(&plan.numbering));
    Ok(last)
}

/// Whether the recorded process had an allocation there, or host memory that its calls used.
fn is_recorded_address(plan: &Arc<Plan>, address: u64) -> Result<bool> {
    let holds = |start: u64, size: u64| address.wrapping_sub(start) <= size;
    if address == 0 {
        return Ok(false);
    }
    let is_in_block = plan.blocks.iter().any(|block| holds(block.address, block.size));
    Ok(is_in_block || any_allocation(plan, holds)?)
}

/// Whether the recorded start and size of any SVM or USM allocation pass the test.
fn any_allocation(plan: &Arc<Plan>, test: impl Fn(u64, u64) -> bool) -> Result<bool> {
    for step in plan.steps()? {
        if let Action::Call(call) = step?.action
            && let Returned::Allocation { address: start, memory, .. } = call.returns
            && test(start, memory.size)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn recording_ends_in(plan: &Arc<Plan>, seq: u64) -> Result<bool> {
    for step in plan.steps()? {
        let step = step?;
        if let (true, Action::Call(call)) = (step.seq == seq, step.action) {
            return Ok(call.result == Expected::Unfinished);
        }
    }
    Ok(false)
}
