//! Contexts of EGL.

use std::ffi::CStr;
use std::ptr::null;

use cltap_api::cl::{CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, CL_INVALID_OPERATION};
use cltap_core::call::PerProcess;
use cltap_core::sys;
use once_cell::sync::OnceCell;

use super::Refusal;
use super::api::egl::*;
use super::api::{Handle, load_table, loaded_library};
use super::group::{Helper, WindowSystem};

pub fn system() -> Option<&'static dyn WindowSystem> {
    static EGL: PerProcess<OnceCell<Egl>> = PerProcess::new();
    let egl = EGL.current().get_or_try_init(|| load().ok_or(())).ok()?;
    Some(egl)
}

fn load() -> Option<Egl> {
    let library = loaded_library(&["libEGL.so.1", "libEGL.so"])?;
    load_table(|find| Egl::load_with(find), |name| sys::symbol(library, name))
}

impl Egl {
    fn with_opengl_bound<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: these take no handle, and concern only this thread.
        unsafe {
            let api = self.QueryAPI();
            self.BindAPI(OPENGL_API);
            let result = work();
            self.BindAPI(api);
            result
        }
    }
}

impl WindowSystem for Egl {
    fn function(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the name ends in a zero.
        Some(unsafe { self.GetProcAddress(name.as_ptr()) }.expose_provenance())
    }

    fn current_context(&self) -> Handle {
        // SAFETY: it takes no argument, and needs no context.
        unsafe { self.GetCurrentContext() }
    }

    fn check(&self, display: Handle, context: Handle) -> Result<(), Refusal> {
        let mut api = 0;
        // SAFETY: EGL checks its handles, and the output is a local.
        let known =
            unsafe { self.QueryContext(display, context, CONTEXT_CLIENT_TYPE as i32, &mut api) };
        if known == FALSE {
            return Err(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR.into());
        }
        if api as u32 != OPENGL_API {
            return Err(Refusal::because(CL_INVALID_OPERATION, "the context is one of OpenGL ES"));
        }
        Ok(())
    }

    unsafe fn create_helper(&self, display: Handle, context: Handle) -> Option<Helper> {
        let wanted = [RENDERABLE_TYPE, OPENGL_BIT, SURFACE_TYPE, 0, NONE].map(u32::cast_signed);
        let no_attributes = [NONE.cast_signed()];
        let mut config = null();
        let mut count = 0;
        // SAFETY: EGL checks its handles, both lists end in `NONE`, and the outputs are locals.
        let ours = self.with_opengl_bound(|| unsafe {
            self.ChooseConfig(display, wanted.as_ptr(), &mut config, 1, &mut count);
            self.CreateContext(display, config, context, no_attributes.as_ptr())
        });
        (!ours.is_null()).then_some(Helper { context: ours, pbuffer: 0 })
    }

    unsafe fn destroy_helper(&self, display: Handle, helper: Helper) {
        // SAFETY: EGL checks its handles.
        unsafe { self.DestroyContext(display, helper.context) };
    }

    unsafe fn with_helper(&self, display: Handle, helper: Helper, work: &mut dyn FnMut()) {
        // SAFETY: EGL checks its handles.
        self.with_opengl_bound(|| unsafe {
            let draw = self.GetCurrentSurface(DRAW as i32);
            let read = self.GetCurrentSurface(READ as i32);
            let context = self.GetCurrentContext();
            let its_display = if context.is_null() { display } else { self.GetCurrentDisplay() };
            if self.MakeCurrent(display, NO_SURFACE, NO_SURFACE, helper.context) != FALSE {
                work();
                self.MakeCurrent(its_display, draw, read, context);
            }
        });
    }
}
