//! `cltap diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::replay::ToleranceOptions;

/// Show where two traces of one program first part; exits with 1 if they do
#[derive(clap::Args)]
pub struct Args {
    /// A trace
    a: PathBuf,
    /// Another trace of the same program
    b: PathBuf,
    #[command(flatten)]
    tolerance: ToleranceOptions,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let diff = cltap_replay::diff::diff([&args.a, &args.b], args.tolerance.get())?;
    crate::print(&diff.text)?;
    Ok(u8::from(diff.differs).into())
}
