//! Reaches the program's OpenGL, without ever loading it.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use super::{open_library, symbol};

type GetCurrentContext = extern "system" fn() -> usize;
type GetProcAddress = unsafe extern "system" fn(*const c_char) -> usize;

/// If `context` is this thread's current one, a way to look up its functions.
pub fn current_gl(context: u64) -> Option<impl Fn(&CStr) -> Option<usize>> {
    let library = open_library("opengl32.dll".as_ref(), false)?;
    let get_context = symbol(library, "wglGetCurrentContext")?;
    let get_address = symbol(library, "wglGetProcAddress")?;
    // SAFETY: the symbol is that function, which needs no context.
    let get_context = unsafe { transmute::<usize, GetCurrentContext>(get_context) };
    if get_context() as u64 != context {
        return None;
    }
    Some(move |name: &CStr| {
        // The library exports OpenGL 1.1, and WGL knows only what came after.
        if let Some(exported) = symbol(library, name.to_str().ok()?) {
            return Some(exported);
        }
        // SAFETY: the symbol is that function, and the name ends in a zero.
        let address = unsafe { transmute::<usize, GetProcAddress>(get_address)(name.as_ptr()) };
        // Some drivers say no with 1 to 3, or with -1.
        (4..usize::MAX).contains(&address).then_some(address)
    })
}
