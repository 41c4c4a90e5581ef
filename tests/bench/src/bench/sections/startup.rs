//! Time added to a program that does next to nothing, with all of `cltap run` counted.

use crate::figure::{Figure, best_of, minus};
use crate::harness::Harness;
use crate::process::{is_installed, run};
use crate::recorders::{Recorder, scratch_folder};
use crate::table::{Table, Target::AtMost, Unit};
use anyhow::ensure;
use std::process::Command;

pub fn measure(harness: &Harness, table: &mut Table) {
    let via = harness.attach_mode();
    let times = best_of(harness.options.rounds.get(), &[Recorder::Untraced, via], |&recorder| {
        clinfo_ns(harness, recorder)
    });
    table.heading("startup: clinfo -l");
    table.row("untraced", &times[0], Unit::Nanoseconds, None);
    table
        .row(format!("{via} adds"), &minus(&times[1], &times[0]), Unit::Nanoseconds, AtMost(20e6))
        .listed("added to `clinfo -l`");
}

fn clinfo_ns(harness: &Harness, recorder: Recorder) -> Figure {
    if !is_installed("clinfo") {
        return Err("clinfo is not installed".into());
    }
    if recorder == Recorder::Untraced {
        return Ok(harness.attempt(run(Command::new("clinfo").arg("-l")))?.wall_ns);
    }
    let cltap = harness.cltap()?;
    harness.attempt(scratch_folder().and_then(|folder| {
        let finished = run(cltap.run(recorder, folder.path(), &[]).args(["clinfo", "-l"]))?;
        ensure!(cltap.count(folder.path(), "*")? > 0, "{recorder} recorded no call of clinfo");
        Ok(finished.wall_ns)
    }))
}
