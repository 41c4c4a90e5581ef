//! The tools that a workload runs under. Each proves that it recorded, since a recorder that
//! failed to attach would look fastest.

mod chrome;
mod cltap;
mod lttng;

pub use chrome::Chrome;
pub use cltap::{Cltap, RAW_TRACE, TRACE};
pub use lttng::{Lttng, decode_ns};

use crate::process;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use cltap_bench::Outcome;
use std::fmt;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Recorder {
    Untraced,
    Auto,
    Layer,
    Icd,
    Preload,
    Dropin,
    Lttng,
    Chrome,
}

impl Recorder {
    pub fn is_cltap(self) -> bool {
        !matches!(self, Self::Untraced | Self::Lttng | Self::Chrome)
    }

    /// As on the command line; for an attach mode, also the value of `--via`.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no recorder is hidden").get_name().into()
    }
}

impl fmt::Display for Recorder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Untraced => write!(out, "untraced"),
            Self::Lttng => write!(out, "LTTng"),
            Self::Chrome => write!(out, "Chrome log"),
            via => write!(out, "cltap {}", via.name()),
        }
    }
}

/// A finished run. What the recorder wrote is deleted with it.
pub struct Recording {
    pub outcome: Outcome,
    pub folder: TempDir,
}

impl Recording {
    /// Runs `command`, which ends in the workload's path, with the words of `mode`.
    fn make(command: &mut Command, mode: &str, folder: TempDir) -> Result<Self> {
        let finished = process::run(command.args(mode.split(' ')))?;
        let outcome = serde_json::from_reader(finished.stdout)
            .with_context(|| format!("{command:?} printed no measurement"))?;
        Ok(Self { outcome, folder })
    }

    fn ensure_holds_every_call(&self, recorder: &str, recorded: u64) -> Result<()> {
        let made = self.outcome.calls;
        ensure!(recorded >= made, "{recorder} recorded {recorded} of {made} calls");
        Ok(())
    }

    pub fn bytes(&self) -> Result<f64> {
        let mut bytes = 0;
        for entry in walkdir::WalkDir::new(&self.folder) {
            let metadata = entry?.metadata()?;
            if metadata.is_file() {
                bytes += metadata.len();
            }
        }
        Ok(bytes as f64)
    }
}

pub fn scratch_folder() -> Result<TempDir> {
    TempDir::with_prefix("cltap-bench-").context("cannot make a folder for traces")
}

pub fn untraced(workload: &Path, mode: &str) -> Result<Recording> {
    Recording::make(&mut Command::new(workload), mode, scratch_folder()?)
}
