//! Whole runs of programs that we did not write, with all of `cltap run` counted.

use crate::figure::{best_of, ratio};
use crate::harness::Harness;
use crate::programs::{ALL, Program};
use crate::table::{Table, Target::AtMost, Unit};

/// The target is near the noise, so these get more rounds.
const ROUNDS_FACTOR: u64 = 2;

pub fn measure(harness: &Harness, table: &mut Table) {
    for program @ Program { title, .. } in &ALL {
        let times =
            best_of(harness.options.rounds.get() * ROUNDS_FACTOR, &[false, true], |&traced| {
                match traced {
                    true => Ok(program.traced(harness, &[])?.0),
                    false => program.untraced(harness),
                }
            });
        table.heading(format!("programs: {title}, from start to end"));
        table.row("untraced", &times[0], Unit::Nanoseconds, None);
        table
            .row("cltap run / untraced", &ratio(&times[1], &times[0]), Unit::Ratio, AtMost(1.02))
            .listed(format!("a whole run over untraced: {title}"));
    }
}
