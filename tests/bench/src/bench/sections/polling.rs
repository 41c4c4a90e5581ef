//! How much a busy wait adds to the trace.

use crate::figure::minus;
use crate::harness::Harness;
use crate::table::{MIB, Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (seconds, via) = (harness.options.poll_seconds.get(), harness.attach_mode());
    let [short, long] = [0, seconds].map(|seconds| {
        harness.attempt(harness.record(via, &format!("poll --seconds {seconds}"))?.bytes())
    });
    let per_minute = minus(&long, &short).map(|bytes| bytes * 60.0 / seconds as f64);
    table.heading(format!("polling: the trace after {seconds} s of clGetEventInfo"));
    table.row(via.to_string(), &long, Unit::Bytes, None);
    table
        .row("growth, scaled to a minute", &per_minute, Unit::Bytes, AtMost(MIB))
        .listed("trace growth in a minute of busy polling");
}
