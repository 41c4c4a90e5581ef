//! `cltap extract`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use cltap_replay::plan::MAX_TRANSFER;
use cltap_replay::{Plan, extract, files};

use crate::replay::ShapeOptions;

/// Write out a trace's sources, binaries and build logs, or the data of one call
#[derive(clap::Args)]
#[command(
    after_help = "For any buffer or image at any call: cltap replay FILE --until SEQ --save mem#3=FILE"
)]
pub struct Args {
    /// The trace
    file: PathBuf,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Write what this call sent and received, from a capture
    #[arg(long, value_name = "SEQ")]
    call: Option<u64>,
    /// The form of that data
    #[arg(long, default_value = "raw", value_parser = ["raw", "npy", "png"], requires = "call")]
    format: String,
    #[command(flatten)]
    shape: ShapeOptions,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let names = match args.call {
        Some(seq) => data(&args, seq),
        None => extract::code(&args.file, &args.output).map_err(Into::into),
    };
    let names = names.with_context(|| args.file.display().to_string())?;
    if names.is_empty() {
        crate::say(format_args!("{}: the trace holds no program", args.file.display()));
    }
    let line = |name: &String| {
        cltap_model::show::printable(&args.output.join(name).to_string_lossy()) + "\n"
    };
    crate::print(&names.iter().map(line).collect::<String>())?;
    Ok(ExitCode::SUCCESS)
}

fn data(args: &Args, seq: u64) -> Result<Vec<String>> {
    let plan = Plan::open(&args.file)?;
    let data = plan.data()?;
    let mut names = Vec::<String>::new();
    let position = plan.numbering.seq(seq).with_context(|| format!("it has no call #{seq}"))?;
    let pieces = extract::pieces(&plan, position)?;
    pieces.iter().try_for_each(|piece| data.take_out(&piece.content))?;
    for piece in pieces {
        let object =
            piece.origin.object.map_or("host".into(), |id| id.to_string().replace('#', "_"));
        let mut name = format!("call_{seq}.{object}.{}.{}", piece.role, args.format);
        if names.contains(&name) {
            name = format!("call_{seq}.{object}.{}_{}.{}", piece.role, names.len(), args.format);
        }
        let bytes = data.bytes(&piece.content, MAX_TRANSFER)?;
        files::write(&args.output.join(&name), &bytes, piece.image().as_ref(), args.shape.get())?;
        names.push(name);
    }
    ensure!(
        !names.is_empty(),
        "the capture holds no reliable data for #{seq}; `cltap replay --until {seq} --save` gives any object there"
    );
    Ok(names)
}
