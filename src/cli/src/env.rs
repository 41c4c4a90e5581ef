//! `cltap env`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use cltap_config::launcher;

use crate::attach::{self, Via};
use crate::library::Unpacked;
use crate::options::LibraryOptions;

/// Print the variables that attach the library by hand, for `eval "$(cltap env)"` or `cltap env | iex`
#[derive(clap::Args)]
pub struct Args {
    /// How the library gets in
    #[arg(long, value_enum, default_value_t)]
    via: Via,
    /// Whose syntax to print [default: powershell on Windows, sh elsewhere]
    #[arg(long, value_enum)]
    shell: Option<Shell>,
    #[command(flatten)]
    options: LibraryOptions,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Shell {
    Sh,
    Powershell,
}

pub fn main(args: Args) -> Result<ExitCode> {
    let mut variables = attach::variables(args.via)?;
    let needs_launcher = variables.iter().any(|(name, _)| name == launcher::PRELOAD);
    variables.retain(|(name, _)| name != launcher::PRELOAD);
    if needs_launcher && args.via != Via::Auto {
        let library = Unpacked::get()?.library();
        bail!(
            "no variable makes a preload or a drop-in on Windows; copy {} beside the program",
            library.display()
        );
    }
    let mut out = io::stdout().lock();
    for (name, value) in variables.into_iter().chain(args.options.resolve()?.1) {
        match args.shell.unwrap_or(if cfg!(windows) { Shell::Powershell } else { Shell::Sh }) {
            Shell::Sh => {
                let value = shlex::bytes::try_quote(value.as_encoded_bytes())?;
                out.write_all(&[b"export ", name.as_bytes(), b"=", &value, b"\n"].concat())?;
            }
            Shell::Powershell => {
                writeln!(out, "$env:{name} = '{}'", quote_for_powershell(&value.to_string_lossy()))?
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// PowerShell takes typographic quotes for plain ones too.
fn quote_for_powershell(text: &str) -> String {
    let is_quote = |letter| matches!(letter, '\'' | '\u{2018}'..='\u{201B}');
    text.chars()
        .flat_map(|letter| std::iter::repeat_n(letter, 1 + usize::from(is_quote(letter))))
        .collect()
}
