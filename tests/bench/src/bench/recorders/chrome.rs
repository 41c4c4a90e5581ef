//! The Chrome call log of Intel's Intercept Layer: names and times, its cheapest log.

use super::{Recording, scratch_folder};
use crate::figure::Measured;
use anyhow::{Context, Result, ensure};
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

    /// A run with the Intercept Layer's `control` on.
    fn run(&self, control: &str, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let mut command = Command::new(workload);
        command
            .env("LD_PRELOAD", &self.library)
            .env(control, "1")
            .env("CLI_DumpDir", folder.path())
            // Its own search may find another loader than the other recorders run on.
            .envs(self.loader.iter().map(|loader| ("CLI_OpenCLFileName", loader)));
        Recording::make(&mut command, mode, folder)
    }

    /// A run with only its totals of device time by kernel, and no log of single commands.
    pub fn time_devices(&self, workload: &Path, mode: &str) -> Result<Recording> {
        let recording = self.run("CLI_DevicePerformanceTiming", workload, mode)?;
        let report =
            std::fs::read_to_string(recording.folder.path().join("clintercept_report.txt"));
        let timed = report.is_ok_and(|report| report.contains("Device Performance Timing Results"));
        ensure!(timed, "the Intercept Layer reported no device times");
        Ok(recording)
    }

    pub fn record(&self, workload: &Path, mode: &str) -> Result<Recording> {
        let recording = self.run("CLI_ChromeCallLogging", workload, mode)?;
        let log = recording.folder.path().join("clintercept_trace.json");
        let log = File::open(log).context("the Intercept Layer wrote no log")?;
        let mut calls = 0;
        for line in BufReader::new(log).lines() {
            calls += u64::from(line?.starts_with(r#"{"ph":"X""#));
        }
        recording.ensure_holds_every_call("the Intercept Layer", calls)?;
        Ok(recording)
    }
}
