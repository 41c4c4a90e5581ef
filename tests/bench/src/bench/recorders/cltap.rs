//! The `cltap` command, with default settings.

use super::{Recorder, Recording, scratch_folder};
use crate::figure::Measured;
use crate::process::{self, Finished};
use anyhow::{Result, ensure};
use cltap_bench::LAST_CALL;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const TRACE: &str = "trace.cltap";
pub const RAW_TRACE: &str = "raw.cltap";
const CONFIG: &str = "fixes.toml";
/// Gives the workarounds that need settings something to do.
const FIX_SECTIONS: &str = "override-info.CL_DEVICE_NAME = 'fixed'\n\
    build-options.add = '-w'\ndevice-filter.first = 'gpu'\nlocal-size.size = 'auto'\n\
    replace-source = { contains = 'absent', with = '' }";

pub struct Cltap(PathBuf);

#[derive(serde::Deserialize)]
struct DumpedCall {
    repeat: u64,
}

/// Runs in the trace's folder and without `CLTAP_*`, away from the caller's own settings.
fn without_settings(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CLTAP_") {
            command.env_remove(name);
        }
    }
    command
}

impl Cltap {
    pub fn find(path: &Path) -> Measured<Self> {
        path.canonicalize().map(Self).map_err(|_| format!("no {}", path.display()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn command(&self, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = without_settings(&self.0, folder);
        command.args(arguments);
        command
    }

    /// `cltap run OPTIONS`, up to the program's name.
    pub fn run(&self, via: Recorder, folder: &Path, options: &[&str]) -> Command {
        let mut command = self.command(folder, &["run", "-o", TRACE, "--via", &via.name()]);
        command.args(options).arg("--");
        command
    }

    pub fn record(
        &self,
        via: Recorder,
        options: &[&str],
        workload: &Path,
        mode: &str,
    ) -> Result<Recording> {
        let folder = scratch_folder()?;
        let mut run = self.run(via, folder.path(), options);
        // Only a file that is named may change the program's code.
        if options.contains(&"--fix") {
            fs::write(folder.path().join(CONFIG), FIX_SECTIONS)?;
            run.env("CLTAP_CONFIG", folder.path().join(CONFIG));
        }
        let recording = Recording::make(run.arg(workload), mode, folder)?;
        if !options.contains(&"--no-record") {
            let count = self.count(recording.folder.path(), LAST_CALL)?;
            ensure!(
                count == 1,
                "{via} {options:?} recorded the one {LAST_CALL} of `{mode}` {count} times"
            );
        }
        Ok(recording)
    }

    /// A capture without `cltap run`. It is packed, and [`RAW_TRACE`] is as it was before.
    pub fn capture_by_hand(&self, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let script = format!(r#"eval "$("$0" env --capture -o {RAW_TRACE})" && exec "$@""#);
        let mut shell = without_settings("sh".as_ref(), folder.path());
        let recording =
            Recording::make(shell.args(["-c", &script]).arg(&self.0).arg(workload), mode, folder)?;
        let folder = recording.folder.path();
        fs::copy(folder.join(RAW_TRACE), folder.join(TRACE))?;
        self.read(&recording, "pack")?;
        self.ensure_complete(&recording).map(|()| recording)
    }

    /// Fails unless every result equals the recording's.
    pub fn replay(&self, folder: &Path) -> Result<Finished> {
        process::run(&mut self.command(folder, &["replay", TRACE]))
    }

    /// A run of launches with `--profile`, each of which must get its times.
    pub fn profile(&self, via: Recorder, workload: &Path, mode: &str) -> Result<Recording> {
        let recording = self.record(via, &["--profile"], workload, mode)?;
        let stats = ["stats", TRACE, "--format", "json"];
        let stats = process::run(&mut self.command(recording.folder.path(), &stats))?.stdout;
        let kernel = &serde_json::from_reader::<_, serde_json::Value>(stats)?["kernels"][0];
        let (launches, timed) = (&kernel["launches"], &kernel["device"]["count"]);
        ensure!(
            launches.is_u64() && timed == launches,
            "{timed} of {launches} launches have times"
        );
        Ok(recording)
    }

    /// Runs `cltap WORDS TRACE` and throws its output away, so that the disk is not measured.
    pub fn read(&self, recording: &Recording, words: &str) -> Result<Finished> {
        let words: Vec<_> = words.split(' ').chain([TRACE]).collect();
        let nowhere = fs::File::options().write(true).open("/dev/null")?;
        process::run_into(&mut self.command(recording.folder.path(), &words), nowhere)
    }

    /// Runs with workarounds and no trace. The device's new name shows that the library was in.
    pub fn ship(
        &self,
        via: Recorder,
        workload: &Path,
        mode: &str,
        fixes: &str,
    ) -> Result<Recording> {
        let fixes = format!("override-info,{fixes}");
        let recording = self.record(via, &["--no-record", "--fix", &fixes], workload, mode)?;
        ensure!(recording.outcome.device == "fixed", "{via} applied no workaround to `{mode}`");
        Ok(recording)
    }

    /// The calls that match the glob `functions` in the trace in `folder`.
    pub fn count(&self, folder: &Path, functions: &str) -> Result<u64> {
        let dump = ["dump", TRACE, "--format", "jsonl", "--function", functions];
        let lines = process::run(&mut self.command(folder, &dump))?.stdout;
        let calls = serde_json::Deserializer::from_reader(lines).into_iter::<DumpedCall>();
        calls.map(|call| Ok(call?.repeat)).sum()
    }

    /// Dumps the whole trace, which is too slow to do for each run.
    pub fn ensure_complete(&self, recording: &Recording) -> Result<()> {
        recording.ensure_holds_every_call("cltap", self.count(recording.folder.path(), "*")?)
    }

    pub fn view(&self, recording: &Recording) -> Command {
        self.command(recording.folder.path(), &["view", TRACE, "--no-open"])
    }

    pub fn check(&self, recording: &Recording) -> Result<Finished> {
        process::run(&mut self.command(recording.folder.path(), &["check", TRACE]))
    }
}
