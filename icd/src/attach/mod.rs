//! The ways in: as a loader's layer, as an ICD, and by exported symbols (preload and drop-in).
//! Several may be in use at once; `caller` sees to it that each call is recorded once.

mod exports;
mod icd;
mod icd2;
mod layer;
mod vendor;

use std::ops::Range;
use std::sync::LazyLock;

use cltap_api::{id, invoke};
use cltap_config::launcher;
pub use exports::prepare_export;
pub use icd::{inside_lookup, starts_loader};
pub use icd2::functions_of;

use crate::driver::Alive;
use crate::sys::{self, Module};

/// Lets one copy of the library recognise another.
#[unsafe(no_mangle)]
static CLTAP_LIBRARY_MARK: u8 = 1;

fn is_cltap(library: &sys::Library) -> bool {
    sys::symbol(library, "CLTAP_LIBRARY_MARK").is_some()
}

/// Whether this copy only forwards: in a privileged program, or where a launcher has named another.
pub fn stays_out() -> bool {
    static STAYS_OUT: LazyLock<bool> = LazyLock::new(|| {
        let chosen =
            launcher::var(launcher::LIBRARY).and_then(|path| std::fs::canonicalize(path).ok());
        let own = Module::own().and_then(|own| own.path.canonicalize().ok());
        sys::is_privileged() || chosen.zip(own).is_some_and(|(chosen, own)| chosen != own)
    });
    *STAYS_OUT
}

/// A function that dispatches to any driver, if a loader's are within reach.
pub fn loader_function(id: usize) -> Option<usize> {
    layer::next_function(id).or_else(|| exports::loader_function(id))
}

/// Where the drivers whose tables we patched are loaded.
pub fn driver_ranges() -> Vec<Range<usize>> {
    icd::vendors().iter().map(|vendor| vendor.range.clone()).collect()
}

/// Every platform: the loader's list if that is within reach, or else the patched drivers'.
pub fn platforms() -> Vec<Alive> {
    let (mut handles, mut count) = ([0_usize; 64], 0_u32);
    let args = [handles.len() as u64, handles.as_mut_ptr() as u64, (&raw mut count) as u64];
    // SAFETY: the outputs are ours, and platforms live for good.
    unsafe {
        let Some(list) = loader_function(id::clGetPlatformIDs) else {
            let patched = icd::vendors().iter().flat_map(|vendor| &vendor.platforms);
            return patched.map(|platform| Alive::new(platform.handle as u64)).collect();
        };
        invoke(id::clGetPlatformIDs, list, &args);
        handles.iter().take(count as usize).map(|&handle| Alive::new(handle as u64)).collect()
    }
}
