//! Hazards: pure functions of a trace, one file each under `rules/`.
//!
//! A [`Checker`] reads a trace into the model and hands each change to the rules that want it. It
//! can follow a trace that is still growing. Rules never call a driver.

#![forbid(unsafe_code)]

mod announced;
mod bearing;
mod blame;
mod cause;
mod checker;
mod command_line;
mod context;
mod coverage;
mod earlier;
mod finding;
mod findings;
mod fold;
mod growth;
mod hang;
mod history;
mod hung_call;
mod in_kernel;
mod left_out;
mod newest;
mod order;
mod refusal;
mod replayed;
mod report;
mod rule;
mod rules;
mod stall;
mod subscriptions;
mod text;
mod tickets;
mod verified;
mod words;

pub use announced::Announced;
pub use cause::{Cause, Fault};
pub use checker::Checker;
pub use command_line::{SOME_PROGRAM, command_of, join_for_windows};
pub use coverage::{KernelChecks, Unchecked};
pub use finding::{Evidence, Finding, KernelLine, Severity};
pub use findings::Suppression;
pub use fold::{Folded, Likeness, Together, fold, some_of};
pub use hang::Vitals;
pub use report::{NO_ROOM, Report, describe_dropped, describe_ending, describe_state};
pub use rule::Hazard;
pub use rules::HAZARDS;
pub use words::{count, plural};
