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

// EGL and GLX give these two functions the same signatures.
type GetCurrentContext = extern "C" fn() -> usize;
type GetProcAddress = unsafe extern "C" fn(*const c_char) -> usize;

/// If `context` is this thread's current one, a way to look up its functions.
pub fn current_gl(context: u64) -> Option<impl Fn(&CStr) -> Option<usize>> {
    let get_address = BINDINGS.into_iter().find_map(|(library, get_context, get_address)| {
        let library = open_library(library.as_ref(), false)?;
        let get_context = symbol(library, get_context)?;
        // SAFETY: the symbol is that function, which needs no context.
        let get_context = unsafe { transmute::<usize, GetCurrentContext>(get_context) };
        if get_context() as u64 != context {
            return None;
        }
        symbol(library, get_address)
    })?;
    Some(move |name: &CStr| {
        // SAFETY: the symbol is that function, and the name ends in a zero.
        let address = unsafe { transmute::<usize, GetProcAddress>(get_address)(name.as_ptr()) };
        (address != 0).then_some(address)
    })
}
