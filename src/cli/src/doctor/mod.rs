//! `cltap doctor`: examines the loader, the drivers and their devices.
//!
//! Whatever loads a driver runs in a child, which is this command again, so that a crash or a hang
//! is one more result.

mod child;
mod drivers;
mod probes;
mod report;
mod session;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use cltap_model::show::printable;

use self::child::{Children, Task};
use self::report::{Attachment, LoaderReport, Report};
use crate::attach::{self, Loader, Via};
use crate::{library, parallel};

/// Examine this machine's OpenCL loader and drivers, and probe each device for known bugs
#[derive(clap::Args)]
pub struct Args {
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Give up on a driver or a probe after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    time_limit: u16,
    #[arg(long, hide = true)]
    child: Option<String>,
}

#[derive(ValueEnum, Clone, Copy)]
enum Format {
    Text,
    Json,
}

pub fn main(args: Args) -> Result<ExitCode> {
    if let Some(order) = args.child {
        return child::serve(&order);
    }
    let children = children(Duration::from_secs(args.time_limit.into()))?;
    let loader = Loader::find().map(|loader| LoaderReport {
        path: loader.path.canonicalize().unwrap_or(loader.path).display().to_string(),
        has_layers: loader.has_layers,
    });
    let mut drivers = drivers::examine(&children);
    let mut attach = Vec::new();
    if loader.is_some() {
        attach = parallel::map(Via::value_variants().into(), |via| try_attaching(&children, via));
        for driver in drivers.iter_mut() {
            probes::run_all(&children, driver);
        }
    }
    let report = Report { loader, attach, drivers };
    let text = match args.format {
        Format::Text => report.text(),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn children(time_limit: Duration) -> Result<Children> {
    let folder = library::scratch_folder().context("cannot make a temporary folder")?;
    Ok(Children { folder, time_limit })
}

/// What is wrong with the registered drivers, for a program that has found no device.
pub struct Troubles {
    /// One for each driver that gives no device. Safe to print.
    pub lines: Vec<String>,
    pub any_works: bool,
}

pub fn troubles() -> Result<Troubles> {
    let drivers = drivers::examine(&children(Duration::from_secs(10))?);
    let line = |driver: &report::DriverReport| {
        let has_device = driver.platforms.iter().any(|platform| !platform.devices.is_empty());
        let problem = driver.problem.as_deref().or((!has_device).then_some("it has no device"))?;
        let named_by = driver.file.as_deref().unwrap_or("the environment");
        Some(printable(&format!("{named_by} names {}, and {problem}", driver.library)))
    };
    let lines: Vec<_> = drivers.iter().filter_map(line).collect();
    Ok(Troubles { any_works: lines.len() < drivers.len(), lines })
}

/// Records a small program that links the loader, and looks for its calls in the trace.
fn try_attaching(children: &Children, via: Via) -> Attachment {
    let mode = via.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
    let trace = children.folder.path().join(format!("{mode}.cltap"));
    let attempt = || {
        let mut variables = attach::variables(via).map_err(|error| error.to_string())?;
        variables.push((cltap_config::variable("output"), trace.clone().into()));
        children
            .run::<()>(Task::Attach, variables)
            .map_err(|failure| format!("a program {failure}"))?;
        let mut reader = cltap_trace::Trace::open(&trace).and_then(cltap_trace::Reader::new).ok();
        let recorded = std::iter::from_fn(|| reader.as_mut()?.advance().ok()?);
        let calls = recorded.filter(|&step| step == cltap_trace::Step::Enter).count();
        if calls == 0 { Err("nothing was recorded".to_owned()) } else { Ok(()) }
    };
    let problem = attempt().err();
    Attachment { works: problem.is_none(), mode, problem }
}
