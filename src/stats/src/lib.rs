//! Where a traced program's time and device memory went.
//!
//! [`read_timeline`] turns a trace into a stream of calls, timed commands and memory levels. A
//! [`Tally`] adds such a stream up, tallies of several processes merge, and [`Stats`] is the result.
//! All times are nanoseconds, and moments count from the start of their trace.

#![forbid(unsafe_code)]

mod cover;
mod device_times;
mod measure;
mod memory;
mod summary;
mod tally;
mod timeline;
mod work;

pub use device_times::{Profiled, Times, device_of};
pub use summary::{
    Device, Function, Interop, Kernel, KernelTime, Process, Size, Startup, Stats, Transfer,
};
pub use tally::Tally;
pub use timeline::{Event, Listener, Scene, TimedCommand, read_timeline};
pub use work::{Direction, Work, WorkSize};
