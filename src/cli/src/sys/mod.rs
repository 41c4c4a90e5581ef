//! What differs by operating system.

#[cfg_attr(unix, path = "linux/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

use cltap_trace::Ending;
pub use system::*;

/// How a command with a time limit went.
pub enum Limited {
    Ended(Ending),
    TimedOut,
    /// cltap got this signal.
    Interrupted(i32),
}

/// Calls a function of GL or of its binding. Leaves the caller with `None` if there is none.
macro_rules! gl {
    ($name:literal($($argument:expr => $type:ty),*) $(-> $returns:ty)?) => {{
        let address = $crate::sys::gl_function($name)?;
        // SAFETY: the signature is the specification's.
        let function = unsafe { std::mem::transmute::<usize, extern "system" fn($($type),*) $(-> $returns)?>(address) };
        function($($argument),*)
    }};
}
pub(crate) use gl;
