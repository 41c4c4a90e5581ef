//! What finding the line of Python adds to a PyOpenCL loop of tiny launches.

use crate::figure::{Figure, best_of, minus, ratio};
use crate::harness::Harness;
use crate::process;
use crate::recorders::scratch_folder;
use crate::table::{Table, Target::AtMost, Unit};
use anyhow::{Result, ensure};
use std::io::read_to_string;
use std::process::Command;

const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = "pyopencl_launches.py";
/// The target is near the noise, so these get more rounds.
const ROUNDS_FACTOR: u64 = 3;

pub fn measure(harness: &Harness, table: &mut Table) {
    let rounds = harness.options.rounds.get() * ROUNDS_FACTOR;
    let times = best_of(rounds, &[None, Some(false), Some(true)], |&lines| time(harness, lines));
    let [untraced, native, lines] = [0, 1, 2].map(|case| &times[case]);
    table.heading("python: a tiny launch from PyOpenCL, in the calling thread's processor time");
    table.row("untraced", untraced, Unit::Nanoseconds, None);
    table.row(
        "added by cltap with native places",
        &minus(native, untraced),
        Unit::Nanoseconds,
        None,
    );
    table.row("added by Python's lines", &minus(lines, native), Unit::Nanoseconds, None);
    table
        .row("Python's lines / native places", &ratio(lines, native), Unit::Ratio, AtMost(1.05))
        .listed("a tiny launch from PyOpenCL with Python's lines, over one with native places");
    table
        .row("Python's lines / untraced", &ratio(lines, untraced), Unit::Ratio, None)
        .listed("the same over untraced");
}

/// Untraced, or else with Python's lines on or off.
fn time(harness: &Harness, lines: Option<bool>) -> Figure {
    let cltap = harness.cltap()?;
    if process::run(Command::new("sh").args(["-c", "ls /usr/lib/python3/*/pyopencl"])).is_err() {
        return Err("PyOpenCL is not installed".into());
    }
    let run = || -> Result<f64> {
        let scratch = scratch_folder()?;
        let folder = scratch.path();
        std::fs::write(folder.join(SCRIPT), include_str!("../../../pyopencl_launches.py"))?;
        let mut command = match lines {
            Some(_) => cltap.run(harness.attach_mode(), folder, &[]),
            None => Command::new("env"),
        };
        command.envs(lines.map(|lines| ("CLTAP_PYTHON_LINES", lines.to_string())));
        let finished = process::run(command.current_dir(folder).args([PYTHON, SCRIPT]))?;
        if let Some(lines) = lines {
            let dump = ["dump", crate::recorders::TRACE, "--function", "clFinish"];
            let dump = read_to_string(process::run(&mut cltap.command(folder, &dump))?.stdout)?;
            let has_lines = dump.contains(&format!("at {SCRIPT}:"));
            ensure!(dump.contains("clFinish(") && has_lines == lines, "wrong places: {dump}");
        }
        Ok(read_to_string(finished.stdout)?.trim().parse()?)
    };
    harness.attempt(run())
}
