//! Child processes that the program cannot see.

use std::ffi::{c_int, c_void};
use std::io;
use std::process::Command;

use super::process::with_signals_blocked;

const STACK_BYTES: usize = 1 << 20;

unsafe extern "C" {
    /// `clone` by the name that ThreadSanitizer leaves alone. It takes the other for a fork.
    fn __clone(
        start: extern "C" fn(*mut c_void) -> c_int,
        stack: *mut c_void,
        flags: c_int,
        argument: *mut c_void,
        ...
    ) -> c_int;
}

/// Runs a command to its end, and gives whether it succeeded.
///
/// A child's end would raise SIGCHLD in the program, whose `wait` could also take the child for its
/// own. Neither goes for a clone with no exit signal, as long as that does not `exec`. So the command
/// is the child of such a clone.
pub fn run_unseen(command: &mut Command) -> io::Result<bool> {
    extern "C" fn go_between(command: *mut c_void) -> c_int {
        // SAFETY: its handlers are its own, and the thread that has lent the command is suspended.
        let command = unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            &mut *command.cast::<Command>()
        };
        match command.status() {
            Ok(status) if status.success() => 0,
            Ok(_) => FAILED,
            Err(error) => error.raw_os_error().unwrap_or(libc::EINVAL),
        }
    }
    /// Above every error number.
    const FAILED: c_int = 255;

    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let (flags, command) = (libc::CLONE_VM | libc::CLONE_VFORK, std::ptr::from_mut(command).cast());
    let mut status = 0;
    // SAFETY: the clone has a stack of its own, and this thread waits until it has ended. With signals
    // blocked, none of the program's handlers runs in it.
    with_signals_blocked(|| unsafe {
        let clone = __clone(go_between, top, flags, command);
        if clone < 0 || libc::waitpid(clone, &mut status, libc::__WCLONE) < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    })?;
    match libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status)) {
        Some(0) => Ok(true),
        Some(FAILED) | None => Ok(false),
        Some(error) => Err(io::Error::from_raw_os_error(error)),
    }
}
