//! The `cltap` command, with default settings.

use super::{Recorder, Recording, scratch_folder};
use crate::figure::Measured;
use crate::process::{self, Finished};
use anyhow::{Result, ensure};
use cltap_bench::LAST_CALL;
use std::path::{Path, PathBuf};
use std::process::Command;

const TRACE: &str = "trace.cltap";

pub struct Cltap(PathBuf);

#[derive(serde::Deserialize)]
struct DumpedCall {
    repeat: u64,
}

impl Cltap {
    pub fn find(path: &Path) -> Measured<Self> {
        path.canonicalize().map(Self).map_err(|_| format!("no {}", path.display()))
    }

    /// Runs in the trace's folder and without `CLTAP_*`, away from the caller's own settings.
    fn command(&self, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.0);
        command.current_dir(folder).args(arguments);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"CLTAP_") {
                command.env_remove(name);
            }
        }
        command
    }

    /// `cltap run`, up to the program's name.
    pub fn run(&self, via: Recorder, folder: &Path) -> Command {
        self.command(folder, &["run", "-o", TRACE, "--via", &via.name(), "--"])
    }

    pub fn record(&self, via: Recorder, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let recording = Recording::make(self.run(via, folder.path()).arg(workload), mode, folder)?;
        let last_calls = self.count(recording.folder.path(), LAST_CALL)?;
        ensure!(
            last_calls == 1,
            "{via} recorded the one {LAST_CALL} of `{mode}` {last_calls} times"
        );
        Ok(recording)
    }

    /// Records with a workaround on, whose own calls of `proof` show that it applied.
    pub fn record_fixed(
        &self,
        via: Recorder,
        workload: &Path,
        mode: &str,
        [fix, proof]: [&str; 2],
    ) -> Result<Recording> {
        let folder = scratch_folder()?;
        let mut run = self.run(via, folder.path());
        let recording = Recording::make(run.env("CLTAP_FIX", fix).arg(workload), mode, folder)?;
        let calls = self.count(recording.folder.path(), proof)?;
        ensure!(calls > 0, "{fix} made no {proof} in `{mode}`");
        Ok(recording)
    }

    /// Records with `--capture`.
    pub fn capture(&self, via: Recorder, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let mut run = self.run(via, folder.path());
        let recording = Recording::make(run.env("CLTAP_CAPTURE", "1").arg(workload), mode, folder)?;
        let last_calls = self.count(recording.folder.path(), LAST_CALL)?;
        ensure!(last_calls == 1, "the capture of `{mode}` stopped early");
        Ok(recording)
    }

    /// Fails unless every result equals the recording's.
    pub fn replay(&self, folder: &Path) -> Result<Finished> {
        process::run(&mut self.command(folder, &["replay", TRACE]))
    }

    /// A run of launches with `--profile`, each of which must get its times.
    pub fn profile(&self, via: Recorder, workload: &Path, mode: &str) -> Result<Recording> {
        let folder = scratch_folder()?;
        let mut command = self.run(via, folder.path());
        let recording =
            Recording::make(command.env("CLTAP_PROFILE", "1").arg(workload), mode, folder)?;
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
        let nowhere = std::fs::File::options().write(true).open("/dev/null")?;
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
        const SECTIONS: &str = "override-info.CL_DEVICE_NAME = 'fixed'\n\
            build-options.add = '-w'\ndevice-filter.first = ''\nlocal-size.size = 'auto'\n\
            replace-source = { contains = 'absent', with = '' }";
        let folder = scratch_folder()?;
        std::fs::write(folder.path().join("cltap.toml"), SECTIONS)?;
        let mut run = self.run(via, folder.path());
        run.env("CLTAP_RECORD", "0").env("CLTAP_FIX", format!("override-info,{fixes}"));
        let recording = Recording::make(run.arg(workload), mode, folder)?;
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
