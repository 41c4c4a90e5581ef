//! `cltap view`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cltap_replay::Replayer;
use cltap_viewer::{Host, Server, Viewer};

use crate::{dump, say, sys};

/// A browser has this long to read the file that sends it to the page.
const BROWSER_START: Duration = Duration::from_secs(60);

/// Step through a trace in a browser, with its findings, timeline, objects and data
#[derive(clap::Args)]
pub struct Args {
    /// The trace
    file: PathBuf,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
}

pub fn host(file: &Path) -> Result<Host> {
    Ok(Host {
        suppressions: cltap_fixes::load_settings(&[])?.suppress,
        replayer: Arc::new(Replayer::new(
            std::env::current_exe()?,
            vec!["replay".into(), file.into()],
        )),
        describe_note: dump::notes::describe,
    })
}

pub fn main(Args { file, port, no_open }: Args) -> Result<ExitCode> {
    let viewer = Viewer::open(&file, host(&file)?).with_context(|| file.display().to_string())?;
    let port = port.unwrap_or(0);
    let server = Server::bind(port).with_context(|| format!("cannot listen on port {port}"))?;
    let address = server.address()?;
    writeln!(io::stdout(), "{address}")?;
    say(format_args!("serving {}; Ctrl-C ends it", file.display()));
    if !no_open {
        std::thread::spawn(move || {
            open(&address).inspect_err(|why| say(format_args!("no browser was opened: {why}")))
        });
    }
    server.serve(&viewer);
    Ok(ExitCode::SUCCESS)
}

/// Any user can read a command line, so the browser gets the token by way of a private file.
fn open(address: &str) -> io::Result<()> {
    let mut page = tempfile::Builder::new().prefix("cltap-view-").suffix(".html").tempfile()?;
    writeln!(page, "<!doctype html><meta http-equiv=refresh content=\"0; url={address}\">")?;
    let mut browser = sys::open_in_browser(page.path())?;
    std::thread::spawn(move || browser.wait());
    std::thread::sleep(BROWSER_START);
    Ok(())
}
