//! Children and signals.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use cltap_trace::Ending;

use crate::sys::Limited;

const PASSED_ON: [i32; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];
/// A signal to the whole process group has reached the program already, and many programs take a
/// second as an order to stop without cleaning up. This gives them time to end first.
const PASS_ON_AFTER: Duration = Duration::from_millis(250);

/// Runs a child, outlives the signals meant for it, and passes them on.
pub struct Supervisor {
    child: Child,
    signals: libc::sigset_t,
    mask_before: libc::sigset_t,
    due: Vec<(Instant, i32)>,
}

impl Supervisor {
    /// Call it before starting threads, which must inherit its signal mask.
    pub fn spawn(command: &mut Command) -> io::Result<Supervisor> {
        let (mut signals, mut mask_before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each set is filled before it is read, and the child only sets its own signal state.
        unsafe {
            libc::sigemptyset(signals.as_mut_ptr());
            PASSED_ON
                .into_iter()
                .chain([libc::SIGCHLD])
                .for_each(|signal| _ = libc::sigaddset(signals.as_mut_ptr(), signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), mask_before.as_mut_ptr());
            // Were it ignored, the child's status would be thrown away.
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let (signals, mask_before) = (signals.assume_init(), mask_before.assume_init());
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                libc::pthread_sigmask(libc::SIG_SETMASK, &mask_before, std::ptr::null_mut());
                Ok(())
            });
            // Reporting and packing must survive a limit on file size.
            let child = command.spawn();
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            child.map(|child| Supervisor { child, signals, mask_before, due: Vec::new() })
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The signal, or -1 after `patience`.
    fn next_signal(&self, patience: Duration) -> (i32, libc::siginfo_t) {
        let timeout = libc::timespec {
            tv_sec: patience.as_secs() as _,
            tv_nsec: patience.subsec_nanos() as _,
        };
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        // SAFETY: the pointers are to locals and to our set, and zeros are a valid `info`.
        unsafe {
            (libc::sigtimedwait(&self.signals, info.as_mut_ptr(), &timeout), info.assume_init())
        }
    }

    fn ending(&mut self) -> io::Result<Option<Ending>> {
        Ok(self.child.try_wait()?.map(Ending::from))
    }

    /// Gives how the child ended, or `None` if it runs on after `patience` at most.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<Ending>> {
        let (signal, info) = self.next_signal(patience);
        // What the terminal sends goes to the whole group, but for a hang-up.
        if PASSED_ON.contains(&signal)
            && (info.si_code != libc::SI_KERNEL || signal == libc::SIGHUP)
        {
            self.due.push((Instant::now() + PASS_ON_AFTER, signal));
        }
        if let Some(ending) = self.ending()? {
            return Ok(Some(ending));
        }
        for (_, signal) in self.due.extract_if(.., |due| due.0 <= Instant::now()) {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::kill(self.child.id() as i32, signal) };
        }
        Ok(None)
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
    }
}

impl Drop for Supervisor {
    /// From here on a new Ctrl-C ends cltap itself; one that was meant for the child does not.
    fn drop(&mut self) {
        let now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointers are to a local and to our sets.
        unsafe {
            while libc::sigtimedwait(&self.signals, std::ptr::null_mut(), &now) > 0 {}
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask_before, std::ptr::null_mut());
        }
    }
}

/// Runs a command apart from the terminal's signals, and leaves none of its process group behind.
pub fn run_limited(command: &mut Command, limit: Duration, tick: impl Fn()) -> io::Result<Limited> {
    let (began, mut supervisor) = (Instant::now(), Supervisor::spawn(command.process_group(0))?);
    let outcome = loop {
        let (signal, _) = supervisor.next_signal(Duration::from_millis(100));
        match supervisor.ending()? {
            _ if PASSED_ON.contains(&signal) => break Limited::Interrupted(signal),
            Some(ending) => break Limited::Ended(ending),
            None if began.elapsed() > limit => break Limited::TimedOut,
            None => tick(),
        }
    };
    // SAFETY: no preconditions; a group's id is not reused while it has a member.
    unsafe { libc::killpg(supervisor.pid() as i32, libc::SIGKILL) };
    supervisor.child.wait().map(|_| outcome)
}

pub fn as_a_shell_finds(program: &OsStr) -> PathBuf {
    program.into()
}

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}

