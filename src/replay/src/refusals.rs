//! Why the driver refuses a call that succeeded in the recording. Only cltap's library can ask the
//! driver about that as it happens, so the replay is made again under it.

use std::sync::Arc;

use cltap_hazards::{Checker, Finding, SOME_PROGRAM};
use cltap_trace::Trace;

use crate::error::cannot;
use crate::{Difference, Options, Outcome, Plan, Replayer, Result};

const HAZARD: &str = "call-failed";

impl Outcome {
    /// The calls that succeeded in the recording and failed here: all, or only the first difference.
    pub fn refusals(&mut self, all: bool) -> impl Iterator<Item = &mut Difference> {
        let shown = self.differences.iter_mut().take(if all { usize::MAX } else { 1 });
        shown.filter(|difference| difference.refusal.is_some())
    }
}

impl Difference {
    /// Whether a finding in a recording of the replay, once renumbered, is about this refusal.
    pub fn is_explained_by(&self, finding: &Finding, plan: &Plan) -> bool {
        let is_the_call = |first: &cltap_hazards::Evidence| first.call == plan.number(self.seq);
        let has_status = |status: &String| finding.message.contains(status);
        finding.id == HAZARD
            && finding.evidence.first().is_some_and(is_the_call)
            && self.refusal.as_ref().is_some_and(|refusal| has_status(&refusal.status))
    }
}

impl Replayer {
    /// Adds the reasons to [`Outcome::refusals`]. It needs [`Replayer::with_library`].
    pub fn explain_refusals(
        &self,
        outcome: &mut Outcome,
        plan: &Arc<Plan>,
        options: &Options,
        all: bool,
    ) -> Result<()> {
        let options = Options {
            record_in: Some(std::env::temp_dir()),
            explains_refusals: true,
            keep_going: all,
            save: Vec::new(),
            ..options.clone()
        };
        let again = self.attempt(outcome.device.clone(), plan, &options, None)?;
        let Some(recording) = again.recording else { return Ok(()) };
        let open = || Trace::open(&recording.path());
        let mut report = Checker::new(open()?, &[])?.finish(|_| {}).renumbered();
        if report.dropped.is_some() {
            return cannot("a recording of the replay passed its size limit");
        }
        report.findings.retain(|finding| finding.id == HAZARD);
        for finding in &mut report.findings {
            finding.cause = finding.cause_if_unexpected.take().unwrap_or_default();
        }
        report.refer_to_capture(open()?, Trace::open(&plan.path)?)?;
        for difference in outcome.refusals(all) {
            let finding = report.findings.iter().find(|one| difference.is_explained_by(one, plan));
            if let Some((finding, refusal)) = finding.zip(difference.refusal.as_mut()) {
                let reason = finding.message.split_once(": ").map(|parts| parts.1);
                let text = finding.text(SOME_PROGRAM);
                let lines = reason.into_iter().chain(text.lines().skip(1).map(unindented));
                refusal.reasons = lines.map(|line| format!("\n{line}")).collect();
                // The finding then quotes the compiler.
                if reason.is_some() {
                    refusal.build_log.clear();
                }
            }
        }
        Ok(())
    }
}

fn unindented(line: &str) -> &str {
    line.strip_prefix("  ").unwrap_or(line)
}
