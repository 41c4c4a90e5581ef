//! Data may differ from the recording for no fault: bytes that nothing has set come back as anything,
//! and so does the scratch memory of some kernels. Further replays tell those from real differences.

use std::mem::{discriminant, take};

use cltap_hazards::plural;
use cltap_model::ObjectId;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::replayer::MAX_DIFFERENCES;
use crate::{Difference, End, Options, Outcome, Plan, Replayer, Result};

/// As numbers, they are far apart and of opposite signs. `support.c` has the same.
pub const OUTPUT_MARKS: [u8; 2] = [0xa5, 0x5a];

/// Where outputs are compared, an object's number picks one of 16 marks. A kernel that copies unset
/// memory then seldom looks like one that was dropped. `support.c` does the same.
pub fn mark_of(storage: ObjectId, mark: u8) -> u8 {
    mark ^ (storage.number() % 16) as u8
}

#[derive(Serialize, Deserialize)]
pub struct OutputDifference {
    pub ticket: u64,
    /// Of the bytes that differ, apart from marks and addresses.
    pub digest: u64,
    pub difference: Difference,
}

impl Outcome {
    /// Only after the replays with marks, since unset memory often holds old pointers.
    fn set_addresses_aside(&mut self) {
        for difference in self.differences.extract_if(.., |one| one.is_in_addresses) {
            self.in_addresses.get_or_insert(difference);
        }
    }
}

impl Replayer {
    /// Leaves the differences that count. Those in kernels' outputs do if there is no other.
    pub(crate) fn confirm(
        &self,
        first: Outcome,
        plan: &Plan,
        options: &Options,
    ) -> Result<Outcome> {
        let quiet = Options { record_in: None, save: Vec::new(), ..options.clone() };
        let mut outcome = self.discount_unset(first, plan, &quiet)?;
        outcome.set_addresses_aside();
        let is_sound = matches!(outcome.end, End::Finished | End::Stopped(_));
        if !is_sound || !outcome.differences.is_empty() || options.skips_outputs {
            return Ok(outcome);
        }
        if options.record_in.is_some() && plan.has_snapshots() {
            let unrecorded = self.attempt(outcome.device.clone(), plan, &quiet, None)?;
            if let Some((what, _)) = unrecorded.end.failure() {
                let remark = format!("not compared: kernels' outputs; when they were read, {what}");
                outcome.remarks.push(remark);
            }
            outcome.outputs = unrecorded.outputs;
            outcome.output_differences = unrecorded.output_differences;
        }
        let mut outcome = self.confirm_outputs(outcome, plan, &quiet)?;
        outcome.set_addresses_aside();
        Ok(outcome)
    }

    /// Where a read differs, a second replay fills new memory with a mark. Only what differs in
    /// both, and is not the mark, counts.
    fn discount_unset(
        &self,
        mut outcome: Outcome,
        plan: &Plan,
        options: &Options,
    ) -> Result<Outcome> {
        let byte = outcome.differences.iter().find_map(|difference| difference.byte);
        let Some(byte) = byte.filter(|_| plan.has_fresh_memory) else { return Ok(outcome) };
        let mark = if byte == 0xa5 { 0x9c } else { 0xa5 };
        let quiet = Options { skips_outputs: true, ..options.clone() };
        let marked = self.attempt(outcome.device.clone(), plan, &quiet, Some(mark))?;
        if discriminant(&marked.end) != discriminant(&outcome.end) {
            return Ok(outcome);
        }
        let first = std::mem::replace(&mut outcome.differences, marked.differences);
        if first.len() < MAX_DIFFERENCES {
            let seqs: FxHashSet<_> = first.iter().map(|difference| difference.seq).collect();
            outcome.differences.retain(|difference| seqs.contains(&difference.seq));
        }
        if outcome.differences.len() < first.len() {
            outcome
                .remarks
                .push("some reads hold bytes that nothing had set; those were not compared".into());
        }
        Ok(outcome)
    }

    /// An output counts if two replays with different marks are wrong in the same way.
    fn confirm_outputs(
        &self,
        mut outcome: Outcome,
        plan: &Plan,
        options: &Options,
    ) -> Result<Outcome> {
        let suspects: FxHashSet<_> =
            outcome.output_differences.iter().map(|one| one.ticket).collect();
        if suspects.is_empty() {
            return Ok(outcome);
        }
        let rerun = |mark| self.attempt(outcome.device.clone(), plan, options, Some(mark));
        let one = rerun(OUTPUT_MARKS[0])?;
        let other = rerun(OUTPUT_MARKS[1])?;
        // A replay that marks have upset tells nothing.
        if [&one, &other].iter().any(|marked| marked.calls != outcome.calls) {
            let unconfirmed = take(&mut outcome.output_differences).into_iter();
            outcome.differences = unconfirmed.map(|output| output.difference).collect();
            return Ok(outcome);
        }
        let digests: FxHashSet<_> =
            other.output_differences.iter().map(|output| (output.ticket, output.digest)).collect();
        let repeats = |output: &OutputDifference| {
            suspects.contains(&output.ticket) && digests.contains(&(output.ticket, output.digest))
        };
        let wrong_again = one.output_differences.iter().chain(&other.output_differences);
        let wrong_again: FxHashSet<_> = wrong_again.map(|output| output.ticket).collect();
        let confirmed = one.output_differences.into_iter().filter(repeats);
        outcome.differences = confirmed.map(|output| output.difference).collect();
        let still_wrong = suspects.intersection(&wrong_again).count();
        if still_wrong < suspects.len() {
            outcome.remarks.push(format!(
                "{} differed in the first replay and in neither of two more, through unset memory \
                 or a race",
                plural((suspects.len() - still_wrong) as u64, "kernel output")
            ));
        }
        // A damaged capture may give several outputs one ticket.
        let varying = still_wrong.saturating_sub(outcome.differences.len()) as u64;
        if varying != 0 {
            outcome.outputs = outcome.outputs.saturating_sub(varying);
            outcome.remarks.push(format!(
                "not compared: {} on which two replays disagree, through a race or unset memory",
                plural(varying, "kernel output")
            ));
        }
        Ok(outcome)
    }
}
