//! Time added to a cheap call under Wine, beside the same program's on Linux.

use anyhow::{Context, ensure};
use cltap_test_support::{Sandbox, program, windows_program};

use crate::figure::{best_of, minus, ratio};
use crate::harness::Harness;
use crate::table::{Table, Target::AtMost, Unit};

pub fn measure(harness: &Harness, table: &mut Table) {
    let calls = harness.options.calls.get();
    let systems = [
        ("Linux", Sandbox::pocl(), program("scenes/cost")),
        ("Wine", Sandbox::wine(""), windows_program("scenes/cost")),
    ];
    let runs = [(0, false), (0, true), (1, false), (1, true)];
    let times = best_of(harness.options.rounds.get(), &runs, |&(system, is_traced)| {
        let ((_, sandbox, program), count) = (&systems[system], calls.to_string());
        let ran = match is_traced {
            true => sandbox.trace("", &[program, &count]),
            false => sandbox.program(program).args([&count]).run(),
        };
        let time = || {
            let stats =
                is_traced.then(|| sandbox.cltap("stats --format json t.cltap").run().json());
            ensure!(
                stats.is_none_or(|stats| stats["calls"].as_u64() > Some(calls)),
                "calls are missing: {ran}"
            );
            ran.stdout.trim().parse().with_context(|| ran.to_string())
        };
        harness.attempt(time())
    });

    table.heading(format!("windows: one clSetKernelArg of {calls}"));
    let added = [0, 1].map(|system| minus(&times[2 * system + 1], &times[2 * system]));
    for ((name, ..), added) in systems.iter().zip(&added) {
        table.row(format!("cltap adds, {name}"), added, Unit::Nanoseconds, None);
    }
    table
        .row("Wine / Linux, added", &ratio(&added[1], &added[0]), Unit::Ratio, AtMost(2.0))
        .listed("time added to `clSetKernelArg` under Wine, over that on Linux");
}
