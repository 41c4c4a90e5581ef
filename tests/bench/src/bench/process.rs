//! Runs a command to its end, with its wall time and peak memory.

use anyhow::{Context, Result, ensure};
use std::fs::File;
use std::io::{self, BufReader, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Turns Ctrl-C into an error, so that traces are deleted and the session daemon is stopped.
pub fn catch_interrupts() -> Result<()> {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

pub fn ensure_not_interrupted() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

pub struct Finished {
    pub wall_ns: f64,
    pub peak_resident_bytes: f64,
    /// Left in a file: a child's peak memory starts from ours, which must stay small.
    pub stdout: BufReader<File>,
    pub stderr: File,
}

pub fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// Fails, with the command's own words, unless it exits with 0.
pub fn run(command: &mut Command) -> Result<Finished> {
    run_into(command, tempfile::tempfile()?)
}

/// [`run`] with this standard output.
pub fn run_into(command: &mut Command, stdout: File) -> Result<Finished> {
    finish(command, stdout, &[0])
}

/// [`run`] for a command that succeeds with any of these statuses.
pub fn run_accepting(command: &mut Command, statuses: &[i32]) -> Result<Finished> {
    finish(command, tempfile::tempfile()?, statuses)
}

fn finish(command: &mut Command, mut stdout: File, statuses: &[i32]) -> Result<Finished> {
    ensure_not_interrupted()?;
    let mut stderr = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let start = Instant::now();
    let pid = command.spawn().with_context(|| format!("cannot start {command:?}"))?.id();
    let (status, usage) = wait(pid)?;
    let wall_ns = start.elapsed().as_nanos() as f64;
    stdout.rewind()?;
    stderr.rewind()?;
    let succeeded = status.code().is_some_and(|code| statuses.contains(&code));
    ensure!(succeeded, "{command:?}: {status}\n{}", io::read_to_string(stderr)?.trim_end());
    Ok(Finished {
        wall_ns,
        peak_resident_bytes: usage.ru_maxrss as f64 * 1024.0,
        stdout: BufReader::new(stdout),
        stderr,
    })
}

fn wait(pid: u32) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain numbers.
    let mut usage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals. Our signal handlers restart the call.
    if unsafe { libc::wait4(pid as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((ExitStatus::from_raw(status), usage))
}
