//! `cltap stats`.

mod names;
mod table;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use cltap_model::show::json_safe;
use cltap_stats::Tally;
use cltap_trace::{Reader, Trace};

use crate::{parallel, progress};

/// Show where the time went; a trace from `run --profile` adds device times
#[derive(clap::Args)]
pub struct Args {
    /// The traces
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Do not shorten long tables in text
    #[arg(long)]
    full: bool,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    Text,
    Json,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let sum = Mutex::new(Tally::default());
    let outcomes = progress::show("reading", progress::size_of_files(&args.files), |progress| {
        parallel::map(args.files.iter().collect(), |path| {
            let reader = Trace::open(path).and_then(Reader::new)?;
            let state = parallel::what_is_missing(&reader);
            let (tally, error) = Tally::of(reader, &path.to_string_lossy(), progress.meter());
            sum.lock().unwrap_or_else(PoisonError::into_inner).merge(tally);
            error.map_or(Ok(state), Err)
        })
    });
    let stats = sum.into_inner().unwrap_or_else(PoisonError::into_inner).summary();
    let mut text = String::new();
    match args.format {
        _ if stats.processes.is_empty() => {}
        Format::Text => text = text::of(&stats, args.full),
        Format::Json => json_safe(&mut text, &(serde_json::to_string_pretty(&stats)? + "\n")),
    }
    let written = io::stdout().write_all(text.as_bytes());
    let status = parallel::tell_outcomes(&args.files, outcomes);
    if status == ExitCode::SUCCESS {
        written?;
    }
    Ok(status)
}
