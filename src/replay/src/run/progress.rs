//! What the child is doing, in memory that it shares with its parent. After a crash or a hang, this
//! is the evidence of whose it was.

use std::cell::Cell;
use std::fs::{self, OpenOptions};
use std::io;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use memmap2::{MmapMut, MmapOptions};

use crate::sys;

/// Any bytes are valid for it, since only the replay's own processes write them.
#[repr(C)]
pub struct Progress {
    steps: AtomicU64,
    /// The latest step's call and function.
    seq: AtomicU64,
    function: AtomicUsize,
    pub unset_user_events: AtomicUsize,
    fault_address: AtomicUsize,
    has_fault_address: AtomicBool,
    pub own_code_crashed: AtomicBool,
    /// The replay is busy with files and comparisons, and waits for no driver.
    pub is_at_own_work: AtomicBool,
    pub has_launched: AtomicBool,
}

impl Progress {
    #[inline]
    pub(super) fn enter(&self, seq: u64, function: usize) {
        self.steps.store(self.steps() + 1, Relaxed);
        self.seq.store(seq, Relaxed);
        self.function.store(function, Relaxed);
    }

    pub(super) fn own_work<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_at_own_work.store(true, Relaxed);
        let result = work();
        self.steps.store(self.steps() + 1, Relaxed);
        self.is_at_own_work.store(false, Relaxed);
        result
    }

    pub fn steps(&self) -> u64 {
        self.steps.load(Relaxed)
    }

    /// The address whose use ended the process, if one did and the system has said which.
    pub fn fault_address(&self) -> Option<u64> {
        self.has_fault_address.load(Relaxed).then(|| self.fault_address.load(Relaxed) as u64)
    }

    pub fn place(&self) -> (u64, usize) {
        (self.seq.load(Relaxed), self.function.load(Relaxed))
    }
}

pub struct ProgressFile(MmapMut);

impl ProgressFile {
    pub fn create(path: &Path) -> io::Result<ProgressFile> {
        fs::write(path, [0; size_of::<Progress>()])?;
        ProgressFile::open(path)
    }

    fn open(path: &Path) -> io::Result<ProgressFile> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        // SAFETY: the file is private, and nothing shortens it.
        unsafe { MmapOptions::new().len(size_of::<Progress>()).map_mut(&file) }.map(ProgressFile)
    }

    pub fn get(&self) -> &Progress {
        // SAFETY: the mapping is aligned and long enough, and is only used atomically.
        unsafe { &*self.0.as_ptr().cast() }
    }
}

static CHILDS_FILE: OnceLock<ProgressFile> = OnceLock::new();

// False on a driver's threads, and on ours while they are inside a call to it.
thread_local!(static RUNS_OWN_CODE: Cell<bool> = const { Cell::new(false) });

/// From here on, the file tells where a crash or a panic of this process happened.
pub fn report_to(path: &Path) -> io::Result<&'static Progress> {
    let file = ProgressFile::open(path)?;
    let progress = CHILDS_FILE.get_or_init(|| file).get();
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        progress.own_code_crashed.store(true, Relaxed);
        print(panic);
        // The other threads would wait for this one for good.
        std::process::abort();
    }));
    claim_thread();
    sys::watch_for_crashes();
    Ok(progress)
}

/// Runs in a signal handler, on the thread that has crashed.
pub fn note_crash(address: Option<usize>) {
    let Some(progress) = CHILDS_FILE.get().map(ProgressFile::get) else { return };
    if let Some(address) = address {
        progress.fault_address.store(address, Relaxed);
        progress.has_fault_address.store(true, Release);
    }
    progress.own_code_crashed.fetch_or(RUNS_OWN_CODE.get(), Relaxed);
}

/// Each thread that the replay starts calls this first.
pub fn claim_thread() {
    RUNS_OWN_CODE.set(true);
}

#[inline(always)]
pub fn in_driver<T>(call: impl FnOnce() -> T) -> T {
    let before = RUNS_OWN_CODE.replace(false);
    let result = call();
    RUNS_OWN_CODE.set(before);
    result
}
