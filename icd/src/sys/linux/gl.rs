//! Reaches the program's OpenGL, without ever loading it.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use super::{open_library, symbol};

/// A window system's library, and its functions for the current context and for addresses.
const BINDINGS: [(&str, &str, &str); 3] = [
    ("libEGL.so.1", "eglGetCurrentContext", "eglGetProcAddress"),
    ("libGLX.so.0", "glXGetCurrentContext", "glXGetProcAddressARB"),
    ("libGL.so.1", "glXGetCurrentContext", "glXGetProcAddressARB"),
];

/// If `context` is this thread's current one, a way to look up its functions.
pub fn current_gl(context: u64) -> Option<impl Fn(&CStr) -> Option<usize>> {
    BINDINGS.into_iter().find_map(|(library, current, look_up)| {
        let library = open_library(library.as_ref(), false)?;
        let (current, look_up) = (symbol(library, current)?, symbol(library, look_up)?);
        // SAFETY: EGL and GLX give these functions the same signatures.
        let (current, look_up) = unsafe {
            (
                transmute::<usize, extern "C" fn() -> usize>(current),
                transmute::<usize, extern "C" fn(*const c_char) -> usize>(look_up),
            )
        };
        let look_up = move |name: &CStr| Some(look_up(name.as_ptr())).filter(|&found| found != 0);
        (current() as u64 == context).then_some(look_up)
    })
}
