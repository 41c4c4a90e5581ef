//! Starting other processes, and looking at them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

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
    let mut seen = HashSet::new();
    let mut found = Vec::new();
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
    /// A count, not a deadline, which would also pass while the whole machine is held up.
    const MAX_LOOKS: u32 = 1000;
    for _ in 0..MAX_LOOKS {
        if !is_running(pid) {
            return false;
        }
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
    status_field(pid, 26).and_then(|field| field.parse().ok()).unwrap_or(0)
}

/// Whether a signal or a debugger has stopped it.
pub fn is_stopped(pid: u32) -> bool {
    status_field(pid, 3).is_some_and(|state| state.eq_ignore_ascii_case("T"))
}

/// Whether one of its threads waits for a disk, or a process that it has started is at work.
pub fn has_work_elsewhere(pid: u32) -> bool {
    /// A compiler's driver starts the linker.
    const GENERATIONS: u32 = 3;
    has_thread_in(pid, &["D"], GENERATIONS)
}

/// Whether it has a thread in one of these states, or a descendant has one that is at work.
fn has_thread_in(pid: u32, states: &[&str], generations: u32) -> bool {
    let threads = std::fs::read_dir(about(pid, "task")).into_iter().flatten().flatten();
    let mut threads = threads.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    threads.any(|thread: u32| {
        let children = about(pid, &format!("task/{thread}/children"));
        let children = std::fs::read_to_string(children).unwrap_or_default();
        let mut children = children.split(' ').filter_map(|child| child.parse().ok());
        let is_at_work = |child| has_thread_in(child, &["R", "D"], generations - 1);
        status_field(thread, 3).is_some_and(|state| states.contains(&state.as_str()))
            || (generations > 0 && children.any(is_at_work))
    })
}

/// A field of `stat` from the third on, numbered as its manual does.
fn status_field(pid: u32, number: usize) -> Option<String> {
    let fields = std::fs::read(about(pid, "stat")).ok()?;
    let fields = String::from_utf8_lossy(&fields);
    // The second is a name in parentheses, which may have blanks.
    let from_third = fields.rsplit(") ").next()?;
    from_third.split(' ').nth(number - 3).map(Into::into)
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
