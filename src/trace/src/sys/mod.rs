//! What differs by operating system.

#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::*;
