//! The library that sits between an OpenCL program and its driver.
//!
//! `attach` puts the functions of `entry` in a call's way. Each records the call and passes it down
//! a chain of hooks (`observe`, then `fixes`) to the driver. `docs/architecture.md` has the rules
//! that keep this harmless.

#![allow(non_snake_case, reason = "OpenCL's names")]

mod arguments;
mod attach;
mod below;
mod bypass;
mod caller;
mod capture;
mod checkpoints;
mod driver;
mod entry;
mod fixes;
mod hook;
mod intercept;
mod live;
mod log;
mod memory;
mod observe;
mod process;
mod recording;
mod stacks;
mod sys;
mod thread;
mod trap;
