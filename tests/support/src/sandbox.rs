//! A folder to run in, with its own choice of drivers.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::build::{POCL, quirk_driver, target};
use crate::wine::Claim;
use crate::{Job, Ran};

/// The values of `--via`.
pub const MODES: [&str; 5] = ["auto", "layer", "icd", "preload", "dropin"];

pub struct Sandbox {
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    pub(crate) claim: Option<Claim>,
}

impl Sandbox {
    /// With only these drivers registered, in `vendors/`.
    pub fn with_drivers(libraries: &[&str]) -> Sandbox {
        let sandbox =
            Sandbox { folder: tempfile::tempdir().unwrap(), variables: Vec::new(), claim: None };
        fs::create_dir(sandbox.path("vendors")).unwrap();
        for (index, library) in libraries.iter().enumerate() {
            sandbox.write(&format!("vendors/{index}.icd"), format!("{library}\n"));
        }
        let (vendors, cache) = (sandbox.path("vendors/"), target().join("test-cache"));
        sandbox.env("OCL_ICD_VENDORS", vendors.display()).env("XDG_CACHE_HOME", cache.display())
    }

    pub fn pocl() -> Sandbox {
        Sandbox::with_drivers(&[POCL])
    }

    /// On the quirk driver, with this comma list of bugs.
    pub fn quirk(bugs: &str) -> Sandbox {
        Sandbox::with_drivers(&[&quirk_driver()]).env("QUIRK", bugs)
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Sandbox {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    /// The names of the traces in the folder.
    pub fn traces(&self) -> Vec<String> {
        let names =
            fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<String> = names.map(|name| name.to_string_lossy().into()).collect();
        names.retain(|name| name.ends_with(".cltap"));
        names.sort();
        names
    }

    /// A command that runs here, untouched by the developer's own OpenCL settings.
    pub fn command(&self, program: &str) -> Job {
        let mut command = Command::new(program);
        let is_ours = |name: &str| {
            ["CLTAP_", "OCL_ICD_", "OPENCL_", "QUIRK"].iter().any(|prefix| name.starts_with(prefix))
        };
        std::env::vars_os()
            .filter(|(name, _)| is_ours(&name.to_string_lossy()))
            .for_each(|(name, _)| _ = command.env_remove(name));
        command.current_dir(self.folder.path()).env("CLTAP", target().join("cltap"));
        Job(command).envs(self.variables.clone())
    }

    /// A program of the sandbox's system.
    pub fn program(&self, program: &str) -> Job {
        if self.claim.is_some() { self.windows(program) } else { self.command(program) }
    }

    /// A shell script, in which `$CLTAP` is the command.
    pub fn shell(&self, script: &str) -> Job {
        self.command("sh").args(["-c", script])
    }

    /// `cltap` with these blank-separated words.
    pub fn cltap(&self, words: &str) -> Job {
        self.command(target().join("cltap").to_str().unwrap()).args(words.split_whitespace())
    }

    /// `cltap run -o t.cltap OPTIONS -- COMMAND`, which under Wine is `cltap.exe`.
    pub fn trace(&self, options: &str, command: &[&str]) -> Ran {
        let cltap = if self.claim.is_some() { Sandbox::cltap_exe } else { Sandbox::cltap };
        cltap(self, &format!("run -o t.cltap {options} --")).args(command).run()
    }

    /// `dump --format jsonl`; `trace` may be followed by filters.
    #[track_caller]
    pub fn calls(&self, trace: &str) -> Vec<Value> {
        let dump = self.cltap(&format!("dump --format jsonl {trace}")).run().exits(0);
        dump.stdout
            .lines()
            .map(|line| {
                serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))
            })
            .collect()
    }

    /// The findings in every trace here, each as `severity:id`.
    #[track_caller]
    pub fn findings(&self) -> Vec<String> {
        let report = self.cltap("check --format json").args(self.traces()).run().json();
        let name = |finding: &Value| {
            format!("{}:{}", finding["severity"].as_str().unwrap(), finding["id"].as_str().unwrap())
        };
        report["findings"].as_array().unwrap().iter().map(name).collect()
    }

    /// The errors and warnings among [`Sandbox::findings`].
    #[track_caller]
    pub fn alarms(&self) -> Vec<String> {
        self.findings().into_iter().filter(|finding| !finding.starts_with("note:")).collect()
    }
}
