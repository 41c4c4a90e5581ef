//! A GL context that WGL makes on a hidden window.

use std::ffi::{CStr, c_char};

use super::linked_symbol;
use crate::sys::gl;

pub const GL_BINDING: &str = "WGL";

const CL_WGL_HDC_KHR: usize = 0x200B;
const PFD_DRAW_TO_WINDOW: u32 = 0x4;
const PFD_SUPPORT_OPENGL: u32 = 0x20;

/// `PIXELFORMATDESCRIPTOR`.
#[repr(C)]
struct PixelFormat {
    size: u16,
    version: u16,
    flags: u32,
    /// Zeros ask for RGBA of any depth.
    wishes: [u8; 32],
}

/// Finds the window system's functions too, so that only `doctor` loads these libraries.
pub fn gl_function(name: &CStr) -> Option<usize> {
    let exported = |library| linked_symbol(library, name.to_str().ok()?);
    ["opengl32.dll", "gdi32.dll", "user32.dll"].into_iter().find_map(exported).or_else(|| {
        let address = gl!(c"wglGetProcAddress"(name.as_ptr() => *const c_char) -> isize);
        // Some drivers fail with these other values.
        (!(-1..=3).contains(&address)).then_some(address as usize)
    })
}

/// Makes it current, and gives it with the property that tells OpenCL its display. WGL offers no
/// choice of adapter.
pub fn gl_contexts() -> Option<impl Iterator<Item = (usize, [usize; 2])>> {
    let window = gl!(c"CreateWindowExA"(
        0 => u32, c"STATIC".as_ptr() => *const c_char, 0 => usize, 0 => u32,
        0 => i32, 0 => i32, 64 => i32, 64 => i32, 0 => usize, 0 => usize, 0 => usize, 0 => usize
    ) -> usize);
    let display = gl!(c"GetDC"(window => usize) -> usize);
    let wanted = PixelFormat {
        size: size_of::<PixelFormat>() as u16,
        version: 1,
        flags: PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL,
        wishes: [0; 32],
    };
    let format = gl!(c"ChoosePixelFormat"(display => usize, &wanted => &PixelFormat) -> i32);
    gl!(c"SetPixelFormat"(display => usize, format => i32, &wanted => &PixelFormat));
    let context = gl!(c"wglCreateContext"(display => usize) -> usize);
    let done = gl!(c"wglMakeCurrent"(display => usize, context => usize) -> i32);
    Some((context != 0 && done != 0).then_some((context, [CL_WGL_HDC_KHR, display])).into_iter())
}
