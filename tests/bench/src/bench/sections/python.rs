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
    for (mode, title, target) in [
        ("running", "a loop of tiny launches from PyOpenCL", Some(AtMost(1.05))),
        ("held", "the calling thread's part of that loop, with the driver held idle", None),
    ] {
        let cases = [None, Some(false), Some(true)];
        let times = best_of(rounds, &cases, |&lines| time(harness, mode, lines));
        let [untraced, native, lines] = [0, 1, 2].map(|case| &times[case]);
        table.heading(format!("python: {title}"));
        table.row("untraced", untraced, Unit::Nanoseconds, None);
        table.row("added with native places", &minus(native, untraced), Unit::Nanoseconds, None);
        table.row("added by Python's lines", &minus(lines, native), Unit::Nanoseconds, None);
        table
            .row("Python's lines / native places", &ratio(lines, native), Unit::Ratio, target)
            .listed(format!("with Python's lines, over native places: {title}"));
    }
}

/// Untraced, or else with Python's lines on or off.
fn time(harness: &Harness, mode: &str, lines: Option<bool>) -> Figure {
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
        let finished = process::run(command.current_dir(folder).args([PYTHON, SCRIPT, mode]))?;
        if let Some(lines) = lines {
            let dump = ["dump", crate::recorders::TRACE, "--function", "clFinish"];
            let dump = read_to_string(process::run(&mut cltap.command(folder, &dump))?.stdout)?;
            let has_lines = dump.contains(&format!("({SCRIPT}:"));
            ensure!(
                dump.contains("clFinish(") && has_lines == lines,
                "wrong places: {:?}",
                dump.lines().next()
            );
        }
        Ok(read_to_string(finished.stdout)?.trim().parse()?)
    };
    harness.attempt(run())
}
