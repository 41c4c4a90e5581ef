//! The path of a call: record its entry, run its hooks and the driver, record its exit.

use std::sync::atomic::Ordering;

use cltap_api::{SHAPES, builtin, invoke};
use cltap_trace::BY_CLTAP;

use crate::entry::Lane;
use crate::hook::{Call, Ranked};
use crate::log::guard;
use crate::thread::{self, Thread};

/// [`any`] for a function that takes only inputs and gives a status, specialised for it.
///
/// # Safety
/// `args` must be valid for the function `ID`, and lie in the entry point's frame.
#[inline(always)]
pub unsafe fn hot<const ID: usize>(lane: &Lane, args: &mut [u64]) -> u64 {
    let target = lane.target.load(Ordering::Relaxed);
    let is_passed_on = lane.first_frame.is_passed_on(args.as_ptr() as usize);
    // SAFETY: passed on.
    unsafe { if is_passed_on { invoke(ID, target, args) } else { record_hot::<ID>(lane, args) } }
}

/// # Safety
/// As for [`hot`].
#[inline(never)]
unsafe fn record_hot<const ID: usize>(lane: &Lane, args: &mut [u64]) -> u64 {
    let (anchor, target) = (args.as_ptr() as usize, lane.target.load(Ordering::Relaxed));
    let args = &args[..SHAPES[ID].len()];
    if lane.bypass.is_open(args) {
        // SAFETY: passed on.
        return unsafe { invoke(ID, target, args) };
    }
    let origin = thread::current().and_then(
        #[inline(always)]
        |thread| Some((thread, thread.caller(anchor, &lane.first_frame)?)),
    );
    // SAFETY: passed on.
    unsafe {
        let Some((thread, caller)) = origin else { return invoke(ID, target, args) };
        if !thread.process.hooks[ID].is_empty() {
            return thread.run(ID, target, args, caller as u64, &thread.process.hooks[ID]);
        }
        let outer = thread.open(anchor);
        thread.record(
            #[inline(always)]
            |stream, memory| stream.enter_shaped(ID, SHAPES[ID], caller as u64, args, memory),
        );
        let status = invoke(ID, target, args);
        if thread.close(anchor, outer) {
            thread.record(
                #[inline(always)]
                |stream, _| stream.exit_with_status(status as i32),
            );
        }
        status
    }
}

/// # Safety
/// `args` must be valid for the function `id`, and lie in the entry point's frame.
#[inline(never)]
pub unsafe fn any(id: usize, lane: &Lane, args: &mut [u64]) -> u64 {
    let (anchor, target) = (args.as_ptr() as usize, lane.target.load(Ordering::Relaxed));
    if lane.bypass.is_open(args) || lane.first_frame.is_passed_on(anchor) {
        // SAFETY: passed on.
        return unsafe { invoke(id, target, args) };
    }
    let origin = thread::current()
        .and_then(|thread| Some((thread, thread.caller(anchor, &lane.first_frame)?)));
    // SAFETY: passed on.
    unsafe {
        match origin {
            Some((thread, caller)) => {
                thread.run(id, target, args, caller as u64, &thread.process.hooks[id])
            }
            None => invoke(id, target, args),
        }
    }
}

impl Thread {
    /// Makes a recorded call through `hooks`.
    ///
    /// # Safety
    /// `target` must be the function `id`, and `args` valid for it and on the stack.
    #[inline(never)]
    pub unsafe fn run(
        &'static self,
        id: usize,
        target: usize,
        args: &[u64],
        caller: u64,
        hooks: &'static [Ranked],
    ) -> u64 {
        let anchor = args.as_ptr() as usize;
        let outer = self.open(anchor);
        let (trap, stacks) = (self.process.trap.as_ref(), self.process.stacks.as_ref());
        let stacks = stacks.filter(|_| caller != BY_CLTAP && caller != 0);
        let origin = stacks.and_then(|stacks| guard(|| stacks.caller(self, anchor, caller))?);
        let (origin, images) = (origin.unwrap_or(caller), self.process.images);
        if images.had_mipmapped()
            && let Some(shapes) = images.shapes_with_levels(&builtin().functions[id], args)
        {
            self.record(|stream, memory| stream.enter_shaped(id, &shapes, origin, args, memory));
        } else {
            self.record(|stream, memory| stream.enter(id, origin, args, memory));
        }
        let number = trap.and_then(|trap| guard(|| trap.entered(&builtin().functions[id]))?);
        let mut lent = [0; 2];
        // SAFETY: passed on.
        let mut call =
            unsafe { Call::new(self, &builtin().functions[id], target, args, hooks, &mut lent) };
        call.forward();
        if self.close(anchor, outer) {
            self.record(|stream, memory| stream.exit(id, args, call.outcome(), memory));
        }
        if let Some(trap) = trap {
            guard(|| trap.returned(&call, number, caller == BY_CLTAP));
        }
        call.returned
    }
}
