//! Finds the traces of a run's processes and checks them as they grow.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cltap_config::{OnStall, Settings, launcher};
use cltap_hazards::{Checker, Likeness, Vitals};
use cltap_trace::{Ending, Error, HeadStart, Trace};

use super::finish::{self, Finished};
use super::output::Output;
use super::truncation;
use crate::progress::Progress;
use crate::sys;

/// Ended processes wait for the run's end, which may tell how they ended. Past this many, the
/// oldest does not, so that a run of thousands of processes needs no more memory or descriptors.
const MAX_WAITING: usize = 8;
/// The memory for what is compressed while processes run: about eight million calls.
const MAX_HEAD_START: usize = 32 << 20;

pub struct Followed {
    pub path: PathBuf,
    pub checker: Checker,
    pub ending: Option<Ending>,
    pub head_start: HeadStart,
}

impl Followed {
    pub fn trace(&mut self) -> &mut Trace {
        self.checker.reader().trace_mut()
    }

    /// Keeps the time for calls that hang. `folder` is the run's.
    fn watch(&mut self, folder: &Path) {
        let pid = self.trace().pid();
        let vitals = || {
            // In another namespace, its id would be someone else's.
            if !sys::has_variable(pid, folder.as_os_str()) {
                return Vitals::default();
            }
            Vitals {
                is_stopped: sys::is_stopped(pid),
                processor_time: cltap_trace::processor_time(pid),
                has_work_elsewhere: sys::has_work_elsewhere(pid),
            }
        };
        if let Some(sighting) = self.checker.watch(vitals) {
            _ = self.checker.reader().trace().record_sighting(&self.path, sighting);
        }
    }

    /// Follows the trace to the run's name, which its process takes at its first call.
    pub fn locate(&mut self, output: &Output) {
        if let Some(name) = output.name().filter(|name| self.trace().is_at(name)) {
            self.path = name.into();
            output.note_taken();
        }
    }

    /// Whether it has ended with its drivers started, and without a call.
    fn is_blank(&mut self) -> bool {
        /// More than such a trace has.
        const STEPS: usize = 1000;
        self.checker.catch_up(true);
        !self.trace().is_live() && !self.checker.take_steps(STEPS) && self.checker.is_blank()
    }
}

pub struct Follower<'a> {
    folder: &'a Path,
    pub output: &'a Output,
    pub settings: &'a Settings,
    /// Oldest first.
    pub followed: Vec<Followed>,
    pub finished: Vec<Finished>,
    processes: usize,
    /// A process has ended without a call, since there was no platform to call.
    pub lacked_platform: bool,
    /// Which process each finding was first printed for. Other processes' equal ones are not.
    announced: HashMap<Likeness, u32>,
}

impl<'a> Follower<'a> {
    pub fn new(folder: &'a Path, output: &'a Output, settings: &'a Settings) -> Follower<'a> {
        Follower {
            folder,
            output,
            settings,
            followed: Vec::new(),
            finished: Vec::new(),
            processes: 0,
            lacked_platform: false,
            announced: HashMap::new(),
        }
    }

    /// How many have called OpenCL, with a trace or without.
    pub fn processes(&self) -> usize {
        self.processes
    }

    /// The run's processes that are still there and have no trace, each as `name (pid 7)`. They get
    /// `patience` to end, since helpers often outlive their program by a moment.
    pub fn left_running(&mut self, patience: Duration) -> Vec<String> {
        let deadline = Instant::now() + patience;
        let mut running = sys::processes_with_variable(self.folder.as_os_str());
        while !running.is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
            running = sys::processes_with_variable(self.folder.as_os_str());
        }
        // In this order, none can begin a trace and end unseen.
        self.discover();
        for followed in &mut self.followed {
            let trace = followed.trace();
            running.retain(|(pid, _)| *pid != trace.pid() || !trace.is_live());
        }
        running.iter().map(|(pid, name)| format!("{name} (pid {pid})")).collect()
    }

