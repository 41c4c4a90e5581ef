//! Kernels that we did not write. Each is captured once and timed in replays, so that a machine
//! without the programs needs only the captures.

use super::{ALL_CHECKS, Build, COLD_BUILD, checked_log};
use crate::figure::{Figure, Measured};
use crate::harness::Harness;
use crate::process::{self, Finished};
use crate::recorders::{Cltap, TRACE, scratch_folder};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};
use tempfile::TempDir;

pub struct Program {
    pub title: &'static str,
    file: &'static str,
    words: &'static str,
    /// A last argument, which may have spaces.
    script: Option<&'static str>,
    /// Succeeds if the program is installed.
    probe: &'static str,
}

/// Each launches one kernel five times, on data that packs well.
pub const ALL: [Program; 4] = [
    Program {
        title: "OpenCV's median",
        file: "opencv.cltap",
        words: "/usr/bin/python3 -c",
        script: Some(include_str!("../../../kernels/opencv_median.py")),
        probe: "ls /usr/lib/python3/dist-packages/cv2*",
    },
    Program {
        title: "ffmpeg's unsharp",
        file: "ffmpeg.cltap",
        words: "ffmpeg -v error -init_hw_device opencl=cl:0.0 -filter_hw_device cl \
            -f lavfi -i smptehdbars=size=1280x720:rate=5:duration=1 \
            -vf format=gray,hwupload,unsharp_opencl,hwdownload,format=gray -f null -",
        script: None,
        probe: "command -v ffmpeg",
    },
    Program {
        title: "CLBlast's GEMM",
        file: "clblast.cltap",
        words: "/usr/bin/python3 -c",
        script: Some(include_str!("../../../kernels/clblast_gemm.py")),
        probe: "ls /usr/lib/*/libclblast.so.1 /usr/lib/python3/dist-packages/pyopencl",
    },
    Program {
        title: "clFFT's transform",
        file: "clfft.cltap",
        // In place, the kernel has races, and the time would be that of reporting them.
        words: "clFFT-client -x 1024 -b 1024 -p 4 --outPlace",
        script: None,
        probe: "command -v clFFT-client",
    },
];

/// A program that is built from a cached binary cannot be checked.
const ENVIRONMENT: [(&str, &str); 2] =
    [("OPENCV_OPENCL_DEVICE", ":ALL:"), ("OPENCV_OPENCL_CACHE_ENABLE", "0")];

#[derive(serde::Deserialize)]
struct Stats {
    kernels: Vec<KernelStats>,
}

#[derive(serde::Deserialize)]
struct KernelStats {
    launches: u64,
    device: Option<DeviceTimes>,
}

#[derive(serde::Deserialize)]
struct DeviceTimes {
    count: u64,
    median_ns: f64,
}

/// The kernel that takes the most time, which `stats` lists first.
fn main_kernel(cltap: &Cltap, trace: &Path) -> Result<KernelStats> {
    let mut stats = cltap.command(Path::new("."), &["stats", "--format", "json"]);
    let stats: Stats = serde_json::from_reader(process::run(stats.arg(trace))?.stdout)?;
    stats.kernels.into_iter().next().with_context(|| format!("{} has no launch", trace.display()))
}

pub struct Capture<'a> {
    harness: &'a Harness<'a>,
    path: PathBuf,
    launches: u64,
}

impl Program {
    /// Takes the capture that the folder of captures has, or else puts one there.
    pub fn capture<'a>(&self, harness: &'a Harness) -> Measured<Capture<'a>> {
        let beside = harness.workload.with_file_name("kernel-captures");
        let folder = harness.options.kernel_captures.clone().unwrap_or(beside);
        let path = std::path::absolute(folder.join(self.file)).map_err(anyhow::Error::from);
        let (cltap, path) = (harness.cltap()?, harness.attempt(path)?);
        if !path.exists() {
            if process::run(Command::new("sh").args(["-c", self.probe])).is_err() {
                return Err(format!("no {}, and no program to make it", self.file));
            }
            harness.attempt(scratch_folder().and_then(|scratch| {
                let mut run = cltap.run(harness.attach_mode(), scratch.path(), &["--capture"]);
                run.envs(ENVIRONMENT).args(self.words.split_whitespace()).args(self.script);
                process::run(&mut run)?;
                fs::create_dir_all(&folder)?;
                Ok(fs::copy(scratch.path().join(TRACE), &path)?)
            }))?;
        }
        let launches = harness.attempt(main_kernel(cltap, &path))?.launches;
        Ok(Capture { harness, path, launches })
    }
}

impl Capture<'_> {
    /// Replays under `cltap run OPTIONS`, whose trace is left in the folder.
    fn replay(
        &self,
        options: &[&str],
        variables: &[(&str, &str)],
    ) -> Measured<(Finished, TempDir)> {
        let (harness, cltap) = (self.harness, self.harness.cltap()?);
        let folder = harness.attempt(scratch_folder())?;
        let mut run = cltap.run(harness.attach_mode(), folder.path(), options);
        run.envs(variables.iter().copied()).arg(cltap.path()).arg("replay").arg(&self.path);
        run.args(["--all", "--timeout", "300", "--device", &harness.device]);
        // Status 1 is a difference, and another device rounds in its own way.
        Ok((harness.attempt(process::run_accepting(&mut run, &[0, 1]))?, folder))
    }

    /// The median time on the device. The replay's own transfers would swamp a wall time.
    pub fn launch_ns(&self, checks: Option<&str>) -> Figure {
        let options: Vec<_> = ["--profile"].into_iter().chain(checks).collect();
        let (finished, folder) = self.replay(&options, &[])?;
        if checks.is_some() {
            self.harness.attempt(checked_log(&finished))?;
        }
        let kernel = main_kernel(self.harness.cltap()?, &folder.path().join(TRACE));
        self.harness.attempt(kernel.and_then(|kernel| {
            let (all, path) = (self.launches, self.path.display());
            let times = kernel.device.with_context(|| format!("no launch of {path} was timed"))?;
            ensure!(times.count == all, "{} of {all} launches of {path} were timed", times.count);
            Ok(times.median_ns)
        }))
    }

    pub fn build(&self) -> Measured<Build> {
        let (finished, _) = self.replay(&[ALL_CHECKS], &COLD_BUILD)?;
        self.harness.attempt(checked_log(&finished).and_then(|log| {
            // The replay passes on what its process printed as a part of its own report.
            Build::from_log(&(log + &io::read_to_string(finished.stdout)?))
        }))
    }
}
