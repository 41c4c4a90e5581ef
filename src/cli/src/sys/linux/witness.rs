//! Tells a signal that went to the whole job from one that went to cltap alone.
//!
//! Nothing in a signal says which it was. So a small process waits beside cltap and the program, with
//! every signal blocked: what is pending there went to all three.

use std::ffi::{c_char, c_int};
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::processes::{is_running, is_stopped};
use super::signals::{self, JOB_CONTROL, Signals};

/// In place of a signal's number: cltap is about to stop, or has been continued.
const STOPPING: i32 = -1;
const CONTINUED: i32 = -2;
/// In place of a signal's number: see [`Witness::sweep`].
const SWEEP: i32 = -3;
/// How often a process that may be stopped is looked at.
const TICK: Duration = Duration::from_millis(50);

pub struct Witness {
    pid: u32,
    line: UnixStream,
}

impl Witness {
    /// The process must have one thread, and all signals blocked. Its last `program_words` arguments
    /// are the program's command line.
    pub fn start(program_words: usize) -> io::Result<Witness> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_read_timeout(Some(TICK))?;
        let cltap = std::process::id();
        // SAFETY: there is no other thread, and the child leaves without running a destructor.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    drop(line);
                    libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                    take_another_name(program_words);
                    _ = serve(&far_end, cltap);
                    libc::_exit(0)
                }
                pid => Ok(Witness { pid: pid as u32, line }),
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    pub fn is_running(&self) -> bool {
        is_running(self.pid)
    }

    /// For the program's process to call before its `exec`. The witness learns its id, and forgets
    /// the signals that came too early for it.
    pub fn introduction(&self) -> io::Result<impl FnMut() -> io::Result<()> + use<>> {
        let line = self.line.try_clone()?;
        Ok(move || {
            _ = ask(&line, std::process::id() as i32, || {});
            Ok(())
        })
    }

    /// Whether the job has had this signal since the last time of asking.
    pub fn has_had(&self, signal: c_int) -> bool {
        ask(&self.line, signal, || self.wake()).is_ok_and(|answer| answer != 0)
    }

    /// Forgets the signals that nobody has asked about since the last sweep. They never reached
    /// cltap, and must not be taken for later ones that do.
    pub fn sweep(&self) {
        _ = ask(&self.line, SWEEP, || self.wake());
    }

    /// Stops cltap by this signal, until it is continued or the program runs again.
    pub fn stop_with_program(&self, signal: c_int) {
        // cltap is about to lose its own copies of these.
        for discarded in JOB_CONTROL {
            self.has_had(discarded);
        }
        _ = send(&self.line, STOPPING);
        if !signals::pending().contains(libc::SIGCONT) {
            signals::suffer(signal);
        }
        _ = ask(&self.line, CONTINUED, || self.wake());
    }

    /// SIGSTOP to the job has stopped the witness too, and only cltap may have been continued.
    fn wake(&self) {
        if is_stopped(self.pid) {
            // SAFETY: it has not been waited for, so the id is still its own.
            unsafe { libc::kill(self.pid as i32, libc::SIGCONT) };
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: it has not been waited for, so the id is still its own.
        unsafe {
            libc::kill(self.pid as i32, libc::SIGKILL);
            libc::waitpid(self.pid as i32, std::ptr::null_mut(), 0);
        }
    }
}

fn send(mut line: &UnixStream, number: i32) -> io::Result<()> {
    line.write_all(&number.to_ne_bytes())
}

fn receive(mut line: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    line.read_exact(&mut bytes)?;
    Ok(i32::from_ne_bytes(bytes))
}

/// Calls `tick` each time that the line's timeout passes.
fn receive_while(line: &UnixStream, tick: impl Fn()) -> io::Result<i32> {
    loop {
        match receive(line) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => tick(),
            outcome => return outcome,
        }
    }
}

fn ask(line: &UnixStream, question: i32, tick: impl Fn()) -> io::Result<i32> {
    send(line, question)?;
    receive_while(line, tick)
}

fn serve(line: &UnixStream, cltap: u32) -> io::Result<()> {
    let program = receive(line)? as u32;
    Signals::from_iter(signals::every_signal()).discard();
    send(line, 0)?;
    let mut unclaimed = Signals::from_iter([]);
    loop {
        let answer = match receive(line)? {
            STOPPING => continue_with_program(line, cltap, program).map(|()| false)?,
            SWEEP => {
                unclaimed.discard();
                unclaimed = signals::pending();
                false
            }
            signal => {
                unclaimed.remove(signal);
                take_pending(signal, cltap)
            }
        };
        send(line, answer.into())?;
    }
}

/// Gives whether anyone but cltap had sent it.
fn take_pending(signal: c_int, cltap: u32) -> bool {
    let pending = std::iter::from_fn(|| Signals::only(signal).take(Duration::ZERO));
    pending.filter(|received| received.sender != Some(cltap)).count() > 0
}

/// Continues cltap once the program has been continued or killed by its own id. After SIGSTOP to the
/// job, nothing does that: the witness is stopped too.
fn continue_with_program(line: &UnixStream, cltap: u32, program: u32) -> io::Result<()> {
    line.set_read_timeout(Some(TICK))?;
    receive_while(line, || {
        if is_stopped(cltap) && !is_stopped(program) {
            // SAFETY: this process dies with cltap, so the id is still cltap's.
            unsafe { libc::kill(cltap as i32, libc::SIGCONT) };
        }
    })?;
    line.set_read_timeout(None)
}

/// `pkill cltap` means cltap alone, so its name and its own words must not match here. The program's
/// words stay: `pkill -f PROGRAM` reaches both cltap and the program, as a signal to the job does.
fn take_another_name(program_words: usize) {
    unsafe extern "C" {
        /// The C library's pointer to the first argument, which the others follow.
        static program_invocation_name: *mut c_char;
    }
    let name = c"signal-witness";
    let own_words = std::env::args_os().rev().skip(program_words);
    let room: usize = own_words.map(|word| word.len() + 1).sum();
    let length = name.count_bytes().min(room.saturating_sub(1));
    // SAFETY: the kernel has laid the arguments out in these bytes, and nothing reads them again.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, name.as_ptr());
        program_invocation_name.write_bytes(0, room);
        program_invocation_name.copy_from(name.as_ptr(), length);
    }
}
