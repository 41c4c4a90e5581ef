//! Resident memory added to the traced program over a long run.

use crate::figure::minus;
use crate::harness::Harness;
use crate::recorders::Recorder::Untraced;
use crate::table::{MIB, Table, Target::AtMost, Unit};

/// The mix is there for tables of commands and events, and a driver takes far longer over it.
const CHEAP_CALLS_PER_MIXED_CALL: u64 = 20;

pub fn measure(harness: &Harness, table: &mut Table) {
    let (calls, via) = (harness.options.long_calls.get(), harness.attach_mode());
    for (mode, calls) in [("set-arg", calls), ("mix", calls.div_ceil(CHEAP_CALLS_PER_MIXED_CALL))] {
        let [untraced, traced] = [Untraced, via].map(|recorder| {
            let recording = harness.record(recorder, &format!("{mode} --calls {calls}"))?;
            Ok(recording.outcome.peak_resident_bytes as f64)
        });
        table.heading(format!("memory: the program's peak over {calls} calls of `{mode}`"));
        table.row("untraced", &untraced, Unit::Bytes, None);
        table
            .row(format!("{via} adds"), &minus(&traced, &untraced), Unit::Bytes, AtMost(32.0 * MIB))
            .listed_if(
                mode == "set-arg",
                format!("added to the program over {} million calls", calls as f64 / 1e6),
            );
    }
}
