//! What differs by operating system.

#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use cltap_trace::Ending;
pub use system::*;

/// How a command with a time limit went.
pub enum Limited {
    Ended(Ending),
    TimedOut,
    /// cltap got this signal.
    Interrupted(i32),
}
