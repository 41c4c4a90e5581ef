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
    /// The job's next SIGCONT may have reached the program ahead of a stop that cltap passed on.
    has_passed_on_stop: bool,
    next_sweep: Instant,
}

impl Supervisor {
    /// Call it before starting threads, which must inherit its signal mask.
    pub fn spawn(command: &mut Command) -> io::Result<Supervisor> {
        let intercepted = Intercepted::begin(signals::every_signal());
        let witness = Witness::start(1 + command.get_args().len())?;
        // SAFETY: the child only writes to a socket and reads from it.
        unsafe { command.pre_exec(witness.introduction()?) };
        signals::hand_down(command);
        Ok(Supervisor {
            child: command.spawn()?,
            witness,
            intercepted,
            due: Vec::new(),
            has_passed_on_stop: false,
            next_sweep: Instant::now(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Gives how the child ended, or `None` if it runs on after `patience` at most.
    pub fn wait(&mut self, patience: Duration) -> io::Result<Option<Ending>> {
        let mut next = self.intercepted.signals.take(patience);
        let status = self.child.try_wait()?;
        let now = Instant::now();
        // A program may signal its parent just before it ends.
        next = next.or_else(|| self.intercepted.signals.take(Duration::ZERO));
        while let Some(received) = next {
            if self.is_from_program(&received) {
                self.pass_up(received.signal);
            } else if status.is_none() && self.is_for_program(&received) {
                self.route(received.signal);
            }
            next = self.intercepted.signals.take(Duration::ZERO);
        }
        if let Some(status) = status {
            return Ok(Some(status.into()));
        }
        while let Some(&(_, signal)) = self.due.first().filter(|due| due.0 <= now) {
            self.due.remove(0);
            let went_to_job = self.went_to_job(signal);
            self.deliver(signal, went_to_job);
        }
        // By now cltap has asked about every signal of the job's that the last sweep saw.
        if self.next_sweep <= now {
            self.witness.sweep();
            self.next_sweep = Instant::now() + 2 * PASS_ON_AFTER;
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

    fn is_from_program(&self, received: &Received) -> bool {
        received.sender == Some(self.pid()) && !JOB_CONTROL.contains(&received.signal)
    }

    /// A program that signals its parent means cltap's, as when a server says that it is ready.
    fn pass_up(&mut self, signal: c_int) {
        // With no witness, a signal to the job would pass for one to the parent.
        if self.went_to_job(signal) || !self.witness.is_running() {
            return;
        }
        // SAFETY: no preconditions.
        let parent = unsafe { libc::getppid() };
        // A parent in another namespace has the id 0, which would mean the job.
        if parent != 0 {
            // SAFETY: no preconditions.
            unsafe { libc::kill(parent, signal) };
        }
    }

    fn route(&mut self, signal: c_int) {
        if JOB_CONTROL.contains(&signal) {
            self.route_job_control(signal);
        } else if self.went_to_job(signal) {
            self.deliver(signal, true);
        } else {
            self.due.push((Instant::now() + PASS_ON_AFTER, signal));
        }
    }

    /// These cannot wait their turn: a late one would undo one that was sent after it.
    fn route_job_control(&mut self, signal: c_int) {
        let went_to_job = self.witness.has_had(signal);
        // The later signal has also erased this one at the witness, so the answer means nothing.
        if signals::is_opposite_pending(signal) {
            return;
        }
        let owes_continue = signal == libc::SIGCONT && self.has_passed_on_stop;
        if signal == libc::SIGCONT {
            self.has_passed_on_stop = false;
        } else if !went_to_job {
            self.has_passed_on_stop = true;
        }
        if owes_continue && !self.has_left_job() {
            self.pass_on(signal);
        } else {
            self.deliver(signal, went_to_job);
        }
    }

    /// If it did, cltap's other copies of it are dropped: `timeout` sends one signal as two.
    fn went_to_job(&mut self, signal: c_int) -> bool {
        if !self.witness.has_had(signal) {
            return false;
        }
        while Signals::only(signal).discard() {
            self.witness.has_had(signal);
        }
        self.due.retain(|due| due.1 != signal);
        true
    }

    /// Passes the signal on, unless the program has had it as a member of the job.
    fn deliver(&self, signal: c_int, went_to_job: bool) {
        if went_to_job && self.would_lead_job() {
            // SAFETY: the child has not been waited for, so the id is still its own.
            unsafe { libc::killpg(self.pid() as i32, signal) };
        } else if !went_to_job || self.has_left_job() {
            self.pass_on(signal);
        }
    }

    fn pass_on(&self, signal: c_int) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(self.pid() as i32, signal) };
    }

    fn has_left_job(&self) -> bool {
        group_of(self.pid()) != group_of(std::process::id())
    }

    /// Whether the program and cltap each lead a group. In cltap's place, the program would have
    /// led the job, and its whole group would get the job's signals.
    fn would_lead_job(&self) -> bool {
        [self.pid(), std::process::id()].into_iter().all(|pid| group_of(pid) == pid as i32)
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

fn group_of(pid: u32) -> i32 {
    // SAFETY: no preconditions.
    unsafe { libc::getpgid(pid as i32) }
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
