//! A call on its way through the hooks, and the one gateway to the driver.
//!
//! An entry point gives its arguments to its [`Thread`], which records them and makes a [`Call`].
//! That passes down the [`Process`]'s chain of hooks to the driver. What hooks ask the driver
//! themselves goes by a [`Route`].

mod absent;
mod bypass;
mod callbacks;
mod caller;
mod chain;
#[cfg(windows)]
pub mod direct3d;
pub mod dispatch;
mod driver;
mod exit;
mod fork;
mod hook;
mod inputs;
pub mod log;
mod memory;
mod object;
mod outputs;
mod process;
mod python;
mod refused;
mod stacks;
pub mod thread;
mod trap;
pub mod turns;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use absent::{absent, refuse};
pub use bypass::{Alarm, Bypass};
pub use callbacks::{Callbacks, in_callback, inside_own_callback};
pub use caller::FirstFrame;
use chain::MAX_ARGS;
pub use chain::{Call, Release};
pub use driver::{Postponed, Route};
pub use exit::AtExit;
pub use fork::PerProcess;
pub use hook::{Hook, Link, Wrapper};
pub(crate) use inputs::count_query;
pub use inputs::{WaitList, asks_for_count};
pub use object::{Object, Plain, Query, parse_version};
pub use outputs::answer_query;
pub use process::Process;
pub use thread::Thread;

/// Never call the driver, or drop a reference to one of its objects, with the guard in hand.
pub fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The address of a value, as an argument for the driver to read.
pub fn address_of<T: ?Sized>(value: &T) -> u64 {
    std::ptr::from_ref(value).cast::<u8>() as u64
}

/// The address of a value, as an argument for the driver to write.
pub fn output_to<T: ?Sized>(value: &mut T) -> u64 {
    std::ptr::from_mut(value).cast::<u8>() as u64
}
