//! Runs the user's program so that signals and job control reach it as they would without cltap.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use cltap_trace::Ending;

use super::signals::{self, JOB_CONTROL, REQUESTS_TO_END, Received, Signals};
use super::witness::Witness;
use crate::sys::Limited;

/// `timeout` signals cltap and then the whole job, and service managers signal each process in turn.
/// A signal waits this long to turn out to be one of those.
const PASS_ON_AFTER: Duration = Duration::from_millis(100);

/// Signals that cltap takes by waiting for them, until this is dropped.
struct Intercepted {
    signals: Signals,
    mask_before: Signals,
}

impl Intercepted {
    fn begin(signals: impl Iterator<Item = c_int>) -> Intercepted {
        let signals = signals.chain([libc::SIGCHLD]).collect::<Signals>();
        let mask_before = signals.block();
        // Were it ignored, the child's status would be thrown away.
        signals::set_ignored(libc::SIGCHLD, false);
        // Reporting and packing must survive a limit on file size.
        signals::set_ignored(libc::SIGXFSZ, true);
        Intercepted { signals, mask_before }
    }
}

impl Drop for Intercepted {
    /// From here on a new Ctrl-C ends cltap itself; one that was meant for the child does not.
    fn drop(&mut self) {
        self.signals.discard();
        self.mask_before.set_as_mask();
    }
}

/// Runs a child, outlives the signals meant for it, and passes on those that it has not had.
pub struct Supervisor {
    child: Child,
    witness: Witness,
    intercepted: Intercepted,
    due: Vec<(Instant, c_int)>,
}

impl Supervisor {
    /// Call it before starting threads, which must inherit its signal mask.
    pub fn spawn(command: &mut Command) -> io::Result<Supervisor> {
        let intercepted = Intercepted::begin(signals::every_signal());
        let witness = Witness::start()?;
        // SAFETY: the child only writes to a socket and reads from it.
        unsafe { command.pre_exec(witness.introduction()?) };
        signals::hand_down(command);
        Ok(Supervisor { child: command.spawn()?, witness, intercepted, due: Vec::new() })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Gives how the child ended, or `None` if it runs on after `patience` at most.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<Ending>> {
        let mut next = self.intercepted.signals.take(patience);
        if let Some(status) = self.child.try_wait()? {
            return Ok(Some(status.into()));
        }
        while let Some(received) = next {
            if self.is_for_program(&received) {
                self.route(received.signal);
            }
            next = self.intercepted.signals.take(Duration::ZERO);
        }
        while let Some(&(_, signal)) = self.due.first().filter(|due| due.0 <= Instant::now()) {
            self.due.remove(0);
            if !self.went_to_job(signal) {
                self.pass_on(signal);
            }
        }
        // A shell goes by its own child, so cltap stops when the program does, and only then.
        if let Some(signal) = self.new_stop() {
            self.witness.stop_with_program(signal);
        }
        Ok(None)
    }

    fn is_for_program(&self, received: &Received) -> bool {
        match received.sender {
            // Such as SIGPIPE, for a message to a closed standard error.
            Some(sender) => sender != std::process::id() && sender != self.witness.pid(),
            None => ![libc::SIGCHLD, libc::SIGXCPU].contains(&received.signal),
        }
    }

    fn route(&mut self, signal: c_int) {
        if self.went_to_job(signal) {
            self.pass_on_to_own_group(signal);
        } else if JOB_CONTROL.contains(&signal) {
            // Late, it could undo one that was sent after it.
            self.pass_on(signal);
        } else {
            self.due.push((Instant::now() + PASS_ON_AFTER, signal));
        }
    }

    /// If so, cltap's other copies of the signal are dropped: the witness cannot count them.
    fn went_to_job(&mut self, signal: c_int) -> bool {
        if !self.witness.has_had(signal) {
            return false;
        }
        // A signal of job control does no harm twice, and one that is lost may leave the job stopped.
        while !JOB_CONTROL.contains(&signal) && Signals::only(signal).discard() {
            self.witness.has_had(signal);
        }
        self.due.retain(|due| due.1 != signal);
        true
    }

    fn pass_on(&self, signal: c_int) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(self.pid() as i32, signal) };
    }

    /// A program that makes itself a group's leader would have led the job already, had it been in
    /// cltap's place. Now it has left the job, and the job's signals must follow it.
    fn pass_on_to_own_group(&self, signal: c_int) {
        let program = self.pid() as i32;
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe {
            if libc::getpgrp() == libc::getpid() && libc::getpgid(program) == program {
                libc::killpg(program, signal);
            }
        }
    }

    /// The signal that has stopped the child since the last look, if it is stopped still.
    fn new_stop(&self) -> Option<c_int> {
        // SAFETY: zeros are a valid `info`, whose id stays 0 if there is nothing to report.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            libc::waitid(libc::P_PID, self.pid(), &mut info, libc::WSTOPPED | libc::WNOHANG);
            (info.si_pid() != 0).then(|| info.si_status())
        }
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
    }
}

/// Runs a command apart from the terminal's signals, and leaves none of its process group behind.
/// Ctrl-Z stops that group too, and the time until `fg` does not count.
pub fn run_limited(command: &mut Command, limit: Duration, tick: impl Fn()) -> io::Result<Limited> {
    let heeded = REQUESTS_TO_END.into_iter().chain([libc::SIGUSR1, libc::SIGUSR2, libc::SIGTSTP]);
    let intercepted = Intercepted::begin(heeded.filter(|&signal| !signals::was_shut_out(signal)));
    signals::hand_down(command);
    let mut child = command.process_group(0).spawn()?;
    let group = child.id() as i32;
    // SAFETY: no preconditions; a group's id is not reused while it has a member.
    let signal_group = |signal| _ = unsafe { libc::killpg(group, signal) };
    let mut began = Instant::now();
    let outcome = loop {
        match intercepted.signals.take(Duration::from_millis(100)).map(|one| one.signal) {
            None | Some(libc::SIGCHLD) => {}
            Some(libc::SIGTSTP) => {
                let stopped = Instant::now();
                signal_group(libc::SIGTSTP);
                signals::suffer(libc::SIGTSTP);
                signal_group(libc::SIGCONT);
                began += stopped.elapsed();
            }
            Some(signal) => break Limited::Interrupted(signal),
        }
        match child.try_wait()? {
            Some(status) => break Limited::Ended(status.into()),
            None if began.elapsed() > limit => break Limited::TimedOut,
            None => tick(),
        }
    };
    signal_group(libc::SIGKILL);
    child.wait().map(|_| outcome)
}
