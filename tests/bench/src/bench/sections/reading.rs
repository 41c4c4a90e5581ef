//! Speed and memory of `stats`, `dump` and the Perfetto export on a large trace.

use crate::figure::{best_of, ratio};
use crate::harness::Harness;
use crate::table::Target::{AtLeast, AtMost};
use crate::table::{MIB, Table, Unit};

/// With the calls a second that each should reach.
const COMMANDS: [(&str, &str, f64); 3] = [
    ("stats", "stats", 10e6),
    ("dump", "dump", 3e6),
    ("export --format perfetto", "export --format perfetto -o /dev/null", 2e6),
];

pub fn measure(harness: &Harness, table: &mut Table) {
    let (calls, via) = (harness.options.check_calls, harness.attach_mode());
    let mode = format!("mix --calls {calls}");
    for profiled in [false, true] {
        let recording =
            if profiled { harness.profile(via, &mode) } else { harness.record(via, &mode) };
        let with = if profiled { "with" } else { "without" };
        table.heading(format!("reading: a mix of {calls} calls, recorded {with} --profile"));
        for (name, words, target) in COMMANDS {
            let mut peak = 0.0;
            let time = best_of(harness.options.rounds.get(), &[words], |words| {
                let recording = recording.as_ref()?;
                let finished = harness.attempt(harness.cltap()?.read(recording, words))?;
                peak = finished.peak_resident_bytes.max(peak);
                Ok(finished.wall_ns / 1e9 / recording.outcome.calls as f64)
            });
            let (rate, peak) = (ratio(&Ok(1.0), &time[0]), time[0].clone().map(|_| peak));
            table
                .row(format!("{name}, calls"), &rate, Unit::CallsPerSecond, AtLeast(target))
                .listed(format!("`{name}`, on a trace {with} `--profile`"));
            table.row(format!("{name}, peak memory"), &peak, Unit::Bytes, AtMost(256.0 * MIB));
        }
    }
}
