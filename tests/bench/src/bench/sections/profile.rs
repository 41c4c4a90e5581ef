//! Time that device timing adds to a loop of tiny launches.

use crate::figure::{best_of, minus, ratio};
use crate::harness::Harness;
use crate::recorders::Recorder::{Chrome, Untraced};
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (options, via) = (harness.options, harness.attach_mode());
    for (flag, variant) in [("", "no event"), (" --events", "an event that is released")] {
        let mode = format!("launch --launches {}{flag}", options.launches);
        let times = best_of(options.rounds.get(), &[Untraced, Chrome, via], |&recorder| {
            Ok(harness.profile(recorder, &mode)?.outcome.step_ns)
        });
        let [theirs, ours] = [1, 2].map(|index| minus(&times[index], &times[0]));
        table.heading(format!("profile: three clSetKernelArg and a tiny launch with {variant}"));
        table.row("untraced", &times[0], Unit::Nanoseconds, None);
        table.row("DevicePerformanceTiming adds", &theirs, Unit::Nanoseconds, None);
        table.row(format!("{via} --profile adds"), &ours, Unit::Nanoseconds, None);
        let label = "--profile / DevicePerformanceTiming, added";
        table.row(label, &ratio(&ours, &theirs), Unit::Ratio, AtMost(0.5));
    }
}