pub fn exit_code(status: i32) -> ExitCode {
    ExitCode::from(status as u8)
}

pub fn shell(script: &OsStr) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(script);
    command
}

fn about(pid: u32, what: &str) -> PathBuf {
    format!("/proc/{pid}/{what}").into()
}

/// False as soon as the process has begun to die.
pub fn is_running(pid: u32) -> bool {
    about(pid, "exe").read_link().is_ok()
}

/// Whether a process was started with this value in its environment.
pub fn has_variable(pid: u32, value: &OsStr) -> bool {
    std::fs::read(about(pid, "environ"))
        .is_ok_and(|all| memchr::memmem::find(&all, value.as_encoded_bytes()).is_some())
}

/// The ids and names of the processes that [`has_variable`] holds for.
///
/// A program often ends just as it has started another. So the search goes on until it has met every
/// process, also one that is forked meanwhile.
pub fn processes_with_variable(value: &OsStr) -> Vec<(u32, String)> {
    /// On a busy machine there are always new processes.
    const MAX_LISTINGS: usize = 5;
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    for _ in 0..MAX_LISTINGS {
        let mut new = all_processes();
        new.retain(|&pid| seen.insert(pid));
        if new.is_empty() {
            break;
        }
        for pid in new.into_iter().filter(|&pid| has_variable_after_exec(pid, value)) {
            if let Ok(name) = std::fs::read(about(pid, "comm")) {
                found.push((pid, String::from_utf8_lossy(&name).trim_end().into()));
            }
        }
    }
    found
}

fn all_processes() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// An `exec` cuts a reading of the environment short, and leaves it empty until the new program is
/// loaded. So "no" counts only if the same program was loaded before and after.
fn has_variable_after_exec(pid: u32, value: &OsStr) -> bool {
    // Some sandboxes give 0 for every process.
    static CAN_TELL: LazyLock<bool> = LazyLock::new(|| start_of_code(std::process::id()) != 0);
    let deadline = Instant::now() + Duration::from_secs(1);
    while is_running(pid) && Instant::now() < deadline {
        let before = start_of_code(pid);
        if has_variable(pid, value) {
            return true;
        }
        if !*CAN_TELL || (before != 0 && start_of_code(pid) == before) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

/// The address of the process's program, or 0 while an `exec` is loading it.
fn start_of_code(pid: u32) -> u64 {
    let fields = std::fs::read(about(pid, "stat")).unwrap_or_default();
    let fields = String::from_utf8_lossy(&fields);
    // It is the 26th. The second is a name in parentheses, which may have blanks.
    let from_third = fields.rsplit(") ").next().unwrap_or_default();
    from_third.split(' ').nth(26 - 3).and_then(|field| field.parse().ok()).unwrap_or(0)
}

pub fn kill(pid: u32) {
    // SAFETY: no preconditions.
    unsafe { libc::kill(pid as i32, libc::SIGKILL) };
}

/// Whether other threads are ready to run on every core at this moment.
pub fn is_saturated() -> bool {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let ready = load.split([' ', '/']).nth(3).and_then(|count| count.parse().ok());
    ready
        .zip(std::thread::available_parallelism().ok())
        .is_some_and(|(ready, cores): (usize, _)| ready > cores.get())
}

/// Lets this thread run only when a core has nothing else to do.
pub fn lower_priority() {
    // SAFETY: the pointer is to a temporary, and zeros are valid parameters.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
}

/// Starts `$BROWSER`, or else what the desktop opens such a file with. Ctrl-C does not reach it.
pub fn open_in_browser(file: &Path) -> io::Result<Child> {
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty());
    let mut command = Command::new(browser.unwrap_or("xdg-open".into()));
    command.arg(file).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

/// A command line to paste into a shell.
pub fn join_for_shell(words: &[std::ffi::OsString]) -> Option<Vec<u8>> {
    let quote = |word: &std::ffi::OsString| {
        // A comma needs no quotes, though the library gives it some.
        let parts =
            word.as_encoded_bytes().split(|&byte| byte == b',').map(shlex::bytes::try_quote);
        Some(parts.collect::<Result<Vec<_>, _>>().ok()?.join(&b','))
    };
    Some(words.iter().map(quote).collect::<Option<Vec<_>>>()?.join(&b' '))
}
