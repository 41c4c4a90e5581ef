//! What each attach mode, depth and workaround costs while recording, on three kinds of program.

use crate::figure::{Figure, best_of, minus, ratio};
use crate::harness::Harness;
use crate::recorders::Recorder::{self, Untraced};
use crate::table::{Table, Unit};

const DEPTHS: [&str; 4] = ["--capture", "--verify", "--profile", "--stacks"];

pub fn measure(harness: &Harness, table: &mut Table) {
    let (options, via) = (harness.options, harness.attach_mode());
    let mut cases: Vec<(Recorder, Vec<&str>)> = vec![(Untraced, Vec::new())];
    cases.extend(harness.attach_modes().map(|via| (via, Vec::new())));
    cases.extend(DEPTHS.map(|depth| (via, vec![depth])));
    cases.extend(cltap_fixes::FIXES.iter().map(|fix| (via, vec!["--fix", fix.name])));

    let times = |mode: String| {
        best_of(options.rounds.get(), &cases, |(via, words)| {
            let recording = match via {
                Untraced => harness.record(Untraced, &mode),
                _ => harness.record_with(*via, words, &mode),
            };
            Ok(recording?.outcome.step_ns)
        })
    };
    let calls = options.calls.get();
    let cheap = times(format!("set-arg --calls {}", calls.div_ceil(2)));
    let mix = times(format!("mix --calls {}", calls.div_ceil(8)));
    let stream = times(format!("stream --transfers 40 --bytes {}", options.transfer_bytes));

    let over_untraced = |times: &[Figure], case| (ratio(&times[case], &times[0]), Unit::Ratio);
    table.grid("`cltap run` with | Added to `clSetKernelArg` | A mix of small calls | Large non-blocking writes");
    for (case, (via, words)) in cases.iter().enumerate().skip(1) {
        let name = if words.is_empty() { format!("--via {}", via.name()) } else { words.join(" ") };
        let added = (minus(&cheap[case], &cheap[0]), Unit::Nanoseconds);
        table.cells(
            format!("`{name}`"),
            &[added, over_untraced(&mix, case), over_untraced(&stream, case)],
        );
    }
}
