//! The real drivers, for the library as an ICD.

use cltap_config::vendors::{self, Registration};

use super::Module;

/// The only loader here asks before it lists platforms, so there is no need to know ahead.
pub fn asks_drivers_for(_loader: &Module, _function: &std::ffi::CStr) -> bool {
    false
}

/// Calls `open` with drivers, whether to load them, and whether to report their platforms.
/// Nothing hides a driver from the loader here, so each is only patched.
pub fn open_drivers(
    _loader: Option<&Module>,
    mut open: impl FnMut(Vec<Registration>, bool, bool) -> usize,
) {
    // An elevated process's loader ignores this list, and any other has loaded it by now.
    open(vendors::added(), false, false);
    open(vendors::registered(), true, false);
}
