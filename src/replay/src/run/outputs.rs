//! Reads kernels' outputs, and compares them with those that the capture holds.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use cltap_api::id;
use cltap_model::ObjectId;
use cltap_trace::Content;
use rustc_hash::{FxHashMap, FxHasher};

use super::Stopped;
use super::machine::Machine;
use super::objects::corners;
use crate::compare::Comparison;
use crate::plan::{Action, MAX_TRANSFER, Output, OutputRead};
use crate::replayer::{DifferenceCounts, MAX_DIFFERENCES};
use crate::reruns::{OUTPUT_MARKS, OutputDifference, mark_of};
use crate::{Difference, Result};

/// An object as it was last read, in the recording and here.
struct Seen {
    mem: ObjectId,
    recorded: Content,
    replayed: Vec<u8>,
}

#[derive(Default)]
pub struct Outputs {
    /// By ticket: each read's event, and the bytes that the driver fills.
    pending: FxHashMap<u64, (usize, Vec<u8>)>,
    /// By the object's slot, which a later object takes over.
    seen: FxHashMap<usize, Seen>,
    has_missed_one: bool,
    differences: DifferenceCounts,
}

impl Machine {
    pub(super) fn read_output(&mut self, seq: u64, read: &OutputRead) {
        let handle = |&id: &ObjectId| self.objects.get(id);
        let waits: Option<Vec<_>> =
            read.waits.iter().map(|id| Some(handle(id)? as usize)).collect();
        let (Some(queue), Some(mem), Some(waits)) = (handle(&read.queue), handle(&read.mem), waits)
        else {
            return;
        };
        let mut bytes = Vec::new();
        let mut event = 0_usize;
        if self.undone.contains(&seq) {
            return;
        } else if bytes.try_reserve_exact(read.size as usize).is_err() {
            return self.miss_output(seq, "there is no memory for it");
        }
        self.progress.own_work(|| bytes.resize(read.size as usize, 0));
        let list = if waits.is_empty() { 0 } else { waits.as_ptr() as u64 };
        let tail = [bytes.as_mut_ptr() as u64, waits.len() as u64, list, (&raw mut event) as u64];
        let corners = read.region.map(corners);
        let (function, head) = match &corners {
            Some([origin, region]) => {
                let [origin, region] = [origin, region].map(|corner| corner.as_ptr() as u64);
                (id::clEnqueueReadImage, vec![queue, mem, 0, origin, region, 0, 0])
            }
            None => (id::clEnqueueReadBuffer, vec![queue, mem, 0, 0, read.size]),
        };
        self.progress.enter(seq, function);
        // SAFETY: the launch names the same objects, and `bytes` is kept until the read ends.
        match unsafe { self.driver.loader.call(function, &[&head[..], &tail].concat()) } {
            // The driver may still fill the bytes of an earlier read that had this ticket.
            Ok(_) => std::mem::forget(self.outputs.pending.insert(read.ticket, (event, bytes))),
            Err(why) => self.miss_output(seq, &why),
        }
    }

    /// Only the first is named, since a driver that has failed once often goes on failing.
    fn miss_output(&mut self, seq: u64, why: &str) {
        if !self.outputs.has_missed_one {
            self.outputs.has_missed_one = true;
            let number = self.plan.number(seq);
            let remark =
                format!("not compared: an output of #{number}, and perhaps later ones: {why}");
            self.verdict.remarks.push(remark);
        }
    }

    pub(super) fn take_output(&mut self, seq: u64, output: &Output) -> Stopped<()> {
        let Some((event, replayed)) = self.outputs.pending.remove(&output.ticket) else {
            return Ok(());
        };
        if !self.wait_and_release(seq, event as u64) {
            // The read has not been seen to end.
            std::mem::forget(replayed);
            self.miss_output(seq, "the kernel or the read of its output failed");
            return Ok(());
        }
        let now = Seen { mem: output.mem, recorded: output.content.clone(), replayed };
        let before = self.outputs.seen.remove(&now.mem.slot()).filter(|seen| seen.mem == now.mem);
        if output.is_compared && !self.undone.contains(&seq) {
            let compared =
                self.progress.own_work(|| self.compare_output(seq, output, &now, before));
            compared.map_err(|error| error.to_string())?;
        }
        self.outputs.seen.insert(now.mem.slot(), now);
        Ok(())
    }

