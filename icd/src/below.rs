//! Calls that a hook makes on the program's behalf. The trace shows them as cltap's, and they pass
//! through the hooks after the one that makes them, so workarounds combine.

use cltap_api::cl::CL_INVALID_OPERATION;
use cltap_api::{Returns, builtin};
use cltap_trace::BY_CLTAP;

use crate::hook::{Call, MAX_ARGS};
use crate::{driver, thread};

/// The rest of the way to the driver. It may be kept, and used from any thread.
#[derive(Clone, Copy)]
pub struct Below {
    rank: usize,
}

impl Call<'_> {
    pub fn below(&self) -> Below {
        Below { rank: self.rank }
    }

    /// [`Call::forward`], with the arguments as they are now shown in the trace.
    pub fn forward_shown(&mut self) {
        let args = self.args;
        self.reached_target = true;
        // SAFETY: as for `forward`.
        self.returned =
            unsafe { self.thread.run(self.function.id, self.target, &args, BY_CLTAP, self.rest) };
    }

    /// Sets the argument with this name in the specification, if there is one.
    pub fn set(&mut self, name: &str, value: u64) {
        self.function.param(name).into_iter().for_each(|param| self.args[param] = value);
    }

    /// Gives the program this handle or pointer (ignored where there is none), or this error.
    pub fn answer(&mut self, outcome: Result<u64, i32>) {
        let status = outcome.err().unwrap_or(0);
        self.returned = if self.function.returns == Returns::Status {
            status as u32 as u64
        } else {
            outcome.unwrap_or(0)
        };
        if let Some(errcode) = self.function.errcode {
            // SAFETY: it is the program's own output, or one that we lent.
            unsafe { (self.args[errcode] as *mut i32).write_unaligned(status) };
        }
    }
}

impl Below {
    /// Calls a function of the dispatch table. Arguments left off the end, such as `errcode_ret`,
    /// are 0. Gives the handle or pointer that it returns, or its error.
    ///
    /// # Safety
    /// The arguments must be valid, and the function no newer than their platform.
    pub unsafe fn call(self, id: usize, args: &[u64]) -> Result<u64, i32> {
        // SAFETY: passed on.
        unsafe { self.call_at(driver::target_for(id, args).ok_or(CL_INVALID_OPERATION)?, id, args) }
    }

    /// [`Below::call`] for a function whose address is known, such as an extension's.
    ///
    /// # Safety
    /// As there, and `target` must be the function `id`.
    pub unsafe fn call_at(self, target: usize, id: usize, given: &[u64]) -> Result<u64, i32> {
        let (thread, function) =
            (thread::current().ok_or(CL_INVALID_OPERATION)?, &builtin().functions[id]);
        let (mut args, mut errcode) = ([0; MAX_ARGS], 0);
        args[..given.len()].copy_from_slice(given);
        function.errcode.into_iter().for_each(|param| args[param] = (&raw mut errcode) as u64);
        let hooks = &thread.process.hooks[id];
        let hooks = &hooks[hooks.partition_point(|hook| hook.0 <= self.rank)..];
        // SAFETY: passed on.
        let returned = unsafe { thread.run(id, target, &args, BY_CLTAP, hooks) };
        match if function.returns == Returns::Status { returned as i32 } else { errcode } {
            0 => Ok(returned),
            error => Err(error),
        }
    }
}
