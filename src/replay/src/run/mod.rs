//! The child process: it loads the driver and takes a plan's steps. It talks to its parent through
//! files in a private folder, which outlast a crash.

mod addresses;
mod ahead;
mod arena;
mod driver;
mod host;
mod layout;
mod machine;
mod marshal;
mod numbers;
mod objects;
mod outputs;
mod prepared;
mod progress;
mod waits;
mod workers;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::ahead::Ahead;
use self::driver::Driver;
pub use self::driver::{Loader, choose};
use self::machine::Machine;
use self::numbers::Numbers;
pub use self::progress::{Progress, ProgressFile, note_crash};
use crate::plan::Memory;
use crate::reruns::OutputDifference;
use crate::{Device, Difference, Options, Plan, sys};

/// The variable that makes a process a child, and names the folder.
pub const FOLDER: &str = "CLTAP_REPLAY_FOLDER";
pub const JOB: &str = "job";
/// Written while the child loads the drivers. The end of its standard input says that it is there.
pub const PLAN: &str = "plan";
pub const PROGRESS: &str = "progress";
pub const VERDICT: &str = "verdict";
/// The exit status of a child that had no room to write its verdict.
pub const NO_VERDICT: i32 = 73;

/// Why a replay cannot go on.
pub type Stopped<T> = Result<T, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    pub options: Options,
    /// The device, if it has been chosen.
    pub device: Option<Device>,
    /// What to fill new memory with.
    pub mark: Option<u8>,
    /// Then it adds nothing of its own to the plan's calls, since that would be recorded too.
    pub is_recorded: bool,
}

impl Job {
    pub fn new(options: &Options, device: Option<Device>, mark: Option<u8>) -> Job {
        Job { options: options.clone(), device, mark, is_recorded: options.record_in.is_some() }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Verdict {
    pub devices: Vec<Device>,
    pub device: Option<Device>,
    pub calls: u64,
    pub reads: u64,
    pub outputs: u64,
    pub works_on_data: bool,
    pub differences: Vec<Difference>,
    pub output_differences: Vec<OutputDifference>,
    pub remarks: Vec<String>,
    pub saved: Vec<(String, Option<Memory>)>,
    pub stopped: Option<String>,
    /// The child has done its work, and it was all of the plan.
    pub is_final: bool,
    pub ran_to_the_end: bool,
}

impl Verdict {
    fn publish(&self, folder: &Path) -> io::Result<()> {
        let draft = folder.join("draft");
        write_json(&draft, self).and_then(|()| fs::rename(&draft, folder.join(VERDICT)))
    }

    fn conclude(&mut self, folder: &Path, outcome: Stopped<()>) -> ! {
        self.stopped = outcome.err();
        self.is_final = true;
        let status = self.publish(folder).map_or(NO_VERDICT, |()| 0);
        // Drivers have exit handlers.
        progress::in_driver(|| std::process::exit(status))
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    fs::write(path, serde_json::to_vec(value)?)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

pub fn saved_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("saved-{index}"))
}

/// In a process that a [`crate::Replayer`] started, does its job and exits. Otherwise does nothing.
pub fn serve_if_child() {
    let Some(folder) = std::env::var_os(FOLDER).map(PathBuf::from) else { return };
    sys::prepare_child();
    let mut verdict = Verdict::default();
    let outcome = serve(&folder, &mut verdict);
    verdict.conclude(&folder, outcome)
}

fn serve(folder: &Path, verdict: &mut Verdict) -> Stopped<()> {
    let job: Job = read_json(&folder.join(JOB)).map_err(|error| error.to_string())?;
    let progress = progress::report_to(&folder.join(PROGRESS)).map_err(|e| e.to_string())?;
    let loader = Loader::open()?;
    let devices = if job.device.is_none() { loader.devices() } else { Vec::new() };
    let plan = io::copy(&mut io::stdin(), &mut io::sink());
    let plan = plan.and_then(|_| read_json::<Option<Plan>>(&folder.join(PLAN)));
    // Without a plan, the job is to list the devices.
    let Some(plan) = plan.map_err(|error| error.to_string())?.map(Arc::new) else {
        verdict.devices = devices;
        return Ok(());
    };
    let device = match job.device.clone() {
        Some(device) => device,
        None => choose(devices, job.options.device.as_deref(), &plan)?,
    };
    let steps = plan.steps().and_then(|steps| Ahead::start(steps, &job, &device));
    let steps = steps.map_err(|error| error.to_string())?;
    let numbers = if job.is_recorded { Numbers::for_recording(&plan)? } else { Numbers::default() };
    let driver = Driver::open(loader, device, numbers, plan.listings)?;
    if plan.needs_cpu && !driver.is_cpu() {
        return Err("the host writes device USM in this capture, so it needs a CPU device".into());
    }
    let machine = Machine::new(folder, plan, job, driver, steps, progress);
    workers::run(Box::new(machine.map_err(|error| error.to_string())?))
}
