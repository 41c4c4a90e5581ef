//! Runs a task in a child process, with a time limit.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, fs};

use cltap_hazards::describe_ending;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::to_value;

use super::{drivers, probes, session};

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Loads the driver of this name without a loader.
    Load(OsString),
    Attach,
    /// The probe's position, and its device.
    Probe(usize, session::Wanted),
}

pub enum Failure {
    /// The task's own words.
    Said(String),
    /// How it ended, and the last that it wrote to standard error.
    Died(String),
    Hung(Duration),
    CouldNotStart(std::io::Error),
}

/// A predicate, such as `hung for 30 s`.
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Failure::Said(words) => write!(f, "failed: {words}"),
            Failure::Died(how) => f.write_str(how),
            Failure::Hung(time) => write!(f, "hung for {} s", time.as_secs()),
            Failure::CouldNotStart(error) => write!(f, "could not be started: {error}"),
        }
    }
}

pub struct Children {
    pub folder: cltap_trace::private::TemporaryFolder,
    pub time_limit: Duration,
}

impl Children {
    /// An empty value among `variables` removes the variable.
    pub fn run<T: DeserializeOwned>(
        &self,
        task: Task,
        variables: Vec<(String, OsString)>,
    ) -> Result<T, Failure> {
        let answer = self.ask(task, variables).map_err(Failure::CouldNotStart)??;
        let answer: Result<T, String> =
            serde_json::from_slice(&answer).map_err(|error| Failure::Said(error.to_string()))?;
        answer.map_err(Failure::Said)
    }

    fn ask(
        &self,
        task: Task,
        variables: Vec<(String, OsString)>,
    ) -> std::io::Result<Result<Vec<u8>, Failure>> {
        // Drivers print to both streams, so the answer comes in a file.
        let folder = tempfile::tempdir_in(self.folder.path())?;
        let [answer, said] = ["answer", "stderr"].map(|name| folder.path().join(name));
        let mut command = Command::new(env::current_exe()?);
        command.args(["doctor", "--child", &serde_json::to_string(&(task, &answer))?]);
        for key in cltap_config::KEYS.iter() {
            command.env_remove(cltap_config::variable(key));
        }
        command.env("CLTAP_CONFIG", "").env_remove(cltap_config::launcher::FOLDER);
        for (name, value) in variables {
            if value.is_empty() {
                command.env_remove(name)
            } else {
                command.env(name, value)
            };
        }
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(&said)?);
        let mut child = crate::sys::spawn(&mut command)?;
        let began = Instant::now();
        cltap_replay::adopt(&child);
        while child.try_wait()?.is_none() && !answer.exists() && began.elapsed() < self.time_limit {
            std::thread::sleep(Duration::from_millis(2));
        }
        // A driver that has answered may still hang in its exit handlers.
        let ended = child.try_wait()?;
        child.kill()?;
        child.wait()?;
        Ok(fs::read(answer).map_err(|_| match ended {
            Some(status) => {
                let said =
                    String::from_utf8_lossy(&fs::read(said).unwrap_or_default()).into_owned();
                let last_words =
                    said.trim_end().lines().last().map(|line| format!(" after \"{line}\""));
                Failure::Died(describe_ending(status.into()) + &last_words.unwrap_or_default())
            }
            None => Failure::Hung(self.time_limit),
        }))
    }
}

/// The child's side.
pub fn serve(order: &str) -> anyhow::Result<ExitCode> {
    let (task, answer): (Task, PathBuf) = serde_json::from_str(order)?;
    cltap_replay::prepare_child();
    let value = match task {
        Task::Load(library) => to_value(drivers::load(&library)),
        Task::Attach => to_value(session::call_as_if_linked()),
        Task::Probe(probe, device) => to_value(probes::run_one(probe, &device)),
    };
    let draft = answer.with_extension("draft");
    fs::write(&draft, value?.to_string())?;
    fs::rename(draft, answer)?;
    Ok(ExitCode::SUCCESS)
}
