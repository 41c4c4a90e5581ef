//! Contexts of WGL, whose "display" is a device context.

use std::ffi::CStr;

use once_cell::sync::OnceCell;

use super::Refusal;
use super::group::{Helper, WindowSystem, loaded};
use crate::sys;

functions!(Wgl {
    wglGetCurrentContext() -> usize;
    wglGetCurrentDC() -> usize;
    wglCreateContext(usize) -> usize;
    wglShareLists(usize, usize) -> i32;
    wglDeleteContext(usize) -> i32;
    wglMakeCurrent(usize, usize) -> i32;
});

pub fn system() -> Option<&'static dyn WindowSystem> {
    static WGL: OnceCell<Wgl> = OnceCell::new();
    // SAFETY: the symbols are WGL's.
    let load = || unsafe { Wgl::load(loaded(&["opengl32.dll"])?) };
    Some(WGL.get_or_try_init(|| load().ok_or(())).ok()?)
}

impl WindowSystem for Wgl {
    fn function(&self, name: &CStr) -> usize {
        let look_up = sys::current_gl(self.current_context() as u64);
        look_up.and_then(|look_up| look_up(name)).unwrap_or(0)
    }

    fn current_context(&self) -> usize {
        // SAFETY: no preconditions.
        unsafe { (self.wglGetCurrentContext)() }
    }

    /// WGL has no question about a context. A bad one gets no helper.
    fn check(&self, _: usize, _: usize) -> Result<(), Refusal> {
        Ok(())
    }

    fn create_helper(&self, display: usize, context: usize) -> Option<Helper> {
        // SAFETY: WGL checks its handles.
        unsafe {
            let ours = Some((self.wglCreateContext)(display)).filter(|&ours| ours != 0)?;
            if (self.wglShareLists)(context, ours) == 0 {
                (self.wglDeleteContext)(ours);
                return None;
            }
            Some(Helper { context: ours, drawable: display })
        }
    }

    fn needs_helper_early(&self) -> bool {
        true
    }

    fn destroy_helper(&self, _: usize, helper: Helper) {
        // SAFETY: WGL checks its handles.
        unsafe { (self.wglDeleteContext)(helper.context) };
    }

    fn with_helper(&self, _: usize, helper: Helper, work: &mut dyn FnMut()) {
        // SAFETY: WGL checks its handles.
        unsafe {
            let (drawable, context) = ((self.wglGetCurrentDC)(), (self.wglGetCurrentContext)());
            if (self.wglMakeCurrent)(helper.drawable, helper.context) != 0 {
                work();
            }
            // A failure leaves the thread with no context, too.
            (self.wglMakeCurrent)(drawable, context);
        }
    }
}
