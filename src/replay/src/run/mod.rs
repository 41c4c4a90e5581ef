//! The child process: it loads the driver and takes a plan's steps. It talks to its parent through
//! files in a private folder, which outlast a crash.

mod ahead;
mod driver;
mod host;
mod lanes;
mod machine;
mod marshal;
mod objects;
mod prepared;

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapMut;
use serde::{Deserialize, Serialize};

use self::driver::Driver;
pub use self::driver::{Loader, choose};
use self::machine::Machine;
use crate::plan::Memory;
use crate::{Device, Difference, Options, Plan, sys};

/// The variable that makes a process a child, and names the folder.
pub const FOLDER: &str = "CLTAP_REPLAY_FOLDER";
pub const JOB: &str = "job";
pub const PROGRESS: &str = "progress";
pub const VERDICT: &str = "verdict";

/// Why a replay cannot go on.
pub type Stopped<T> = Result<T, String>;

#[derive(Default, Serialize, Deserialize)]
pub struct Job {
    /// `None` only lists the devices.
    pub plan: Option<Plan>,
    pub options: Options,
    /// The device, if it has been chosen.
    pub device: Option<Device>,
    /// What to fill new memory with.
    pub mark: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Verdict {
    pub devices: Vec<Device>,
    pub device: Option<Device>,
    pub calls: u64,
    pub reads: u64,
    pub differences: Vec<Difference>,
    pub remarks: Vec<String>,
    pub saved: Vec<(String, Option<Memory>)>,
    pub stopped: Option<String>,
    /// The child has done its work, and it was all of the plan.
    pub is_final: bool,
    pub ran_to_the_end: bool,
}

impl Verdict {
    fn publish(&self, folder: &Path) {
        let draft = folder.join("draft");
        // Without a verdict, the parent reports how the child ended.
        _ = (serde_json::to_vec(self).map_err(io::Error::from))
            .and_then(|json| fs::write(&draft, json))
            .and_then(|()| fs::rename(&draft, folder.join(VERDICT)));
    }

    fn conclude(&mut self, folder: &Path, outcome: Stopped<()>) -> ! {
        (self.stopped, self.is_final) = (outcome.err(), true);
        self.publish(folder);
        std::process::exit(0)
    }
}

pub fn saved_path(folder: &Path, index: usize) -> PathBuf {
    folder.join(format!("saved-{index}"))
}

/// A count of steps, and the latest one's call and function, in memory that both processes share.
pub struct Progress(MmapMut);

impl Progress {
    pub fn create(path: &Path) -> io::Result<Progress> {
        fs::write(path, [0; 24])?;
        Progress::open(path)
    }

    fn open(path: &Path) -> io::Result<Progress> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        // SAFETY: the file is private, and nothing shortens it.
        unsafe { memmap2::MmapOptions::new().len(24).map_mut(&file) }.map(Progress)
    }

    fn words(&self) -> &[AtomicU64; 3] {
        // SAFETY: the mapping is aligned and long enough, and is only used atomically.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn enter(&self, seq: u64, function: usize) {
        for (word, value) in self.words().iter().zip([self.steps() + 1, seq, function as u64]) {
            word.store(value, Ordering::Relaxed);
        }
    }

    pub fn steps(&self) -> u64 {
        self.words()[0].load(Ordering::Relaxed)
    }

    pub fn place(&self) -> (u64, usize) {
        let [_, seq, function] = self.words().each_ref().map(|word| word.load(Ordering::Relaxed));
        (seq, function as usize)
    }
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
    let file = File::open(folder.join(JOB)).map_err(|error| error.to_string())?;
    let job: Job = serde_json::from_reader(BufReader::new(file)).map_err(|e| e.to_string())?;
    let loader = Loader::open()?;
    let Some(plan) = job.plan else {
        verdict.devices = loader.devices();
        return Ok(());
    };
    let plan = Arc::new(plan);
    let steps = plan.steps().and_then(ahead::ahead).map_err(|error| error.to_string())?;
    let device = match job.device {
        Some(device) => device,
        None => choose(loader.devices(), job.options.device.as_deref(), &plan)?,
    };
    let driver = Driver::open(loader, device)?;
    let machine = Machine::new(folder, plan, job.options, job.mark, driver, steps);
    lanes::run(Box::new(machine.map_err(|error| error.to_string())?))
}
