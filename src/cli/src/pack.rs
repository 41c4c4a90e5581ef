//! `cltap pack`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bytesize::ByteSize;

/// Compress traces that were recorded without `cltap run`, in place
#[derive(clap::Args)]
pub struct Args {
    /// The traces
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let pack = |path: PathBuf| {
        let size = cltap_trace::pack(&path).with_context(|| path.display().to_string())?;
        crate::say(format_args!("{}: {}", path.display(), ByteSize(size)));
        Ok(())
    };
    crate::parallel::map(args.files, pack)
        .into_iter()
        .collect::<Result<()>>()
        .map(|()| ExitCode::SUCCESS)
}
