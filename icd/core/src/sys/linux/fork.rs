//! Forks.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    extern "C" fn after_fork_in_child() {
        NO_FORKS.store(0, SeqCst);
        after_fork();
    }
    // SAFETY: the handlers stay mapped.
    unsafe {
        libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork_in_child));
        libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child));
    }
}

static IS_FORKING: AtomicBool = AtomicBool::new(false);
static NO_FORKS: AtomicUsize = AtomicUsize::new(0);

/// Makes a fork wait until it is dropped. A child would inherit the dynamic linker's list of modules
/// locked, and hang in its first call.
pub(super) struct NoFork;

impl NoFork {
    pub fn begin() -> NoFork {
        loop {
            NO_FORKS.fetch_add(1, SeqCst);
            let no_fork = NoFork;
            if !IS_FORKING.load(SeqCst) {
                return no_fork;
            }
            drop(no_fork);
            // Another handler of this very fork may be calling OpenCL.
            if !wait_while(|| IS_FORKING.load(SeqCst)) {
                IS_FORKING.store(false, SeqCst);
            }
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        _ = NO_FORKS.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }
}

extern "C" fn before_fork() {
    IS_FORKING.store(true, SeqCst);
    wait_while(|| NO_FORKS.load(SeqCst) != 0);
}

extern "C" fn after_fork() {
    IS_FORKING.store(false, SeqCst);
}

/// Not for ever, since the other party may be this thread. Gives false if it has given up.
fn wait_while(is_busy: impl Fn() -> bool) -> bool {
    let mut waited = Duration::ZERO;
    while is_busy() {
        if waited >= Duration::from_secs(1) {
            return false;
        }
        let began = Instant::now();
        std::thread::yield_now();
        // A longer pause may have held up the other party too.
        waited += began.elapsed().min(Duration::from_millis(20));
    }
    true
}
