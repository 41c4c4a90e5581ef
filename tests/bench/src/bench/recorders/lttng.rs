//! The LTTng-UST baseline: the shim in `lttng/`, built here, and a session daemon of our own.

use super::{Recording, scratch_folder};
use crate::process::{self, is_installed, run};
use anyhow::{Context, Result, ensure};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};
use tempfile::TempDir;

const SOURCES: [(&str, &str); 2] = [
    ("shim.c", include_str!("../../../lttng/shim.c")),
    ("tracepoints.h", include_str!("../../../lttng/tracepoints.h")),
];
const NOBODY: u32 = 65534;

/// Blocking, as THAPI sets it, loses no event; the buffers are large enough that it seldom blocks.
const SESSION_SETUP: [&str; 4] = [
    "enable-channel --userspace --subbuf-size=4M --num-subbuf=8 --blocking-timeout=inf calls",
    "add-context --userspace --channel=calls --type=vtid",
    "enable-event --userspace --channel=calls opencl:*",
    "start",
];

pub struct Lttng {
    daemon: Child,
    home: Home,
}

/// A private `LTTNG_HOME` and the user who works in it.
struct Home {
    folder: TempDir,
    /// Root's daemon ignores `LTTNG_HOME` and serves the whole machine, so root acts as `nobody`.
    other_user: Option<u32>,
}

impl Home {
    fn hand_over(&self, path: &Path) -> io::Result<()> {
        std::os::unix::fs::chown(path, self.other_user, self.other_user)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let folder = self.folder.path();
        command.current_dir(folder).env("LTTNG_HOME", folder);
        if let Some(id) = self.other_user {
            command.uid(id).gid(id).env("HOME", folder).env("XDG_CACHE_HOME", folder);
        }
        command
    }

    fn client(&self, words: &str) -> Command {
        let mut command = self.command("lttng");
        // A member of the real tracing group would be sent to the machine's daemon.
        command.args(["--no-sessiond", "--group=cltap-bench-none"]).args(words.split(' '));
        command
    }
}

impl Lttng {
    /// Says what this machine lacks for the baseline.
    pub fn find_parts() -> Result<(), String> {
        for tool in ["lttng", "lttng-sessiond", "babeltrace2", "cc"] {
            if !is_installed(tool) {
                return Err(format!("{tool} is not installed"));
            }
        }
        for header in ["lttng/tracepoint.h", "CL/cl.h"] {
            run(Command::new("cc").args(["-M", "-xc", "/dev/null", "-include", header]))
                .map_err(|_| format!("{header} is not installed"))?;
        }
        Ok(())
    }

    pub fn start(workload: &Path) -> Result<Self> {
        // SAFETY: `geteuid` has no preconditions.
        let is_root = unsafe { libc::geteuid() } == 0;
        let home = Home { folder: scratch_folder()?, other_user: is_root.then_some(NOBODY) };
        let folder = home.folder.path();
        for (name, text) in SOURCES {
            fs::write(folder.join(name), text)?;
        }
        let build = "-O2 -shared -fPIC -I. shim.c -o shim.so -llttng-ust -ldl";
        run(Command::new("cc").current_dir(folder).args(build.split(' ')))?;
        // `nobody` may be unable to reach the original.
        fs::copy(workload, folder.join("workload"))?;
        for name in ["shim.so", "workload", "."] {
            home.hand_over(&folder.join(name))?;
        }

        let mut command = home.command("lttng-sessiond");
        command.args(["--no-kernel", "--quiet"]).stdin(Stdio::null()).stdout(Stdio::null());
        // SAFETY: `prctl` is safe between fork and exec. It stops the daemon even if we are killed.
        unsafe {
            command.pre_exec(|| match libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            });
        }
        let daemon = command.spawn().context("cannot start lttng-sessiond")?;
        let lttng = Self { daemon, home };
        lttng.wait_until_ready()?;
        Ok(lttng)
    }

    fn wait_until_ready(&self) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(20);
        while let Err(error) = run(&mut self.home.client("list")) {
            process::ensure_not_interrupted()?;
            ensure!(Instant::now() < deadline, "lttng-sessiond does not answer: {error}");
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    pub fn record(&self, mode: &str) -> Result<Recording> {
        let folder = TempDir::new_in(&self.home.folder)?;
        self.home.hand_over(folder.path())?;
        run(self.home.client("create --output").arg(folder.path()))?;
        let recording = self.run_in_session(mode, folder);
        // Waits until the trace is on disk.
        run(&mut self.home.client("destroy --all"))?;
        let recording = recording?;
        recording.ensure_holds_every_call("LTTng", count_events(&recording)? / 2)?;
        Ok(recording)
    }

    fn run_in_session(&self, mode: &str, folder: TempDir) -> Result<Recording> {
        for words in SESSION_SETUP {
            run(&mut self.home.client(words))?;
        }
        let home = self.home.folder.path();
        let mut command = self.home.command(home.join("workload"));
        command
            .env("LD_PRELOAD", home.join("shim.so"))
            .env("LTTNG_UST_ALLOW_BLOCKING", "1")
            .env("LTTNG_UST_REGISTER_TIMEOUT", "20000");
        Recording::make(&mut command, mode, folder)
    }
}

impl Drop for Lttng {
    fn drop(&mut self) {
        // Not SIGKILL, which would leave its consumer daemon no time to be stopped.
        // SAFETY: the child is not yet reaped, so the id is still its own.
        unsafe { libc::kill(self.daemon.id() as libc::pid_t, libc::SIGTERM) };
        let _ = self.daemon.wait();
    }
}

fn babeltrace(recording: &Recording, sink: &[&str]) -> Result<process::Finished> {
    run(Command::new("babeltrace2").arg(recording.folder.path()).args(sink))
}

/// How long babeltrace2 takes to decode the trace and do nothing with it.
pub fn decode_ns(recording: &Recording) -> Result<f64> {
    Ok(babeltrace(recording, &["--output-format=dummy"])?.wall_ns)
}

fn count_events(recording: &Recording) -> Result<u64> {
    let counter = ["--component=sink.utils.counter", "--params=step=+0"];
    let report = io::read_to_string(babeltrace(recording, &counter)?.stdout)?;
    let count = |kind: &str| -> Result<u64> {
        let number = report.lines().find_map(|line| Some(line.split_once(kind)?.0));
        Ok(number.with_context(|| format!("babeltrace2 counted no{kind}s"))?.trim().parse()?)
    };
    let losses = count(" Discarded event message")? + count(" Discarded packet message")?;
    ensure!(losses == 0, "LTTng discarded events");
    count(" Event message")
}
