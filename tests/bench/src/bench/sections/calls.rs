//! Time added to a cheap call, in each attach mode, on one thread and on two.

use crate::figure::ratio;
use crate::harness::Harness;
use crate::recorders::Recorder::{Chrome, Lttng};
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let calls = harness.options.calls;
    let recorders: Vec<_> = [Lttng, Chrome].into_iter().chain(harness.attach_modes()).collect();
    let [one, two] = [1, 2].map(|threads| {
        harness.compare(&format!("set-arg --calls {calls} --threads {threads}"), &recorders)
    });

    table.heading(format!("calls: one clSetKernelArg of {calls}"));
    one.tabulate(table);
    let main = harness.attach_mode();
    table
        .row("the default", &one.added(main), Unit::Nanoseconds, None)
        .listed("time added to `clSetKernelArg`");
    for (peer, name, limit) in [(Lttng, "LTTng", 1.0 / 6.0), (Chrome, "the Chrome log", 1.0 / 12.0)]
    {
        for via in harness.attach_modes() {
            let share = ratio(&one.added(via), &one.added(peer));
            table
                .row(format!("{via} / {peer}, added"), &share, Unit::Ratio, AtMost(limit))
                .listed_if(via == main, format!("over what {name} adds"));
        }
    }

    table.heading("calls: the same on each of two threads");
    two.tabulate(table);
    for recorder in recorders {
        let growth = ratio(&two.added(recorder), &one.added(recorder));
        let target = recorder.is_cltap().then_some(AtMost(1.5));
        table
            .row(format!("{recorder}, two threads / one, added"), &growth, Unit::Ratio, target)
            .listed_if(recorder == main, "on two threads, over one");
    }
}
