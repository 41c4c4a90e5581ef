//! What `run` says at its end. It stays short however many processes there were.

use std::io::{self, Write};

use bytesize::ByteSize;
use cltap_hazards::{NO_ROOM, Together, some_of};

use super::finish::Finished;
use super::output;
use crate::say;

/// So many traces' troubles are told one by one.
const MAX_TROUBLES: usize = 5;

pub fn print(traces: &[Finished], all_notes: bool) {
    let names: Vec<_> =
        traces.iter().map(|trace| output::shorten(&trace.path).display().to_string()).collect();
    let mut together = Together(Vec::new());
    let mut troubles = Vec::new();
    let mut states = Vec::new();
    for (name, trace) in names.iter().zip(traces) {
        let error = trace.report.as_ref().map_or_else(Some, |report| report.error.as_ref());
        let error = error.filter(|_| !trace.was_truncated);
        troubles.extend(error.map(|error| format!("{name}: {error}")));
        let Ok(report) = &trace.report else { continue };
        together.0.push((name, report));
        let state = match &trace.packed {
            Some(Ok(size)) => ByteSize(*size).to_string(),
            Some(Err(error)) => format!("left uncompressed: {error}"),
            None => "still being written".into(),
        };
        states.push((matches!(trace.packed, Some(Ok(_))), format!("{name} ({state})")));
    }
    let (findings, tally) = together.findings_text_and_tally(all_notes);
    _ = io::stderr().write_all(findings.as_bytes());
    let incomplete: Vec<_> = together.0.iter().flat_map(|named| &named.1.incomplete).collect();
    // The library has said why recording stopped. It does not know what a checkpoint has lost.
    let is_said = |line: &String| incomplete.contains(&line) && !line.starts_with(NO_ROOM);
    for line in together.summary(all_notes).iter().filter(|line| !is_said(line)) {
        say(line);
    }
    for trouble in troubles.iter().take(MAX_TROUBLES) {
        say(trouble);
    }
    if troubles.len() > MAX_TROUBLES {
        say(format_args!("{} more traces could not be read", troubles.len() - MAX_TROUBLES));
    }
    // Those that are not as expected are named first.
    states.sort_by_key(|state| state.0);
    let is_whole = incomplete.is_empty()
        && troubles.is_empty()
        && !traces.iter().any(|trace| trace.was_truncated);
    let part = if is_whole { "" } else { " in the recorded part" };
    let are = if states.len() == 1 { "trace is" } else { "traces are" };
    if !states.is_empty() {
        say(format_args!("{tally}{part}; the {are} {}", some_of(states.iter().map(|s| &s.1))));
    }
}
