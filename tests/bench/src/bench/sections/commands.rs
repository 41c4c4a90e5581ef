//! Each command that takes a trace, on a small capture and on a large one.

use super::viewer;
use crate::figure::{Figure, Measured, best_of, ratio};
use crate::harness::Harness;
use crate::process;
use crate::recorders::{RAW_TRACE, Recording};
use crate::table::{Table, Unit};
use anyhow::Result;
use std::fs;

const SMALL_CALLS: u64 = 1000;
/// The large capture has a twin this many times smaller, to show how time grows.
const SHRINK: u64 = 4;
const OUTPUT: &str = "out";

/// With the words before the trace's name.
const COMMANDS: [(&str, &str); 14] = [
    ("check", "check"),
    ("dump", "dump"),
    ("dump --format jsonl", "dump --format jsonl"),
    ("stats", "stats"),
    ("diff", "diff trace.cltap"),
    ("replay", "replay"),
    ("reduce", "reduce --hazard call-failed -o out"),
    ("export --format c", "export --format c -o out"),
    ("export --format perfetto", "export --format perfetto -o out"),
    ("export --format html", "export --format html -o out"),
    ("pack", "pack"),
    ("strip", "strip -o out"),
    ("extract", "extract -o out"),
    ("view", "view"),
];

/// The time, and the peak memory.
fn run(harness: &Harness, recording: &Recording, words: &str) -> Measured<(f64, f64)> {
    let (cltap, output) = (harness.cltap()?, recording.folder.path().join(OUTPUT));
    let once = || -> Result<(f64, f64)> {
        _ = fs::remove_file(&output).or_else(|_| fs::remove_dir_all(&output));
        let finished = match words {
            "view" => return viewer::first_screen(cltap.view(recording)),
            "pack" => {
                fs::copy(output.with_file_name(RAW_TRACE), &output)?;
                process::run(&mut cltap.command(recording.folder.path(), &["pack", OUTPUT]))?
            }
            _ => cltap.read(recording, words)?,
        };
        Ok((finished.wall_ns, finished.peak_resident_bytes))
    };
    harness.attempt(once())
}

pub fn measure(harness: &Harness, table: &mut Table) {
    let (large, rounds) = (harness.options.calls.get(), harness.options.rounds.get());
    let captures = [SMALL_CALLS, large.div_ceil(SHRINK), large].map(|calls| {
        let mode = format!("mix --calls {calls} --then-fail");
        harness.attempt(harness.cltap()?.capture_by_hand(&harness.workload, &mode))
    });
    table.grid(format!(
        "Command | {SMALL_CALLS} calls | {large} calls | Peak memory | Time a call, over that at 1/{SHRINK} of the size"
    ));
    for (name, words) in COMMANDS {
        let mut peak = 0.0;
        let times = best_of(rounds, &captures, |capture| {
            let (wall_ns, bytes) = run(harness, capture.as_ref()?, words)?;
            peak = bytes.max(peak);
            Ok(wall_ns)
        });
        let growth = ratio(&times[2], &times[1]).map(|growth| growth / SHRINK as f64);
        let time = |size: usize| (times[size].clone(), Unit::Nanoseconds);
        let peak = (times[2].clone().map(|_| peak), Unit::Bytes);
        table.cells(format!("`{name}`"), &[time(0), time(2), peak, (growth, Unit::Ratio)]);
    }

    let doctor = best_of(rounds, &[()], |()| -> Figure {
        let mut doctor = harness.cltap()?.command(&std::env::temp_dir(), &["doctor"]);
        // It exits with 1 if a driver has a fault.
        Ok(harness.attempt(process::run_accepting(&mut doctor, &[0, 1]))?.wall_ns)
    });
    table.heading("commands: those that take no trace");
    table.row("doctor", &doctor[0], Unit::Nanoseconds, None).listed("`doctor`");
}
