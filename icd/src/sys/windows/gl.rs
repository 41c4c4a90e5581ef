//! Reaches the program's OpenGL, without ever loading it.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use super::{open_library, symbol};

/// If `context` is this thread's current one, a way to look up its functions.
pub fn current_gl(context: u64) -> Option<impl Fn(&CStr) -> Option<usize>> {
    let library = open_library("opengl32.dll".as_ref(), false)?;
    let current = symbol(library, "wglGetCurrentContext")?;
    let look_up = symbol(library, "wglGetProcAddress")?;
    // SAFETY: these are WGL's signatures.
    let (current, look_up) = unsafe {
        (
            transmute::<usize, extern "system" fn() -> usize>(current),
            transmute::<usize, extern "system" fn(*const c_char) -> usize>(look_up),
        )
    };
    // WGL knows only what came after OpenGL 1.1, and some drivers say no with 1 to 3 or with -1.
    let look_up = move |name: &CStr| {
        let newer = || Some(look_up(name.as_ptr())).filter(|found| (4..usize::MAX).contains(found));
        symbol(library, name.to_str().ok()?).or_else(newer)
    };
    (current() as u64 == context).then_some(look_up)
}
