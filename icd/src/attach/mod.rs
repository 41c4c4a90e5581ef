//! The ways in: as a loader's layer, as an ICD, and by exported symbols (preload and drop-in).
//! Several may be in use at once; `Thread::caller` sees to it that each call is recorded once.

mod entry;
mod exports;
mod hooks;
mod icd;
mod icd2;
mod intercept;
mod layer;
mod live;
mod lookups;
mod numbers;
mod recording;
mod start_up;
mod unknown;
mod vendor;

use std::sync::LazyLock;

use cltap_config::launcher;
use cltap_core::sys::{self, Module};

/// Lets one copy of the library recognise another.
#[unsafe(no_mangle)]
static CLTAP_LIBRARY_MARK: u8 = 1;

fn is_cltap(library: &sys::Library) -> bool {
    sys::symbol(library, "CLTAP_LIBRARY_MARK").is_some()
}

/// Whether this copy only forwards: in a privileged program, or where a launcher has named another.
fn stays_out() -> bool {
    static STAYS_OUT: LazyLock<bool> = LazyLock::new(|| {
        let chosen =
            launcher::var(launcher::LIBRARY).and_then(|path| std::fs::canonicalize(path).ok());
        let own = Module::own().and_then(|own| own.path.canonicalize().ok());
        sys::is_privileged() || chosen.zip(own).is_some_and(|(chosen, own)| chosen != own)
    });
    *STAYS_OUT
}

#[cfg(windows)]
#[unsafe(no_mangle)]
extern "system" fn DllMain(_module: usize, reason: u32, _reserved: usize) -> i32 {
    sys::notify_library(reason);
    1
}
