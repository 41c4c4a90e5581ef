//! A replay's launches are made by cltap. This gives their findings the program's own calls.

use cltap_api::Role;
use cltap_model::{CallRef, Model, Symbols};
use cltap_trace::{Call, Error, Reader, Step, Trace};

use crate::Report;
use crate::checker::locate;

impl Report {
    /// For the report of a `replay` of `capture`, which has made the same launches in the same order.
    pub fn refer_to_capture(&mut self, replay: Trace, capture: Trace) -> Result<(), Error> {
        if self.findings.is_empty() {
            return Ok(());
        }
        let (replayed, _) = launches(replay)?;
        let (captured, model) = launches(capture)?;
        let mut symbols = Symbols::default();
        for finding in &mut self.findings {
            let original =
                |seq| captured.get(replayed.binary_search_by_key(&seq, |launch| launch.seq).ok()?);
            let originals: Option<Vec<_>> =
                finding.evidence.iter().map(|evidence| original(evidence.call)).collect();
            let Some(originals) = originals else { continue };
            for (evidence, call) in finding.evidence.iter_mut().zip(originals) {
                (evidence.call, evidence.thread) = (call.seq, call.thread);
                (evidence.caller, evidence.stack_number) = (call.caller, call.stack);
                (evidence.place, evidence.file, evidence.line) = (None, None, None);
            }
            locate(finding, &mut symbols, &model);
        }
        Ok(())
    }
}

/// Those of the program, without any that a workaround has made inside one.
fn launches(trace: Trace) -> Result<(Vec<CallRef>, Model), Error> {
    let (mut reader, mut model, mut launches) = (Reader::new(trace)?, Model::default(), Vec::new());
    let is_launch = |call: &Call| call.function.role == Role::Launch;
    while let Some(step) = reader.advance()? {
        let is_own = || is_launch(reader.call()) && !reader.enclosing_call().is_some_and(is_launch);
        if matches!(step, Step::Enter) && is_own() {
            launches.push(reader.call().into());
        }
        model.apply(&reader, step, &mut ());
    }
    Ok((launches, model))
}
