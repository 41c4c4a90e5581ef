//! GL contexts that EGL makes without a window.

use std::ffi::{CStr, c_char};

use super::linked_symbol;
use crate::sys::gl;

pub const GL_BINDING: &str = "EGL";

const CL_EGL_DISPLAY_KHR: usize = 0x2009;
const EGL_OPENGL_API: u32 = 0x30A2;
const EGL_PLATFORM_DEVICE_EXT: u32 = 0x313F;

pub fn gl_function(name: &CStr) -> Option<usize> {
    let address = linked_symbol("libEGL.so.1", "eglGetProcAddress")?;
    // SAFETY: it is that function.
    let find =
        unsafe { std::mem::transmute::<usize, extern "C" fn(*const c_char) -> usize>(address) };
    Some(find(name.as_ptr())).filter(|&address| address != 0)
}

/// Makes each current in turn, and gives it with the property that tells OpenCL its display.
pub fn gl_contexts() -> Option<impl Iterator<Item = (usize, [usize; 2])>> {
    let mut devices = [0; 16];
    let mut count = 0;
    gl!(c"eglQueryDevicesEXT"(16 => i32, &mut devices => &mut [usize; 16], &mut count => &mut u32));
    Some(devices.into_iter().take(count as usize).filter_map(make_current))
}

fn make_current(device: usize) -> Option<(usize, [usize; 2])> {
    let display = gl!(c"eglGetPlatformDisplayEXT"(EGL_PLATFORM_DEVICE_EXT => u32, device => usize, 0 => usize) -> usize);
    gl!(c"eglInitialize"(display => usize, 0 => usize, 0 => usize));
    gl!(c"eglBindAPI"(EGL_OPENGL_API => u32));
    let context =
        gl!(c"eglCreateContext"(display => usize, 0 => usize, 0 => usize, 0 => usize) -> usize);
    let done =
        gl!(c"eglMakeCurrent"(display => usize, 0 => usize, 0 => usize, context => usize) -> u32);
    (context != 0 && done != 0).then_some((context, [CL_EGL_DISPLAY_KHR, display]))
}
