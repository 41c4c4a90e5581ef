//! `cltap reduce`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cltap_hazards::{HAZARDS, plural};
use cltap_replay::reduce::{Goal, reduce};
use cltap_replay::{Options, Plan};

use crate::options::LibraryOptions;
use crate::replay::{self, ReplayOptions};
use crate::say;

/// Shrink a capture, by replaying parts of it, while a fault still shows
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("fault").required(true))]
pub struct Args {
    /// A trace from `cltap run --capture`. Its kernels are code: reduce only what you trust
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Keep this hazard
    #[arg(long, value_name = "ID", group = "fault")]
    hazard: Option<String>,
    /// Keep the driver's crash or hang
    #[arg(long, group = "fault")]
    crash: bool,
    /// Keep the first difference between --device and the recording
    #[arg(long, group = "fault")]
    difference: bool,
    /// For --difference: a device that agrees with the recording [default: the recorded one]
    #[arg(long, value_name = "NAME_OR_INDEX", conflicts_with_all = ["hazard", "crash"])]
    reference: Option<String>,
    #[command(flatten)]
    replay: ReplayOptions,
    /// Where the smaller capture goes
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let goal = match &args.hazard {
        Some(id) => Goal::Hazard(
            cltap_config::known("hazard", id, HAZARDS.iter().map(|hazard| hazard.id))?.into(),
        ),
        None if args.crash => Goal::Crash,
        None => Goal::Difference { reference: args.reference },
    };
    let named = || args.file.display().to_string();
    let plan = Plan::open(&args.file).with_context(named)?;
    // A stall has to show before the replay is given up as hung.
    let library = LibraryOptions {
        verify: plan.is_verified,
        stall: Some("0.5".into()),
        ..Default::default()
    };
    let (replayer, settings) = replay::replayer(&args.file, &library, true)?;
    let record_in = Some(crate::destination::folder_for(&args.output, &args.file)?);
    let mut progress = |calls: usize, replays| {
        say(format_args!(
            "it still shows with {}, after {}",
            plural(calls as u64, "call"),
            plural(replays, "replay")
        ));
    };
    let options = Options { record_in, ..args.replay.get() };
    let reduced = reduce(&replayer, plan, goal, options, &mut progress).with_context(named)?;
    replay::keep(reduced.recording, &args.output)?;
    let calls = plural(crate::check::check(&args.output, &settings)?.calls, "call");
    let output = args.output.display();
    let replays = plural(reduced.replays, "replay");
    crate::print(&format!("{output} has {calls}, after {replays}\n"))?;
    Ok(ExitCode::SUCCESS)
}
