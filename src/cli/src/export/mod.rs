//! `cltap export`. Each format has a module.

mod c;
mod html;
mod output;
mod perfetto;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

/// Turn traces into another format
#[derive(clap::Args)]
pub struct Args {
    /// The traces
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// What to make
    #[arg(long, value_enum)]
    format: Format,
    /// Where it goes
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Format {
    /// A folder with a capture as a standalone C program
    C,
    /// A timeline for ui.perfetto.dev
    Perfetto,
    /// One file with the findings, their calls and their pictures
    Html,
}

pub fn main(args: Args) -> Result<ExitCode> {
    match args.format {
        Format::C => c::export(&args.files, &args.output),
        Format::Html => html::export(&args.files, &args.output),
        Format::Perfetto => perfetto::export(args.files, &args.output),
    }
}
