//! The library that sits between an OpenCL program and its driver.
//!
//! `attach` puts stand-ins in a call's way. Each records the call and passes it down a chain of hooks
//! to the driver. The hooks come from `observe`, `capture`, `sanitize` and the crate `cltap-fixes`,
//! which do not use each other; all stand on `cltap-core`. `docs/architecture.md` follows a call through them.

#![allow(non_snake_case, reason = "OpenCL's names")]

mod attach;
mod capture;
mod observe;
mod sanitize;
