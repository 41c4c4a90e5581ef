//! The exit status under `--fail-on`, for a program whose own was 0.

use cltap_hazards::some_of;

use super::finish::Finished;
use super::output::shorten;
use crate::gate::{self, FailOn};
use crate::{COULD_NOT, say};

/// `processes` have called OpenCL, with a trace or without; those `left_running` may yet do so.
pub fn status(
    fail_on: FailOn,
    traces: &[Finished],
    processes: usize,
    left_running: &[String],
) -> u8 {
    if traces.iter().flat_map(|trace| &trace.report).any(|report| fail_on.is_met_by(report)) {
        return 1;
    }
    let unproven = |trace: &Finished| {
        let why = trace.report.as_ref().map_or(Some("it cannot be read"), gate::why_not_passed)?;
        Some(format!("{}: {why}", shorten(&trace.path).display()))
    };
    let why = if traces.is_empty() {
        "nothing was checked".into()
    } else if processes > traces.len() {
        format!("{} of {processes} processes went unrecorded", processes - traces.len())
    } else if let Some(why) = traces.iter().find_map(unproven) {
        why
    } else if !left_running.is_empty() {
        format!("the program has left {} running", some_of(left_running.iter()))
    } else {
        return 0;
    };
    say(format_args!("no verdict for --fail-on: {why}"));
    COULD_NOT
}
