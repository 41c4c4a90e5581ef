//! The cost of `pitch-safe-copy` on a 1080p frame, with recording on.

use crate::figure::{best_of, ratio};
use crate::harness::Harness;
use crate::recorders::Recorder::Untraced;
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (via, frames) = (harness.attach_mode(), harness.options.frames);
    for (padding, rows) in [(0, "packed"), (512, "padded")] {
        for direction in ["write", "read"] {
            let mode = format!("image {direction} --transfers {frames} --padding {padding}");
            let times = best_of(harness.options.rounds.get(), &[false, true], |&fixed| {
                if !fixed {
                    return Ok(harness.record(Untraced, &mode)?.outcome.step_ns);
                }
                let recording = harness.record_with(via, &["--fix", "pitch-safe-copy"], &mode)?;
                // The workaround's own calls show that it applied.
                let copies = harness.cltap()?.count(recording.folder.path(), "clEnqueueCopy*");
                harness.attempt(copies.and_then(|copies| {
                    anyhow::ensure!(copies > 0, "pitch-safe-copy made no copy in `{mode}`");
                    Ok(recording.outcome.step_ns)
                }))
            });
            table.heading(format!("pitch: a blocking {direction} of a 1080p image, {rows} rows"));
            table.row("untraced", &times[0], Unit::Nanoseconds, None);
            table.row("pitch-safe-copy", &times[1], Unit::Nanoseconds, None);
            let slowdown = ratio(&times[1], &times[0]);
            table
                .row("pitch-safe-copy / untraced", &slowdown, Unit::Ratio, AtMost(1.5))
                .listed(format!("`pitch-safe-copy` of 1080p over untraced: {rows} {direction}"));
        }
    }
}
