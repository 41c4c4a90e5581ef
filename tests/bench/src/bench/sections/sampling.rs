//! Time added to the transfers whose host memory is sampled, and to small ones.

use crate::figure::ratio;
use crate::harness::Harness;
use crate::recorders::Recorder::Untraced;
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let (few, large) = (harness.options.transfers.get(), harness.options.transfer_bytes.get());
    let (many, via) = (few * 20, harness.attach_mode());
    let stream = |count, bytes, most| {
        let title = format!("four non-blocking writes of {}", Unit::Bytes.brief(bytes as f64));
        (title, format!("stream --transfers {count} --bytes {bytes}"), most)
    };
    let image =
        |way| (format!("a 1080p image {way}"), format!("image {way} --transfers {few}"), 1.03);
    let small = format!("transfer write --transfers {many} --bytes 256");
    for (title, mode, most) in [
        stream(few, large, 1.03),
        stream(many, 4096, 2.0),
        stream(many, 256, 2.0),
        ("a blocking write of 256 B".into(), small, 2.0),
        image("write"),
        image("read"),
    ] {
        let times = harness.compare(&mode, &[via]);
        table.heading(format!("sampling: {title}"));
        times.tabulate(table);
        let slowdown = ratio(times.time(via), times.time(Untraced));
        table
            .row(format!("{via} / untraced"), &slowdown, Unit::Ratio, AtMost(most))
            .listed(format!("{title}, over untraced"));
    }
}
