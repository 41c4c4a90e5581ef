//! Contexts of GLX.

use std::ffi::{CStr, c_char};

use once_cell::sync::OnceCell;

use super::Refusal;
use super::group::{Helper, WindowSystem, loaded};

const SCREEN: i32 = 0x800C;
const DRAWABLE_TYPE: i32 = 0x8010;
const PBUFFER_BIT: i32 = 4;
const RGBA_TYPE: i32 = 0x8014;
const PBUFFER_HEIGHT: i32 = 0x8040;
const PBUFFER_WIDTH: i32 = 0x8041;

functions!(Glx {
    glXGetProcAddressARB(*const c_char) -> usize;
    glXGetCurrentContext() -> usize;
    glXGetCurrentDisplay() -> usize;
    glXGetCurrentDrawable() -> usize;
    glXGetCurrentReadDrawable() -> usize;
    glXQueryContext(usize, usize, i32, *mut i32) -> i32;
    glXIsDirect(usize, usize) -> i32;
    glXChooseFBConfig(usize, i32, *const i32, *mut i32) -> *mut usize;
    glXCreateNewContext(usize, usize, i32, usize, i32) -> usize;
    glXDestroyContext(usize, usize);
    glXCreatePbuffer(usize, usize, *const i32) -> usize;
    glXDestroyPbuffer(usize, usize);
    glXMakeContextCurrent(usize, usize, usize, usize) -> i32;
    // Of Xlib, which the library depends on.
    XFree(*mut usize) -> i32;
});

pub fn system() -> Option<&'static dyn WindowSystem> {
    static GLX: OnceCell<Glx> = OnceCell::new();
    // SAFETY: the symbols are GLX's.
    let load = || unsafe { Glx::load(loaded(&["libGLX.so.0", "libGL.so.1"])?) };
    Some(GLX.get_or_try_init(|| load().ok_or(())).ok()?)
}

impl WindowSystem for Glx {
    fn function(&self, name: &CStr) -> usize {
        // SAFETY: a C string.
        unsafe { (self.glXGetProcAddressARB)(name.as_ptr()) }
    }

    fn current_context(&self) -> usize {
        // SAFETY: no preconditions.
        unsafe { (self.glXGetCurrentContext)() }
    }

    /// A question about a bad handle would be an X error, which ends the program.
    fn check(&self, _: usize, _: usize) -> Result<(), Refusal> {
        Ok(())
    }

    fn create_helper(&self, display: usize, context: usize) -> Option<Helper> {
        let (wanted, size) =
            ([DRAWABLE_TYPE, PBUFFER_BIT, 0], [PBUFFER_WIDTH, 1, PBUFFER_HEIGHT, 1, 0]);
        let (mut screen, mut count) = (0, 0);
        // SAFETY: the program vouches for its handles, the lists end, and the outputs are ours.
        unsafe {
            (self.glXQueryContext)(display, context, SCREEN, &mut screen);
            let configs = (self.glXChooseFBConfig)(display, screen, wanted.as_ptr(), &mut count);
            let config = *configs.as_ref()?;
            (self.XFree)(configs);
            let direct = (self.glXIsDirect)(display, context);
            let context = (self.glXCreateNewContext)(display, config, RGBA_TYPE, context, direct);
            let drawable = || (self.glXCreatePbuffer)(display, config, size.as_ptr());
            (context != 0).then(|| Helper { context, drawable: drawable() })
        }
    }

    fn destroy_helper(&self, display: usize, helper: Helper) {
        // SAFETY: they are ours, and the display must outlast the shared objects.
        unsafe {
            (self.glXDestroyContext)(display, helper.context);
            (self.glXDestroyPbuffer)(display, helper.drawable);
        }
    }

    fn with_helper(&self, display: usize, helper: Helper, work: &mut dyn FnMut()) {
        // SAFETY: the handles are ours, or those that are current.
        unsafe {
            let (draw, read) = ((self.glXGetCurrentDrawable)(), (self.glXGetCurrentReadDrawable)());
            let context = (self.glXGetCurrentContext)();
            let before = if context == 0 { display } else { (self.glXGetCurrentDisplay)() };
            let Helper { context: ours, drawable } = helper;
            if (self.glXMakeContextCurrent)(display, drawable, drawable, ours) != 0 {
                work();
                (self.glXMakeContextCurrent)(before, draw, read, context);
            }
        }
    }
}
