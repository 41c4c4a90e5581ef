//! Contexts of EGL.

use std::ffi::{CStr, c_char};

use cltap_api::cl::{CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, CL_INVALID_OPERATION};
use once_cell::sync::OnceCell;

use super::Refusal;
use super::group::{Helper, WindowSystem, loaded};

const NONE: i32 = 0x3038;
const SURFACE_TYPE: i32 = 0x3033;
const RENDERABLE_TYPE: i32 = 0x3040;
const OPENGL_BIT: i32 = 8;
const DRAW: i32 = 0x3059;
const READ: i32 = 0x305A;
const CONTEXT_CLIENT_TYPE: i32 = 0x3097;
const OPENGL_API: u32 = 0x30A2;

functions!(Egl {
    eglGetProcAddress(*const c_char) -> usize;
    eglQueryAPI() -> u32;
    eglBindAPI(u32) -> u32;
    eglGetCurrentContext() -> usize;
    eglGetCurrentDisplay() -> usize;
    eglGetCurrentSurface(i32) -> usize;
    eglQueryContext(usize, usize, i32, *mut u32) -> u32;
    eglChooseConfig(usize, *const i32, *mut usize, i32, *mut i32) -> u32;
    eglCreateContext(usize, usize, usize, *const i32) -> usize;
    eglDestroyContext(usize, usize) -> u32;
    eglMakeCurrent(usize, usize, usize, usize) -> u32;
});

pub fn system() -> Option<&'static dyn WindowSystem> {
    static EGL: OnceCell<Egl> = OnceCell::new();
    // SAFETY: the symbols are EGL's.
    let load = || unsafe { Egl::load(loaded(&["libEGL.so.1", "libEGL.so"])?) };
    Some(EGL.get_or_try_init(|| load().ok_or(())).ok()?)
}

impl Egl {
    fn with_opengl_bound<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: these take no handle, and concern only this thread.
        unsafe {
            let api = (self.eglQueryAPI)();
            (self.eglBindAPI)(OPENGL_API);
            let result = work();
            (self.eglBindAPI)(api);
            result
        }
    }
}

impl WindowSystem for Egl {
    fn function(&self, name: &CStr) -> usize {
        // SAFETY: a C string.
        unsafe { (self.eglGetProcAddress)(name.as_ptr()) }
    }

    fn current_context(&self) -> usize {
        // SAFETY: no preconditions.
        unsafe { (self.eglGetCurrentContext)() }
    }

    fn check(&self, display: usize, context: usize) -> Result<(), Refusal> {
        let mut api = 0;
        // SAFETY: EGL checks its handles, and the output is ours.
        match unsafe { (self.eglQueryContext)(display, context, CONTEXT_CLIENT_TYPE, &mut api) } {
            0 => Err(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR.into()),
            _ if api == OPENGL_API => Ok(()),
            _ => Err(Refusal::because(CL_INVALID_OPERATION, "the context is one of OpenGL ES")),
        }
    }

    fn create_helper(&self, display: usize, context: usize) -> Option<Helper> {
        let wanted = [RENDERABLE_TYPE, OPENGL_BIT, SURFACE_TYPE, 0, NONE];
        let (mut config, mut count) = (0, 0);
        // SAFETY: EGL checks its handles, the lists end, and the outputs are ours.
        let context = self.with_opengl_bound(|| unsafe {
            (self.eglChooseConfig)(display, wanted.as_ptr(), &mut config, 1, &mut count);
            (self.eglCreateContext)(display, config, context, &NONE)
        });
        (context != 0).then_some(Helper { context, drawable: 0 })
    }

    fn destroy_helper(&self, display: usize, helper: Helper) {
        // SAFETY: EGL checks its handles.
        unsafe { (self.eglDestroyContext)(display, helper.context) };
    }

    fn with_helper(&self, display: usize, helper: Helper, work: &mut dyn FnMut()) {
        // SAFETY: EGL checks its handles.
        self.with_opengl_bound(|| unsafe {
            let [draw, read] = [DRAW, READ].map(|which| (self.eglGetCurrentSurface)(which));
            let context = (self.eglGetCurrentContext)();
            let before = if context == 0 { display } else { (self.eglGetCurrentDisplay)() };
            if (self.eglMakeCurrent)(display, 0, 0, helper.context) != 0 {
                work();
                (self.eglMakeCurrent)(before, draw, read, context);
            }
        });
    }
}
