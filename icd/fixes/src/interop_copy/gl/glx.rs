//! Contexts of GLX.

use std::ffi::{CStr, c_int};
use std::mem::transmute;

use cltap_core::call::PerProcess;
use cltap_core::sys;
use once_cell::sync::OnceCell;

use super::api::glx::types::{Display, GLXFBConfig};
use super::api::glx::*;
use super::api::{Handle, load_table, loaded_library};
use super::group::{Helper, WindowSystem};

type XFree = unsafe extern "C" fn(*mut GLXFBConfig) -> c_int;

struct Functions {
    glx: Glx,
    /// Of Xlib, which GLX's library depends on.
    free: XFree,
}

pub fn system() -> Option<&'static dyn WindowSystem> {
    static FUNCTIONS: PerProcess<OnceCell<Functions>> = PerProcess::new();
    let functions = FUNCTIONS.current().get_or_try_init(|| load().ok_or(())).ok()?;
    Some(functions)
}

fn load() -> Option<Functions> {
    let library = loaded_library(&["libGLX.so.0", "libGL.so.1"])?;
    let glx = load_table(|find| Glx::load_with(find), |name| sys::symbol(library, name))?;
    // SAFETY: `Xlib.h` gives the function this signature.
    let free = unsafe { transmute::<usize, XFree>(sys::symbol(library, "XFree")?) };
    Some(Functions { glx, free })
}

impl WindowSystem for Functions {
    fn function(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the name ends in a zero.
        Some(unsafe { self.glx.GetProcAddressARB(name.as_ptr().cast()) }.expose_provenance())
    }

    fn current_context(&self) -> Handle {
        // SAFETY: it takes no argument, and needs no context.
        unsafe { self.glx.GetCurrentContext() }
    }

    unsafe fn create_helper(&self, display: Handle, context: Handle) -> Option<Helper> {
        let glx = &self.glx;
        let display = display as *mut Display;
        let wanted = [DRAWABLE_TYPE, PBUFFER_BIT, 0].map(u32::cast_signed);
        let size = [PBUFFER_WIDTH, 1, PBUFFER_HEIGHT, 1, 0].map(u32::cast_signed);
        let mut screen = 0;
        let mut count = 0;
        // SAFETY: the display and the context are alive, both lists end in 0, and the outputs are
        // locals. A list of configurations that is not null has at least one.
        unsafe {
            glx.QueryContext(display, context, SCREEN as i32, &mut screen);
            let configs = glx.ChooseFBConfig(display, screen, wanted.as_ptr(), &mut count);
            let config = *configs.as_ref()?;
            (self.free)(configs);
            let is_direct = glx.IsDirect(display, context);
            let ours = glx.CreateNewContext(display, config, RGBA_TYPE as i32, context, is_direct);
            if ours.is_null() {
                return None;
            }
            let pbuffer = glx.CreatePbuffer(display, config, size.as_ptr());
            Some(Helper { context: ours, pbuffer })
        }
    }

    unsafe fn destroy_helper(&self, display: Handle, helper: Helper) {
        let display = display as *mut Display;
        // SAFETY: the display is alive, and the helper was made on it.
        unsafe {
            self.glx.DestroyContext(display, helper.context);
            self.glx.DestroyPbuffer(display, helper.pbuffer);
        }
    }

    unsafe fn with_helper(&self, display: Handle, helper: Helper, work: &mut dyn FnMut()) {
        let glx = &self.glx;
        let display = display as *mut Display;
        // SAFETY: the display and the helper are alive, and so is whatever is current.
        unsafe {
            let draw = glx.GetCurrentDrawable();
            let read = glx.GetCurrentReadDrawable();
            let context = glx.GetCurrentContext();
            let its_display = if context.is_null() { display } else { glx.GetCurrentDisplay() };
            if glx.MakeContextCurrent(display, helper.pbuffer, helper.pbuffer, helper.context) != 0
            {
                work();
                glx.MakeContextCurrent(its_display, draw, read, context);
            }
        }
    }
}
