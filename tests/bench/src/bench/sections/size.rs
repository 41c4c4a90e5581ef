//! Bytes a call in a finished trace.

use crate::figure::Figure;
use crate::harness::Harness;
use crate::recorders::Recorder;
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let calls = harness.options.calls;
    for mode in ["set-arg", "mix"] {
        table.heading(format!("size: bytes a call in the finished trace of `{mode}`"));
        for recorder in [Recorder::Lttng, Recorder::Chrome, harness.attach_mode()] {
            let bytes = bytes_a_call(harness, recorder, &format!("{mode} --calls {calls}"));
            let target = recorder.is_cltap().then_some(AtMost(24.0));
            table.row(recorder.to_string(), &bytes, Unit::Bytes, target).listed_if(
                mode == "mix",
                format!(
                    "size of a call in a mix: {}",
                    if recorder.is_cltap() { "cltap".into() } else { recorder.to_string() }
                ),
            );
        }
    }
}

/// Divides by the timed calls alone, so set-up and warm-up count against the recorder by about 1%.
fn bytes_a_call(harness: &Harness, recorder: Recorder, mode: &str) -> Figure {
    let recording = harness.record(recorder, mode)?;
    if recorder.is_cltap() {
        harness.attempt(harness.cltap()?.ensure_complete(&recording))?;
    }
    Ok(harness.attempt(recording.bytes())? / recording.outcome.calls as f64)
}
