//! A program behaves under cltap as it does alone.

mod signals;
mod trace_file;

use cltap_test_support::{Sandbox, compile_with, repository};

/// On the driver that runs everything inside the call; see `tests/inline/driver.c`.
fn on_inline_driver() -> Sandbox {
    let source = repository().join("tests/inline/driver.c");
    Sandbox::with_drivers(&[&compile_with("cc", "libinline.so", &[source], "-shared -fPIC")])
}
