//! Runs `workload` under each recorder and prints figures and ratios from that one run.
//!
//! `recorders` knows how to attach each tool and prove that it recorded, `harness` interleaves the
//! runs, and each file in `sections` turns runs into rows of the table.

mod figure;
mod harness;
mod kernels;
mod options;
mod process;
mod programs;
mod recorders;
mod sections;
mod table;

use anyhow::Result;
use clap::Parser;
use harness::Harness;
use std::process::ExitCode;

fn main() -> Result<ExitCode> {
    let options = options::Options::parse();
    process::catch_interrupts()?;
    let harness = Harness::new(&options)?;
    let mut table = table::Table::default();
    for section in sections::ALL {
        if options.sections.is_empty() || options.sections.iter().any(|name| name == section.name) {
            let start = std::time::Instant::now();
            eprint!("measuring {}", section.name);
            table.begin(section.name);
            (section.measure)(&harness, &mut table);
            eprintln!(": {} s", start.elapsed().as_secs());
            process::ensure_not_interrupted()?;
        }
    }
    let cores = std::thread::available_parallelism()?;
    println!("{}, {cores} cores, best of {}", harness.device, options.rounds);
    print!("{table}");
    let failures = harness.failures();
    for failure in &failures {
        eprintln!("error: {failure}");
    }
    Ok(ExitCode::from(u8::from(!failures.is_empty())))
}
