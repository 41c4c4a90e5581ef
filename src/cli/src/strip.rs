//! `cltap strip`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;

/// Copy a trace without sources, data, samples, paths and command line, for sharing
#[derive(clap::Args)]
pub struct Args {
    /// The trace
    file: PathBuf,
    /// Where the copy goes
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let folder = crate::destination::folder_for(&args.output, &args.file)?;
    let output = args.output.display();
    let draft = cltap_trace::private::draft_in(&folder);
    let draft = draft.with_context(|| output.to_string())?;
    let size = cltap_replay::strip(&args.file, draft.as_file());
    let size = size.with_context(|| args.file.display().to_string())?;
    draft.persist(&args.output).with_context(|| output.to_string())?;
    crate::say(format_args!("the copy is {output} ({})", ByteSize(size)));
    Ok(ExitCode::SUCCESS)
}
