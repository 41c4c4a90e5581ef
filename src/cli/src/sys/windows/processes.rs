//! Children and Ctrl-C.

use std::ffi::OsStr;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cltap_replay::Job;
use cltap_trace::Ending;
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Diagnostics::Debug::CheckRemoteDebuggerPresent;
use windows_sys::Win32::System::Threading::*;

use crate::sys::Limited;

const SIGINT: i32 = 2;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ctrl-C and Ctrl-Break reach every process of the console, so there is nothing to pass on.
extern "system" fn outlive(event: u32) -> i32 {
    INTERRUPTED.store(true, Ordering::Relaxed);
    (event <= CTRL_BREAK_EVENT).into()
}

/// Runs a child, and outlives the Ctrl-C that is meant for it.
pub struct Supervisor(Child);

impl Supervisor {
    pub fn spawn(command: &mut Command) -> io::Result<Supervisor> {
        // SAFETY: the handler may run on any thread.
        unsafe { SetConsoleCtrlHandler(Some(outlive), 1) };
        super::spawn(command).map(Supervisor)
    }

    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Gives how the child ended, or `None` if it runs on after `patience`.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<Ending>> {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.0.as_raw_handle(), patience.as_millis() as u32) };
        Ok(self.0.try_wait()?.map(Ending::from))
    }

    pub fn kill(&mut self) {
        _ = self.0.kill();
    }
}

impl Drop for Supervisor {
    /// From here on Ctrl-C ends cltap itself.
    fn drop(&mut self) {
        // SAFETY: no preconditions.
        unsafe { SetConsoleCtrlHandler(Some(outlive), 0) };
    }
}

/// Runs a command apart from the console's Ctrl-C, and leaves none of its descendants behind.
pub fn run_limited(command: &mut Command, limit: Duration, tick: impl Fn()) -> io::Result<Limited> {
    let job = Job::new()?;
    let began = Instant::now();
    let mut supervisor = Supervisor::spawn(command.creation_flags(CREATE_NEW_PROCESS_GROUP))?;
    job.add(&supervisor.0);
    let outcome = loop {
        match supervisor.wait(Duration::from_millis(100))? {
            _ if INTERRUPTED.load(Ordering::Relaxed) => break Limited::Interrupted(SIGINT),
            Some(ending) => break Limited::Ended(ending),
            None if began.elapsed() > limit => break Limited::TimedOut,
            None => tick(),
        }
    };
    drop(job);
    supervisor.kill();
    supervisor.0.wait().map(|_| outcome)
}

/// A status here has 32 bits, and one that does not fit ends the process at once.
pub fn exit_code(status: i32) -> ExitCode {
    u8::try_from(status).map_or_else(|_| std::process::exit(status), ExitCode::from)
}

/// Here the exit status says it all.
pub fn die_if_asked_by(_signal: i32) {}

/// `cmd` looks in the current folder first, and [`Command`] does not look there at all.
pub fn as_a_shell_finds(program: &OsStr) -> PathBuf {
    let here = ["", ".exe", ".bat", ".cmd"].map(|extension| {
        let mut path = Path::new(".").join(program).into_os_string();
        path.push(extension);
        PathBuf::from(path)
    });
    let is_program = |path: &PathBuf| path.extension().is_some() && path.is_file();
    let is_bare = Path::new(program).components().count() == 1;
    here.into_iter().filter(|_| is_bare).find(is_program).unwrap_or(program.into())
}

pub fn shell(script: &OsStr) -> Command {
    let mut command = Command::new("cmd.exe");
    // With /S, it takes off the outer quotes and leaves the rest as typed.
    let mut line = std::ffi::OsString::from("/D /S /C \"");
    line.extend([script, "\"".as_ref()]);
    command.raw_arg(line);
    command
}

/// No process becomes another program here, so one whose trace has ended is dying.
pub fn is_running(_: u32) -> bool {
    false
}

/// Process ids have no namespaces here, so a live trace's is its process's.
pub fn has_variable(_: u32, _: &OsStr) -> bool {
    true
}

/// A process under a debugger counts as stopped, since nothing tells whether it is at this moment.
pub fn is_stopped(pid: u32) -> bool {
    let mut is_present = 0;
    // SAFETY: the pointer is to a local, and the handle is closed once, after its last use.
    unsafe {
        let process = OpenProcess(PROCESS_QUERY_INFORMATION, 0, pid);
        if !process.is_null() {
            CheckRemoteDebuggerPresent(process, &mut is_present);
            CloseHandle(process);
        }
    }
    is_present != 0
}

pub fn has_work_elsewhere(_: u32) -> bool {
    false
}

/// Windows has no documented way to read another process's environment.
pub fn processes_with_variable(_: &OsStr) -> Vec<(u32, String)> {
    Vec::new()
}

pub fn kill(pid: u32) {
    // SAFETY: nothing else owns the new handle.
    unsafe {
        let process = HandleOrNull::from_raw_handle(OpenProcess(PROCESS_TERMINATE, 0, pid));
        if let Ok(process) = OwnedHandle::try_from(process) {
            TerminateProcess(
                process.as_raw_handle(),
                cltap_config::launcher::STALLED_STATUS.into(),
            );
        }
    }
}

/// Windows tells how busy it is only over a span of time.
pub fn is_saturated() -> bool {
    false
}

/// Lets this thread run only when a core has nothing else to do.
pub fn lower_priority() {
    // SAFETY: no preconditions.
    unsafe { SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_IDLE) };
}

/// Starts `%BROWSER%`, or else what the desktop opens such a file with. Ctrl-C does not reach it.
pub fn open_in_browser(file: &Path) -> io::Result<Child> {
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let mut command = Command::new(browser.unwrap_or("explorer.exe".into()));
    command.arg(file).creation_flags(CREATE_NEW_PROCESS_GROUP);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// A command line to paste into cmd or PowerShell, if there is one for both.
pub fn join_for_shell(words: &[std::ffi::OsString]) -> Option<Vec<u8>> {
    let words: Option<Vec<_>> = words.iter().map(|word| word.to_str()).collect();
    cltap_hazards::join_for_windows(words?).map(Into::into)
}
