//! A program behaves under cltap as it does alone.

mod memory;
mod sanitizers;
mod signals;
mod threads;
mod trace_file;
mod unwinding;

use cltap_test_support::{Sandbox, compile_with, repository};

/// On the driver that runs everything inside the call; see `tests/inline/driver.c`.
fn on_inline_driver() -> Sandbox {
    let source = repository().join("tests/inline/driver.c");
    Sandbox::with_drivers(&[&compile_with("cc", "libinline.so", &[source], "-shared -fPIC")])
}

/// Checks that a correct program gets to its end alone and traced, with no error or warning.
#[track_caller]
fn runs_as_alone(sandbox: &Sandbox, options: &str, command: &[&str]) {
    sandbox.command(command[0]).args(&command[1..]).run().exits(0).says("done");
    let ran = sandbox.trace(options, command).exits(0).says("done");
    ran.never_says("error[").never_says("warning[").never_says("fault in cltap");
}