    /// Where a replay stops early, takes the outputs of the launches that it has made.
    pub(super) fn take_pending_outputs(&mut self) -> Stopped<()> {
        while !self.outputs.pending.is_empty()
            && let Some(step) = self.steps.try_next(self.progress).map_err(|e| e.to_string())?
        {
            if let Action::Output(output) = step.action {
                self.take_output(step.seq, &output)?;
            }
        }
        Ok(())
    }

    fn recorded_bytes(&self, seen: &Seen) -> Result<Vec<u8>> {
        let mut bytes = self.host.data.bytes(&seen.recorded, MAX_TRANSFER)?;
        self.host.relocate(&mut bytes);
        Ok(bytes)
    }

    fn compare_output(
        &mut self,
        seq: u64,
        output: &Output,
        now: &Seen,
        before: Option<Seen>,
    ) -> Result<()> {
        let expected = self.recorded_bytes(now)?;
        let actual = &now.replayed;
        if expected == *actual {
            self.verdict.outputs += u64::from(!output.is_unset);
            return Ok(());
        }
        let (old_expected, old_actual) = match before {
            Some(before) => (self.recorded_bytes(&before)?, before.replayed),
            None => Default::default(),
        };
        // Bytes that neither side has changed are not this kernel's, and may be unset.
        let is_untouched = |at: usize| {
            old_expected.get(at) == Some(&expected[at]) && old_actual.get(at) == Some(&actual[at])
        };
        // A kernel that was dropped leaves marks too, and that must show.
        let mark = self.mark.map(|mark| mark_of(output.storage, mark)).filter(|&mark| {
            let has_written = *actual != old_actual && actual.iter().any(|&byte| byte != mark);
            has_written && self.driver.description.is_recorded_one
        });
        let known = self.plan.type_of(seq, &output.origin);
        let mut comparison = Comparison::new(&output.origin, known, self.options.tolerance);
        let is_marked = comparison.mark_test(mark);
        let has_address = Cell::new(false);
        let is_address = |at: usize| {
            let is_address = self.addresses.explain(&expected, actual, at);
            has_address.set(has_address.get() || is_address);
            is_address
        };
        comparison.feed(&expected, actual, |at| {
            is_untouched(at) || is_marked(&expected, actual, at) || is_address(at)
        });
        let function = output.origin.function;
        let difference = match comparison.describe(["recorded", "replayed"]) {
            Some(text) => Some(Difference::new(seq, function, format!("after the kernel, {text}"))),
            None => has_address.get().then(|| Difference::in_addresses(seq, function)),
        };
        // A kernel that has changed nothing on either side has shown nothing.
        self.verdict.outputs += u64::from(difference.is_some() || expected != old_expected);
        let Some(difference) = difference else { return Ok(()) };

        let mut digest = FxHasher::default();
        let marks = OUTPUT_MARKS.map(|mark| mark_of(output.storage, mark));
        for (at, byte) in actual.iter().enumerate().filter(|_| self.mark.is_some()) {
            if *byte != expected[at]
                && !marks.contains(byte)
                && !is_untouched(at)
                && !is_address(at)
            {
                (at, byte).hash(&mut digest);
            }
        }
        if self.outputs.differences.add(&difference) <= MAX_DIFFERENCES {
            let difference = Difference { output_known_at: Some(output.known_at), ..difference };
            let ticket = output.ticket;
            let digest = digest.finish();
            self.verdict.output_differences.push(OutputDifference { ticket, digest, difference });
        }
        Ok(())
    }
}
