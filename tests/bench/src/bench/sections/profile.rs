//! Time that device timing adds to a loop of tiny launches.

use crate::figure::{best_of, minus, ratio};
use crate::harness::Harness;
use crate::recorders::Recorder::{Chrome, Untraced};
use crate::table::{Table, Target::AtMost, Unit};

/// On a CPU device, each tool adds little more than the noise.
const ROUNDS_FACTOR: u64 = 3;

pub fn measure(harness: &Harness, table: &mut Table) {
    let (options, via) = (harness.options, harness.attach_mode());
    for (flag, variant) in [("", "no event"), (" --events", "an event")] {
        let mode = format!("launch --launches {}{flag}", options.launches);
        let cases = [(Untraced, ""), (Chrome, ""), (via, ""), (Untraced, " --timed")];
        let times = best_of(options.rounds.get() * ROUNDS_FACTOR, &cases, |&(recorder, flag)| {
            Ok(harness.profile(recorder, &format!("{mode}{flag}"))?.outcome.step_ns)
        });
        let [theirs, ours, bare] = [1, 2, 3].map(|index| minus(&times[index], &times[0]));
        table.heading(format!("profile: three clSetKernelArg and a tiny launch with {variant}"));
        table.row("untraced", &times[0], Unit::Nanoseconds, None);
        table.row("DevicePerformanceTiming adds", &theirs, Unit::Nanoseconds, None);
        table.row(format!("{via} --profile adds"), &ours, Unit::Nanoseconds, None);
        let label = "--profile / DevicePerformanceTiming, added";
        table.row(label, &ratio(&ours, &theirs), Unit::Ratio, AtMost(0.5)).listed(format!("time that `--profile` adds to a launch with {variant}, over `DevicePerformanceTiming`'s"));
        table.row("a loop that times itself adds", &bare, Unit::Nanoseconds, None);
        table
            .row("that / DevicePerformanceTiming, added", &ratio(&bare, &theirs), Unit::Ratio, None)
            .listed("the same for a loop that times its own launches, with no tool");
    }
}
