//! `cltap env`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::attach::{self, Via};
use crate::options::LibraryOptions;

/// Print the variables that attach the library by hand, for `eval "$(cltap env)"`
#[derive(clap::Args)]
pub struct Args {
    /// How the library gets in
    #[arg(long, value_enum, default_value_t)]
    via: Via,
    #[command(flatten)]
    options: LibraryOptions,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut out = io::stdout().lock();
    for (name, value) in attach::variables(args.via)?.into_iter().chain(args.options.resolve()?.1) {
        let value = shlex::bytes::try_quote(value.as_encoded_bytes())?;
        out.write_all(&[b"export ", name.as_bytes(), b"=", &value, b"\n"].concat())?;
    }
    Ok(ExitCode::SUCCESS)
}
