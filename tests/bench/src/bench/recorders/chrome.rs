//! The Chrome call log of Intel's Intercept Layer: names and times, its cheapest log.

use super::{Recording, scratch_folder};
use crate::figure::Measured;
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Chrome {
    library: PathBuf,
    loader: Option<String>,
}

impl Chrome {
    pub fn find(library: Option<&Path>, loader: Option<String>) -> Measured<Self> {
        let library = library.ok_or("no --intercept-layer")?;
        let library =
            library.canonicalize().map_err(|error| format!("{}: {error}", library.display()))?;
        Ok(Self { library, loader })
    }

    pub fn record(&self, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let log = folder.path().join("clintercept_trace.json");
        let mut command = Command::new(workload);
        command
            .env("LD_PRELOAD", &self.library)
            .env("CLI_ChromeCallLogging", "1")
            .env("CLI_DumpDir", folder.path())
            // Its own search may find another loader than the other recorders run on.
            .envs(self.loader.iter().map(|loader| ("CLI_OpenCLFileName", loader)));
        let recording = Recording::make(&mut command, mode, folder)?;

        let log = File::open(log).context("the Intercept Layer wrote no log")?;
        let mut calls = 0;
        for line in BufReader::new(log).lines() {
            calls += u64::from(line?.starts_with(r#"{"ph":"X""#));
        }
        recording.ensure_holds_every_call("the Intercept Layer", calls)?;
        Ok(recording)
    }
}
