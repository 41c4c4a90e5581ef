//! Time added, with recording off, to a call that no workaround touches.

use crate::figure::{best_of, minus};
use crate::harness::Harness;
use crate::recorders::Recorder::Untraced;
use crate::table::{Table, Target::AtMost, Unit};

/// All but those that need `clSetKernelArg`.
const FIXES: &str = "build-options,device-filter,finish-after-enqueue,flush-after-enqueue,\
    hide-unadvertised,in-order-queues,interop-copy,local-size,owner-thread-release,pad-buffers,\
    pitch-safe-copy,replace-source,safe-exit,snapshot-writes,stall-timeout,zero-init";

pub fn measure(harness: &Harness, table: &mut Table) {
    let calls = harness.options.calls;
    let cases: Vec<_> = [Untraced].into_iter().chain(harness.attach_modes()).collect();
    for (name, mode) in [("clSetKernelArg", "set-arg"), ("clGetMemObjectInfo", "query")] {
        let mode = format!("{mode} --calls {calls}");
        let times = best_of(harness.options.rounds.get(), &cases, |&via| {
            let run = match via {
                Untraced => harness.record(via, &mode),
                _ => harness.attempt(harness.cltap()?.ship(via, &harness.workload, &mode, FIXES)),
            };
            Ok(run?.outcome.step_ns)
        });
        table.heading(format!("fixes: one {name}, with recording off and workarounds on"));
        table.row("untraced", &times[0], Unit::Nanoseconds, None);
        for (via, time) in cases.iter().zip(&times).skip(1) {
            table
                .row(
                    format!("{via} adds"),
                    &minus(time, &times[0]),
                    Unit::Nanoseconds,
                    AtMost(10.0),
                )
                .listed_if(
                    *via == harness.attach_mode(),
                    format!(
                        "added to `{name}` with no recording, by workarounds that do not need it"
                    ),
                );
        }
    }
}
