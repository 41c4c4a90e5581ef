//! What every stand-in does: it hands a call of the program's to its thread, and passes any other on.

use std::sync::atomic::Ordering;

use cltap_api::{SHAPES, invoke};
use cltap_core::call::Thread;

use super::entry::StandIn;
use super::hooks::current_thread;

/// [`any`] for a function that takes only inputs and gives a status, specialised for it.
///
/// # Safety
/// As there.
#[inline(always)]
pub unsafe fn hot<const ID: usize>(stand_in: &StandIn, args: &mut [u64]) -> u64 {
    let target = stand_in.target.load(Ordering::Relaxed);
    // SAFETY: the caller vouches for the arguments and their place, and the target is the function.
    unsafe {
        if stand_in.first_frame.is_passed_on(args.as_ptr() as usize) {
            return invoke(ID, target, args);
        }
        record_hot::<ID>(stand_in, args)
    }
}

/// # Safety
/// As for [`any`].
#[inline(never)]
unsafe fn record_hot<const ID: usize>(stand_in: &StandIn, args: &mut [u64]) -> u64 {
    let target = stand_in.target.load(Ordering::Relaxed);
    let args = &args[..SHAPES[ID].len()];
    // SAFETY: the caller vouches for the arguments and their place, and the target is the function.
    unsafe {
        match origin(stand_in, args) {
            Some((thread, caller)) => thread.intercept_hot::<ID>(target, args, caller),
            None => invoke(ID, target, args),
        }
    }
}

/// # Safety
/// `args` must be valid for the function `id`, and lie in the frame of its stand-in.
#[inline(never)]
pub unsafe fn any(id: usize, stand_in: &StandIn, args: &mut [u64]) -> u64 {
    let target = stand_in.target.load(Ordering::Relaxed);
    // SAFETY: the caller vouches for the arguments and their place, and the target is the function.
    unsafe {
        if !stand_in.first_frame.is_passed_on(args.as_ptr() as usize)
            && let Some((thread, caller)) = origin(stand_in, args)
        {
            return thread.intercept(id, target, args, caller);
        }
        invoke(id, target, args)
    }
}

/// The thread and the place in the program that the call comes from. `None` for a call that is not
/// the program's, or that nothing needs.
///
/// # Safety
/// `args` must lie in the stand-in's frame.
#[inline(always)]
unsafe fn origin(stand_in: &StandIn, args: &[u64]) -> Option<(&'static Thread, u64)> {
    if stand_in.bypass.is_open(args) {
        return None;
    }
    let thread = current_thread()?;
    // SAFETY: the arguments are the same local in each call of this stand-in.
    let caller = unsafe { thread.caller(args.as_ptr() as usize, &stand_in.first_frame) }?;
    Some((thread, caller as u64))
}
