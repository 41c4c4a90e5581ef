//! Our four kernels, in OpenCL and in CUDA. The programs time whole batches by the wall clock.

use super::{ALL_CHECKS, Build, COLD_BUILD, checked_log};
use crate::figure::{Figure, Measured};
use crate::harness::Harness;
use crate::process::{self, Finished, is_installed};
use crate::recorders::scratch_folder;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

const SOURCES: [(&str, &str); 3] = [
    ("driver.h", include_str!("../../../kernels/driver.h")),
    ("opencl.c", include_str!("../../../kernels/opencl.c")),
    ("twins.cu", include_str!("../../../kernels/twins.cu")),
];
const PROGRAM: &str = "kernels";
/// About how long a run launches for.
const BUDGET_SECONDS: &str = "0.5";
/// A warm-up launch and one more.
const NO_BUDGET: &str = "0";

/// A kernel over `side` by `side` floats.
#[derive(Clone, Copy)]
pub struct Launch {
    pub kernel: &'static str,
    pub side: u32,
}

/// One work-group.
pub const TINY: Launch = Launch { kernel: "saxpy", side: 16 };

/// On a CPU, the sizes are those that take milliseconds.
pub fn launches(is_cpu: bool) -> [Launch; 4] {
    [("saxpy", 2048), ("blur", 1024), ("gemm", 256), ("reduce", 1024)]
        .map(|(kernel, side)| Launch { kernel, side: if is_cpu { side } else { 2048 } })
}

#[derive(serde::Deserialize)]
struct Outcome {
    device: String,
    is_cpu: bool,
    launch_ns: f64,
}

impl Outcome {
    /// Also proves that the run was on the device that the figure is given for.
    fn on(device: &str, finished: Finished) -> Result<Self> {
        // compute-sanitizer writes its own lines among the program's.
        let text = std::io::read_to_string(finished.stdout)?;
        let line = text.lines().find(|line| line.starts_with('{'));
        let outcome: Self = serde_json::from_str(line.context("a kernel printed no time")?)?;
        ensure!(outcome.device.contains(device), "ran on {}, not {device}", outcome.device);
        Ok(outcome)
    }
}

pub struct Program<'a> {
    harness: &'a Harness<'a>,
    folder: TempDir,
}

impl<'a> Program<'a> {
    pub fn opencl(harness: &'a Harness) -> Measured<Self> {
        // Only a package for developers has the loader under its plain name.
        Self::compile(harness, "cc", &["opencl.c", "-l:libOpenCL.so.1", "-lm"])
    }

    pub fn cuda(harness: &'a Harness) -> Measured<Self> {
        Self::compile(harness, "nvcc", &["-arch=native", "twins.cu"])
    }

    fn compile(harness: &'a Harness, compiler: &str, arguments: &[&str]) -> Measured<Self> {
        require(compiler)?;
        harness.attempt(scratch_folder().and_then(|folder| {
            for (name, text) in SOURCES {
                fs::write(folder.path().join(name), text)?;
            }
            let mut command = Command::new(compiler);
            process::run(
                command.current_dir(&folder).args(["-O2", "-o", PROGRAM]).args(arguments),
            )?;
            Ok(Self { harness, folder })
        }))
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(PROGRAM)
    }

    /// `command` is a tool, up to the program's name.
    fn run(&self, command: &mut Command, launch: Launch, budget: &str) -> Result<Finished> {
        process::run(command.arg(self.path()).args([
            launch.kernel,
            &launch.side.to_string(),
            budget,
        ]))
    }

    fn outcome(&self, command: &mut Command, launch: Launch, budget: &str) -> Measured<Outcome> {
        let finished = self.run(command, launch, budget);
        self.harness.attempt(finished.and_then(|ran| Outcome::on(&self.harness.device, ran)))
    }

    pub fn is_on_cpu(&self) -> Measured<bool> {
        Ok(self.outcome(&mut Command::new("env"), TINY, NO_BUDGET)?.is_cpu)
    }

    /// These kernels are correct, so an error in one fails the run.
    fn sanitizer(&self, checks: &str) -> Measured<Command> {
        let (via, options) = (self.harness.attach_mode(), [checks, "--fail-on", "error"]);
        Ok(self.harness.cltap()?.run(via, self.folder.path(), &options))
    }

    /// The time of a launch under `cltap run CHECKS`, or else with no tool at all.
    pub fn launch_ns(&self, launch: Launch, checks: Option<&str>) -> Figure {
        let Some(checks) = checks else {
            return Ok(self.outcome(&mut Command::new("env"), launch, BUDGET_SECONDS)?.launch_ns);
        };
        let finished = self.run(&mut self.sanitizer(checks)?, launch, BUDGET_SECONDS);
        self.harness.attempt(finished.and_then(|finished| {
            checked_log(&finished)?;
            Ok(Outcome::on(&self.harness.device, finished)?.launch_ns)
        }))
    }

    pub fn memcheck_ns(&self, launch: Launch) -> Figure {
        require("compute-sanitizer")?;
        let mut memcheck = Command::new("compute-sanitizer");
        memcheck.args(["--tool", "memcheck", "--error-exitcode", "1"]);
        Ok(self.outcome(&mut memcheck, launch, BUDGET_SECONDS)?.launch_ns)
    }

    pub fn oclgrind_ns(&self, launch: Launch) -> Figure {
        require("oclgrind")?;
        let mut oclgrind = Command::new("oclgrind");
        let finished =
            self.run(oclgrind.args(["--data-races", "--uninitialized"]), launch, NO_BUDGET);
        Ok(self.harness.attempt(finished.and_then(|ran| Outcome::on("Oclgrind", ran)))?.launch_ns)
    }

    pub fn build(&self, launch: Launch) -> Measured<Build> {
        let finished = self.run(self.sanitizer(ALL_CHECKS)?.envs(COLD_BUILD), launch, NO_BUDGET);
        self.harness.attempt(finished.and_then(|ran| Build::from_log(&checked_log(&ran)?)))
    }
}

fn require(tool: &str) -> Measured<()> {
    is_installed(tool).then_some(()).ok_or(format!("{tool} is not installed"))
}
