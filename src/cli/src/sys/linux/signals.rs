//! Sets of signals, and the state of them that cltap was started with.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr::null;
use std::sync::OnceLock;
use std::time::Duration;

/// The signals with which a terminal or a user asks a job to end.
pub const REQUESTS_TO_END: [c_int; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];
/// SIGCONT discards the others where they are pending, and they discard it.
pub const JOB_CONTROL: [c_int; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT];

#[derive(Clone, Copy)]
pub struct Signals(libc::sigset_t);

pub struct Received {
    pub signal: c_int,
    /// `None` for the kernel.
    pub sender: Option<u32>,
}

impl FromIterator<c_int> for Signals {
    fn from_iter<I: IntoIterator<Item = c_int>>(signals: I) -> Signals {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` fills the set.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Signals(set.assume_init())
        }
    }
}

/// Every signal but the two that the C library keeps for itself.
pub fn every_signal() -> impl Iterator<Item = c_int> {
    (1..=libc::SIGSYS).chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
}

impl Signals {
    pub fn only(signal: c_int) -> Signals {
        Signals::from_iter([signal])
    }

    pub fn contains(&self, signal: c_int) -> bool {
        // SAFETY: the set is filled.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    pub fn remove(&mut self, signal: c_int) {
        // SAFETY: the set is filled.
        unsafe { libc::sigdelset(&mut self.0, signal) };
    }

    /// Gives the thread's mask as it was.
    fn change_mask(&self, how: c_int) -> Signals {
        let mut before = Signals::from_iter([]);
        // SAFETY: both sets are filled.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Gives the thread's mask as it was.
    pub fn block(&self) -> Signals {
        self.change_mask(libc::SIG_BLOCK)
    }

    pub fn set_as_mask(&self) {
        self.change_mask(libc::SIG_SETMASK);
    }

    /// Takes one of these signals, which must be blocked. `None` if none comes within `patience`.
    pub fn take(&self, patience: Duration) -> Option<Received> {
        let timeout = libc::timespec {
            tv_sec: patience.as_secs() as _,
            tv_nsec: patience.subsec_nanos() as _,
        };
        // SAFETY: zeros are a valid `info`, and it has a sender's id if a process sent the signal.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let signal = libc::sigtimedwait(&self.0, &mut info, &timeout);
            let sender = (info.si_code <= libc::SI_USER).then(|| info.si_pid() as u32);
            (signal > 0).then_some(Received { signal, sender })
        }
    }

    /// Takes all of these that are pending, and gives whether there were any.
    pub fn discard(&self) -> bool {
        std::iter::from_fn(|| self.take(Duration::ZERO)).count() > 0
    }
}

pub fn pending() -> Signals {
    let mut pending = Signals::from_iter([]);
    // SAFETY: the pointer is to a local.
    unsafe { libc::sigpending(&mut pending.0) };
    pending
}

/// Whether a signal is pending that undoes this one of [`JOB_CONTROL`].
pub fn is_opposite_pending(signal: c_int) -> bool {
    let pending = pending();
    let is_opposite = |other: c_int| (other == libc::SIGCONT) != (signal == libc::SIGCONT);
    JOB_CONTROL.into_iter().any(|other| is_opposite(other) && pending.contains(other))
}

/// Has the signal ignored, or else given its default action.
pub fn set_ignored(signal: c_int, ignored: bool) {
    // SAFETY: neither action runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets the signal end or stop this process. After a stop, it returns once the process is continued.
pub fn suffer(signal: c_int) {
    set_ignored(signal, false);
    // Raised while it is blocked, so that it and one that is pending stop the process only once.
    let mask = Signals::only(signal).block();
    // SAFETY: the signal has no handler.
    unsafe { libc::raise(signal) };
    Signals::only(signal).change_mask(libc::SIG_UNBLOCK);
    mask.set_as_mask();
}

/// Ends cltap by this signal, if it is a request to end: a shell leaves a loop or a script only
/// when its command has died of the Ctrl-C, and not for a status of 130.
pub fn die_if_asked_by(signal: c_int) {
    if REQUESTS_TO_END.contains(&signal) {
        // SAFETY: no preconditions. A core file of cltap's would replace the program's.
        unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0) };
        suffer(signal);
    }
}

/// What a process inherits of its parent's signals.
struct Inherited {
    ignored: Signals,
    blocked: Signals,
}

fn inherited() -> &'static Inherited {
    /// Rust's runtime has SIGPIPE ignored before `main` begins.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static BEFORE_THE_RUNTIME: extern "C" fn() = look;
    extern "C" fn look() {
        inherited();
    }
    static INHERITED: OnceLock<Inherited> = OnceLock::new();
    INHERITED.get_or_init(|| Inherited {
        ignored: every_signal().filter(|&signal| is_ignored(signal)).collect(),
        blocked: Signals::from_iter([]).block(),
    })
}

/// Whether cltap was started with this signal ignored or blocked, as `nohup` does for SIGHUP.
pub fn was_shut_out(signal: c_int) -> bool {
    inherited().ignored.contains(signal) || inherited().blocked.contains(signal)
}

/// Has `command` start with the ignored and blocked signals that cltap was started with.
pub fn hand_down(command: &mut Command) {
    let Inherited { ignored, blocked } = inherited();
    let restore = || {
        for signal in every_signal().filter(|&one| is_ignored(one) != ignored.contains(one)) {
            set_ignored(signal, ignored.contains(signal));
        }
        blocked.set_as_mask();
        Ok(())
    };
    // SAFETY: the child only makes system calls on its own signal state.
    unsafe { command.pre_exec(restore) };
}
