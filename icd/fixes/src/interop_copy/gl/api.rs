//! The constants and function tables that `build.rs` generates, and a way to fill the tables.

use std::ffi::c_void;
use std::ptr::null;

use cltap_core::sys::{self, Library};

/// Includes one generated file as a module, with any items that it expects to find there.
macro_rules! generated {
    ($module:ident, $table:ident $(, $item:item)*) => {
        #[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks, reason = "generated")]
        pub mod $module {
            include!(concat!(env!("OUT_DIR"), "/", stringify!($module), ".rs"));
            // SAFETY: a table holds only the addresses of functions, and never changes.
            unsafe impl Sync for $table {}
            $($item)*
        }
    };
}

generated!(gl, Gl);
generated!(glx, Glx);
generated!(wgl, Wgl);
generated!(egl, Egl, use super::egl_platform::*;);

/// The types of `eglplatform.h`, which the generator leaves to its user.
#[allow(non_camel_case_types, reason = "they are EGL's")]
mod egl_platform {
    pub use std::ffi::c_int as EGLint;

    pub use super::{
        Handle as EGLNativeDisplayType, Handle as EGLNativePixmapType,
        Handle as EGLNativeWindowType, Handle as NativeDisplayType, Handle as NativePixmapType,
        Handle as NativeWindowType,
    };
    pub type khronos_ssize_t = isize;
    pub type khronos_uint64_t = u64;
    pub type khronos_utime_nanoseconds_t = u64;
}

/// A display or a context of any window system.
pub type Handle = *const c_void;

/// It came with OpenGL 4.3, and only renderbuffers need it.
const OPTIONAL: &str = "glCopyImageSubData";

/// Fills a table through its `load_with`. `None` if `find` lacks a function that is needed.
pub fn load_table<Table>(
    load_with: impl FnOnce(&mut dyn FnMut(&'static str) -> *const c_void) -> Table,
    find: impl Fn(&str) -> Option<usize>,
) -> Option<Table> {
    let mut is_complete = true;
    let table = load_with(&mut |name| match find(name) {
        Some(address) if address != 0 => address as *const c_void,
        _ => {
            is_complete &= name == OPTIONAL;
            null()
        }
    });
    is_complete.then_some(table)
}

/// The first of these libraries that the program has loaded.
pub fn loaded_library(names: &[&str]) -> Option<&'static Library> {
    names.iter().find_map(|name| sys::open_library(name.as_ref(), false))
}

#[test]
fn a_table_is_refused_unless_it_lacks_only_the_optional_function() {
    let without = |missing: &str| {
        load_table(|find| gl::Gl::load_with(find), |name| (name != missing).then_some(0x1000))
    };
    assert!(without("glTexSubImage3D").is_none());
    assert!(!without(OPTIONAL).unwrap().CopyImageSubData.is_loaded());
}
