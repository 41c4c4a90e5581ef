//! The `cltap` command. Each subcommand has a module with its `Args` and its `main`.

mod attach;
mod check;
mod destination;
mod diff;
mod doctor;
mod dump;
mod env;
mod explain;
mod export;
mod extract;
mod gate;
mod library;
mod manual;
mod options;
mod pack;
mod parallel;
mod progress;
mod reduce;
mod replay;
mod run;
mod sarif;
mod stats;
mod strip;
mod sys;
mod try_fixes;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::sys::install;

/// The exit status of a command that could not do its job.
const COULD_NOT: u8 = 2;

/// Records an OpenCL program's calls and names the bug behind a crash, a hang or a garbled image.
#[derive(Parser)]
#[command(name = "cltap", version)]
enum Command {
    Run(run::Args),
    Dump(dump::Args),
    Check(check::Args),
    Explain(explain::Args),
    Stats(stats::Args),
    Doctor(doctor::Args),
    View(view::Args),
    Replay(replay::Args),
    Diff(diff::Args),
    Reduce(reduce::Args),
    Extract(extract::Args),
    Strip(strip::Args),
    TryFixes(try_fixes::Args),
    Export(export::Args),
    Pack(pack::Args),
    Env(env::Args),
    /// Register the library as an ICD, so that every OpenCL program is recorded
    Install(install::Args),
    /// Undo `install`
    Uninstall(install::Args),
    Completions(manual::Completions),
    ManPages(manual::ManPages),
}

fn main() -> ExitCode {
    cltap_replay::serve_if_child();
    let outcome = match Command::parse() {
        Command::Run(args) => run::main(args),
        Command::Dump(args) => dump::main(args),
        Command::Check(args) => check::main(args),
        Command::Explain(args) => explain::main(args),
        Command::TryFixes(args) => try_fixes::main(args),
        Command::Stats(args) => stats::main(args),
        Command::Doctor(args) => doctor::main(args),
        Command::View(args) => view::main(args),
        Command::Replay(args) => replay::main(args),
        Command::Diff(args) => diff::main(args),
        Command::Reduce(args) => reduce::main(args),
        Command::Extract(args) => extract::main(args),
        Command::Strip(args) => strip::main(args),
        Command::Export(args) => export::main(args),
        Command::Pack(args) => pack::main(args),
        Command::Env(args) => env::main(args),
        Command::Install(args) => install::install(args),
        Command::Uninstall(args) => install::uninstall(args),
        Command::Completions(args) => manual::completions(args),
        Command::ManPages(args) => manual::man_pages(args),
    };
    outcome.unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        say(format_args!("{error:#}"));
        COULD_NOT.into()
    })
}

/// Writes a verdict to standard output. A closed pipe must not turn a failure into a success.
fn print(text: &str) -> io::Result<()> {
    let written = io::stdout().write_all(text.as_bytes());
    written.or_else(|e| if e.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(e) })
}

/// Writes a line of cltap's own to standard error, which may be closed.
fn say(line: impl std::fmt::Display) {
    // A file's name may come from a stranger too.
    let lines: Vec<_> = line.to_string().split('\n').map(cltap_model::show::printable).collect();
    _ = io::stderr().write_all(format!("cltap: {}\n", lines.join("\n")).as_bytes());
}
