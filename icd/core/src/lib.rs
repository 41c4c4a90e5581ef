//! What the library's hooks stand on. Each module uses only those before it:
//!
//! 1. [`sys`]: what differs by operating system.
//! 2. [`call`]: a call on its way through the hooks, and the one gateway to the driver.
//! 3. [`state`]: the table of live objects and the tracker of pending commands.

pub mod call;
pub mod state;
pub mod sys;
