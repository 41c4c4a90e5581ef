//! Time added to large blocking transfers.

use crate::figure::ratio;
use crate::harness::Harness;
use crate::recorders::Recorder::Untraced;
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (count, bytes) = (harness.options.transfers, harness.options.transfer_bytes);
    let via = harness.attach_mode();
    for direction in ["write", "read"] {
        let mode = format!("transfer {direction} --transfers {count} --bytes {bytes}");
        let times = harness.compare(&mode, &[via]);
        table.heading(format!("transfers: a blocking {direction} of {bytes} bytes"));
        times.tabulate(table);
        let slowdown = ratio(times.time(via), times.time(Untraced));
        table.row(format!("{via} / untraced"), &slowdown, Unit::Ratio, AtMost(1.03)).listed(
            format!(
                "a blocking {direction} of {}, over untraced",
                Unit::Bytes.brief(bytes.get() as f64)
            ),
        );
    }
}
