//! What the end-to-end tests share: built programs, drivers, and a folder to run in.

mod build;
mod cases;
mod drivers;
mod generated;
mod job;
mod net;
mod real;
mod sandbox;
mod script;
mod wine;

pub use build::{POCL, built, compile_with, files_under, program, quirk_driver, repository};
pub use cases::{Case, Plain, cases};
pub use drivers::Driver;
pub use generated::{Generated, mistakes_on};
pub use job::{Job, Ran, Running};
pub use net::{CHECKS, Subject, Verdict, Verdicts, five_checks};
pub use real::{check_real_program, piglit_test, piglit_verdicts, real_program};
pub use sandbox::{MODES, Sandbox};
pub use script::Script;
pub use serde_json::{Value, json};
pub use wine::{
    WINE_CRASH, cltap_exe, compile_for_windows, drive_c, windows_loader, windows_path,
    windows_program,
};
