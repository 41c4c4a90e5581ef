//! Time added to a loop of tiny launches.

use crate::figure::ratio;
use crate::harness::Harness;
use crate::recorders::Recorder::{Chrome, Lttng};
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (launches, via) = (harness.options.launches, harness.attach_mode());
    for (flag, variant) in [("", "no event"), (" --events", "an event")] {
        let mode = format!("launch --launches {launches}{flag}");
        let times = harness.compare(&mode, &[Lttng, Chrome, via]);
        table.heading(format!("launches: three clSetKernelArg and a tiny launch with {variant}"));
        times.tabulate(table);
        let share = ratio(&times.added(via), &times.added(Chrome));
        table
            .row(format!("{via} / {Chrome}, added"), &share, Unit::Ratio, AtMost(1.0 / 4.0))
            .listed(format!("time added to a tiny launch with {variant}, over the Chrome log's"));
    }
}
