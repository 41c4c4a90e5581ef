//! `cltap check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use cltap_config::Settings;
use cltap_hazards::{Checker, Finding, Report, Together, fold, some_of};
use cltap_model::show::json_safe;
use cltap_trace::{Error, Trace};
use serde::Serialize;

use crate::gate::{self, FailOn};
use crate::progress::{self, Progress};
use crate::{COULD_NOT, parallel, sarif, say};

/// Name the hazards in traces; exits with 1 on an error, or else with 2 if a trace is not whole
#[derive(clap::Args)]
pub struct Args {
    /// The traces
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The least severity that makes the exit status 1; with it, a launch that --sanitize could not check makes it 2 [default: error]
    #[arg(long, value_enum)]
    fail_on: Option<FailOn>,
    /// Print every note, not only those that bear on an error or a warning
    #[arg(long)]
    notes: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Text,
    Json,
    Sarif,
}

pub fn check(path: &Path, settings: &Settings) -> Result<Report, Error> {
    check_with_progress(path, settings, &Progress::default())
}

fn check_with_progress(
    path: &Path,
    settings: &Settings,
    progress: &Progress,
) -> Result<Report, Error> {
    Ok(Checker::new(Trace::open(path)?, &settings.suppress)?.finish(progress.meter()).renumbered())
}

pub fn main(args: Args) -> Result<ExitCode> {
    let settings = cltap_fixes::load_settings(&[])?;
    settings.found_file().into_iter().for_each(say);
    let outcomes = progress::show("checking", progress::size_of_files(&args.files), |progress| {
        parallel::map(args.files, |path| {
            (path.display().to_string(), check_with_progress(&path, &settings, progress))
        })
    });
    let mut reports = Vec::new();
    let mut failures = Vec::new();
    for (path, outcome) in outcomes {
        match outcome {
            Ok(mut report) => {
                if let Some(error) = report.error.take() {
                    failures.push(format!("{path}: {error}"));
                }
                reports.push((path, report));
            }
            Err(error) => failures.push(format!("{path}: {error}")),
        }
    }
    let failed =
        reports.iter().any(|(_, report)| args.fail_on.unwrap_or(FailOn::Error).is_met_by(report));
    if !failed && failures.is_empty() {
        let why_unproven =
            if args.fail_on.is_some() { gate::why_not_passed } else { gate::why_unproven };
        for (path, report) in &reports {
            if let Some(why) = why_unproven(report) {
                failures.push(format!("{path}: no verdict: {why}"));
            }
        }
    }
    let text = match args.format {
        Format::Sarif => pretty(&sarif::log(&reports, &failures))?,
        _ if reports.is_empty() => String::new(),
        Format::Text => text(&reports, args.notes || settings.notes),
        Format::Json => json(&reports)?,
    };
    crate::print(&text)?;
    failures.iter().for_each(say);
    let status = if failures.is_empty() { u8::from(failed) } else { COULD_NOT };
    Ok(status.into())
}

fn text(reports: &[(String, Report)], all_notes: bool) -> String {
    let together = Together(reports.iter().map(|(path, report)| (path.as_str(), report)).collect());
    let (findings, tally) = together.findings_text_and_tally(all_notes);
    let paths = some_of(reports.iter().map(|(path, _)| path));
    format!("{findings}{}\n{paths}: {tally}\n", together.summary(all_notes).join("\n"))
}

fn json(reports: &[(String, Report)]) -> Result<String> {
    #[derive(Serialize)]
    struct InTrace<'a, T> {
        #[serde(flatten)]
        item: &'a T,
        trace: &'a str,
    }
    #[derive(Serialize)]
    struct InTraces<'a> {
        #[serde(flatten)]
        first: InTrace<'a, Finding>,
        traces: Vec<&'a str>,
    }
    #[derive(Serialize)]
    struct Output<'a> {
        findings: Vec<InTraces<'a>>,
        traces: Vec<InTrace<'a, Report>>,
    }
    let folded = fold(reports.iter().map(|(_, report)| report));
    let mut findings = Vec::new();
    for one in &folded {
        let traces: Vec<_> = one.reports.iter().map(|&index| reports[index].0.as_str()).collect();
        findings.push(InTraces { first: InTrace { item: &one.finding, trace: traces[0] }, traces });
    }
    let traces = reports.iter().map(|(trace, item)| InTrace { item, trace }).collect();
    pretty(&Output { findings, traces })
}

fn pretty(value: &impl Serialize) -> Result<String> {
    let mut safe = String::new();
    json_safe(&mut safe, &serde_json::to_string_pretty(value)?);
    Ok(safe + "\n")
}