    pub fn discover(&mut self) {
        let entries =
            fs::read_dir(self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut announcements: Vec<_> = entries
            .filter(|path| path.extension() == Some(launcher::ANNOUNCEMENT.as_ref()))
            .collect();
        announcements.sort();
        for announcement in announcements {
            // SAFETY: the library wrote a path's bytes.
            let path = PathBuf::from(unsafe {
                OsString::from_encoded_bytes_unchecked(fs::read(&announcement).unwrap_or_default())
            });
            _ = fs::remove_file(&announcement);
            self.processes += 1;
            let (path, trace) = self.open(path, &announcement);
            match trace.and_then(|trace| Checker::new(trace, &self.settings.suppress)) {
                Ok(checker) => self.add(Followed {
                    path,
                    checker,
                    ending: None,
                    head_start: HeadStart::default(),
                }),
                Err(_) if path.as_os_str().is_empty() => {}
                Err(error) => {
                    let was_truncated = truncation::shows_in(Err(&error));
                    let report = Err(error);
                    self.finished.push(Finished { path, report, packed: None, was_truncated })
                }
            }
        }
        self.followed.iter_mut().for_each(|followed| followed.locate(self.output));
    }

    /// The trace that was announced at `path`, and where it is by now.
    fn open(&self, path: PathBuf, announcement: &Path) -> (PathBuf, Result<Trace, Error>) {
        let opened = Trace::open(&path);
        let Some(name) = self.output.name() else { return (path, opened) };
        // After the move and an `exec`, another trace may be at `path`.
        let has_moved = || announcement.with_extension(launcher::MOVED).exists();
        let is_moving = || {
            let announcer = announcement.file_stem().unwrap_or_default().to_string_lossy();
            let is_its = |trace: Trace| announcer.ends_with(&format!("-{}", trace.pid()));
            let is_gone = !path.as_os_str().is_empty() && !path.exists();
            is_gone && Trace::open(name).is_ok_and(is_its)
        };
        let is_at_name = (opened.is_err() && is_moving()) || has_moved();
        if !is_at_name {
            return (path, opened);
        }
        self.output.note_taken();
        (name.into(), Trace::open(name))
    }

    /// Removes the traces that were begun in case a driver hung as it started, and got no call.
    pub fn forget_blanks(&mut self) {
        let blanks: Vec<_> = self.followed.extract_if(.., Followed::is_blank).collect();
        blanks.into_iter().for_each(|blank| self.forget(blank));
    }

    fn forget(&mut self, blank: Followed) {
        self.processes -= 1;
        self.lacked_platform |= !blank.checker.has_platform();
        // Windows removes no file that is open.
        drop(blank.checker);
        _ = fs::remove_file(blank.path);
    }

    fn add(&mut self, mut new: Followed) {
        let mut ended = Vec::new();
        for (position, old) in self.followed.iter_mut().enumerate() {
            if old.trace().pid() == new.trace().pid() {
                old.ending.get_or_insert(Ending::Replaced);
            }
            if !old.trace().is_live() {
                ended.push(position);
            }
        }
        if ended.len() >= MAX_WAITING {
            let mut oldest = self.followed.remove(ended[0]);
            oldest.locate(self.output);
            if oldest.is_blank() {
                self.forget(oldest);
            } else {
                self.finished.push(finish::one(oldest, self.settings, &Progress::default()));
            }
        }
        self.followed.push(new);
    }

    /// Does a little of the work on each trace, and prints the errors, warnings and stalls of
    /// processes that are still running. Gives whether there is more.
    pub fn follow(&mut self) -> bool {
        self.discover();
        let mut behind = false;
        for followed in &mut self.followed {
            let was_live = followed.trace().is_live();
            behind |= followed.checker.follow();
            if followed.trace().is_live() {
                followed.watch(self.folder);
                // It is about to be killed, and the end prints its stall once, as that leaves it.
                if self.settings.on_stall == OnStall::Kill && followed.checker.is_stalled() {
                    continue;
                }
                let pid = followed.trace().pid();
                let news = followed.checker.announce_if(|finding| {
                    *self.announced.entry(finding.likeness()).or_insert(pid) == pid
                });
                _ = io::stderr().write_all(news.as_bytes());
            } else if was_live && sys::is_running(followed.trace().pid()) {
                followed.ending.get_or_insert(Ending::Replaced);
            }
        }
        behind || self.compress()
    }

    /// Only once the checks have caught up, since findings are waited for. Gives whether there is more.
    fn compress(&mut self) -> bool {
        // Most captures stay uncompressed.
        let share =
            if self.settings.capture { 0 } else { MAX_HEAD_START / self.followed.len().max(1) };
        let work = |one: &mut Followed| one.head_start.work(one.checker.reader().trace(), share);
        self.followed.iter_mut().map(work).fold(false, |more, also| more | also)
    }

    /// Calls `warn`, then ends the process, for each one that is stalled.
    pub fn kill_stalled(&mut self, warn: impl Fn()) {
        for followed in &mut self.followed {
            if followed.checker.is_stalled()
                && followed.trace().is_live()
                && followed.ending.is_none()
            {
                followed.ending = Some(Ending::KilledForStall);
                warn();
                // In another namespace, its id would be someone else's.
                let pid = followed.trace().pid();
                if sys::has_variable(pid, self.folder.as_os_str()) {
                    sys::kill(pid);
                }
            }
        }
    }
}
