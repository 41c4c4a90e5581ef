//! Runs a capture again, compares traces, shrinks a capture, and writes one out as C.
//!
//! One [`Plan`] of a capture's calls serves a replay, a reduction and a C program. Only a
//! [`Replayer`] runs a trace's kernels, and it does so in a child process.

mod addresses;
pub mod c;
mod compare;
pub mod diff;
mod end;
mod error;
mod errors;
pub mod extract;
pub mod files;
pub mod pixels;
pub mod plan;
pub mod reduce;
mod refusals;
mod replayer;
mod reruns;
mod run;
mod staged;
mod strip;
mod sys;
mod types;

pub use compare::{Floats, Tolerance};
pub use end::End;
pub use error::{Error, Result};
pub use plan::Plan;
pub use replayer::{Contents, Device, Difference, Options, Outcome, Recording, Replayer, Subset};
pub use run::{Loader, serve_if_child};
pub use strip::strip;
pub use sys::*;
