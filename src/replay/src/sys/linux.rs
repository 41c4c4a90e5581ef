//! Linux.

/// How an exported C program is built and run. Windows shells expand no wildcards.
pub const BUILD_AND_RUN: [&str; 2] = ["cc *.c -lOpenCL -lpthread", "./a.out"];

/// A child must not outlive a parent that was killed, nor leave a core for each crash.
pub fn prepare_child() {
    // SAFETY: these only change the process's own settings.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}

/// [`prepare_child`] ties it to this process.
pub fn adopt(_: &std::process::Child) {}
