//! Linux.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, PoisonError};

use cltap_trace::Ending;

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

const CRASHES: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGABRT, libc::SIGTRAP];

/// Has a crash noted before it ends the process. Drivers that handle these signals come later, and
/// pass on what is not theirs.
pub(crate) fn watch_for_crashes() {
    for signal in CRASHES {
        watch_for(signal);
    }
}

/// A compiler such as LLVM leaves handlers that the system removes as they begin. A second thread
/// that faults just then would end the process with nothing noted. Such a handler serves only to
/// tidy up after a crash, so this puts back the lasting one that an earlier call saw beneath it:
/// ours, or one with which a driver serves page faults.
pub(crate) fn keep_lasting_handlers() {
    static LASTING: Mutex<[Option<libc::sigaction>; CRASHES.len()]> =
        Mutex::new([None; CRASHES.len()]);
    let mut lasting = LASTING.lock().unwrap_or_else(PoisonError::into_inner);
    for (signal, lasting) in CRASHES.into_iter().zip(lasting.iter_mut()) {
        let current = action_of(signal);
        if current.sa_flags & libc::SA_RESETHAND == 0 {
            *lasting = Some(current);
        } else if let Some(lasting) = lasting {
            // SAFETY: it was this signal's action before, and drivers are never unloaded.
            unsafe { libc::sigaction(signal, lasting, std::ptr::null_mut()) };
        } else {
            watch_for(signal);
        }
    }
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are an empty action, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

fn watch_for(signal: c_int) {
    extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel gives the details, and a handler may call these functions.
        unsafe {
            let is_access = [libc::SIGSEGV, libc::SIGBUS].contains(&signal);
            // Other codes are for signals that were sent, and for addresses that cannot exist.
            let has_address =
                |info: &&libc::siginfo_t| (1..libc::SI_KERNEL).contains(&info.si_code);
            let access = info.as_ref().filter(|_| is_access).filter(has_address);
            crate::run::note_crash(access.map(|access| access.si_addr() as usize));
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    // SAFETY: zeros are an empty action, and the handler has the signature that the flags ask for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

/// Whether a user or the system ended the process, as when memory runs out.
pub(crate) fn was_ended_from_outside(ending: Ending) -> bool {
    matches!(ending, Ending::Signaled(signal) if !CRASHES.contains(&signal))
}

/// Whether the address is in use in this process, even if only a device can reach it.
pub(crate) fn is_mapped(address: usize) -> bool {
    // SAFETY: with this flag, `msync` only checks the range.
    unsafe {
        let page = address - address % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        libc::msync(page as *mut c_void, 1, libc::MS_ASYNC) == 0
    }
}

/// A tool such as `oclgrind` preloads a whole OpenCL runtime, which takes the loader's place.
/// cltap's own library may be preloaded too, but that is also a layer.
pub(crate) fn preloaded_runtime() -> Option<libloading::Library> {
    let process = libloading::os::unix::Library::this();
    // SAFETY: only addresses are taken.
    let has = |name: &str| unsafe { process.get::<usize>(name) }.is_ok();
    let is_preloaded = std::env::var_os("LD_PRELOAD").is_some();
    (is_preloaded && has("clGetPlatformIDs") && !has("clGetLayerInfo")).then(|| process.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_handler_comes_back_from_beneath_a_compilers() {
        extern "C" fn drivers(_: c_int) {}
        let drivers = drivers as *const () as usize;
        let install = |handler, flags| {
            let empty = action_of(libc::SIGTRAP);
            let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..empty };
            // SAFETY: no test raises this signal.
            unsafe { libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut()) };
        };
        install(drivers, 0);
        keep_lasting_handlers();
        install(libc::SIG_IGN, libc::SA_RESETHAND);
        keep_lasting_handlers();
        assert_eq!(action_of(libc::SIGTRAP).sa_sigaction, drivers);
    }
}
