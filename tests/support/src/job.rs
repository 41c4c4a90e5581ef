//! Runs a command with a time limit, and leaves no process behind.

use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Far above what any test needs on a loaded machine: it only turns a hang into a failure.
pub(crate) const LIMIT: Duration = Duration::from_secs(180);

pub struct Job(pub Command);

impl Job {
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.0.args(args);
        self
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Job {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Job {
        self.0.envs(variables);
        self
    }

    /// Starts it in a process group of its own, as a shell does.
    pub fn start(mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        self.0
            .stdin(Stdio::null())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        // SAFETY: the child only sets its own signal state, which a background job inherits ignored.
        unsafe {
            self.0.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let child = self
            .0
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("{:?}: {error}", self.0.get_program()));
        let command =
            format!("{:?} {:?}", self.0.get_program(), self.0.get_args().collect::<Vec<_>>());
        Running { child, command, stdout, stderr }
    }

    pub fn run(self) -> Ran {
        self.start().finish()
    }
}

pub struct Running {
    child: Child,
    command: String,
    stdout: File,
    stderr: File,
}

fn content(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

impl Running {
    fn so_far(&mut self) -> Ran {
        let status = self
            .child
            .try_wait()
            .unwrap()
            .map(|s| s.code().unwrap_or_else(|| 128 + s.signal().unwrap()));
        let (bytes, stderr) =
            (content(&self.stdout), String::from_utf8_lossy(&content(&self.stderr)).into());
        Ran {
            command: self.command.clone(),
            status,
            stdout: String::from_utf8_lossy(&bytes).into(),
            bytes,
            stderr,
        }
    }

    /// Waits until `done` says so, or for `limit`.
    fn wait(&mut self, limit: Duration, done: impl Fn(&mut Running) -> bool) -> Ran {
        let deadline = Instant::now() + limit;
        while !done(self) && self.child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(3));
        }
        self.so_far()
    }

    /// Waits until either stream has `text`, and checks that it is still running then.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) -> Ran {
        let ran = self.wait(LIMIT, |running| running.so_far().has(text));
        assert!(ran.has(text) && ran.status.is_none(), "no {text:?} while it ran: {ran}");
        ran
    }

    /// Signals the whole group, as a terminal does.
    pub fn signal_group(&self, signal: i32) {
        // SAFETY: no preconditions.
        unsafe { libc::killpg(self.child.id() as i32, signal) };
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// The status is `None` if it has not ended in time.
    pub fn finish_within(mut self, limit: Duration) -> Ran {
        self.wait(limit, |_| false)
    }

    #[track_caller]
    pub fn finish(self) -> Ran {
        let ran = self.finish_within(LIMIT);
        assert!(ran.status.is_some(), "it hangs: {ran}");
        ran
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.signal_group(libc::SIGKILL);
        _ = self.child.wait();
    }
}

pub struct Ran {
    command: String,
    /// As a shell gives it: 128 + the signal where one ended it.
    pub status: Option<i32>,
    pub stdout: String,
    /// Standard output as it was written.
    pub bytes: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    pub fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Ran {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(self.has(text), "no {text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Ran {
        assert!(!self.has(text), "{text:?} from {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start: String = self.stdout.chars().take(6000).collect();
        write!(
            f,
            "{} gave {:?}\n--- stdout\n{start}\n--- stderr\n{}",
            self.command, self.status, self.stderr
        )
    }
}
