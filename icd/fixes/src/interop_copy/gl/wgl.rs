//! Contexts of WGL, whose "display" is a device context.

use std::ffi::CStr;

use cltap_core::call::PerProcess;
use cltap_core::sys;
use once_cell::sync::OnceCell;

use super::api::wgl::Wgl;
use super::api::{Handle, load_table, loaded_library};
use super::group::{Helper, WindowSystem};

pub fn system() -> Option<&'static dyn WindowSystem> {
    static WGL: PerProcess<OnceCell<Wgl>> = PerProcess::new();
    let wgl = WGL.current().get_or_try_init(|| load().ok_or(())).ok()?;
    Some(wgl)
}

fn load() -> Option<Wgl> {
    let library = loaded_library(&["opengl32.dll"])?;
    load_table(|find| Wgl::load_with(find), |name| sys::symbol(library, name))
}

impl WindowSystem for Wgl {
    fn function(&self, name: &CStr) -> Option<usize> {
        let look_up = sys::current_gl(self.current_context() as u64)?;
        look_up(name)
    }

    fn current_context(&self) -> Handle {
        // SAFETY: it takes no argument, and needs no context.
        unsafe { self.GetCurrentContext() }
    }

    unsafe fn create_helper(&self, display: Handle, context: Handle) -> Option<Helper> {
        // SAFETY: WGL checks its handles.
        unsafe {
            let ours = self.CreateContext(display);
            if ours.is_null() {
                return None;
            }
            if self.ShareLists(context, ours) == 0 {
                self.DeleteContext(ours);
                return None;
            }
            Some(Helper { context: ours, pbuffer: 0 })
        }
    }

    fn needs_helper_early(&self) -> bool {
        true
    }

    unsafe fn destroy_helper(&self, _: Handle, helper: Helper) {
        // SAFETY: WGL checks its handles.
        unsafe { self.DeleteContext(helper.context) };
    }

    unsafe fn with_helper(&self, display: Handle, helper: Helper, work: &mut dyn FnMut()) {
        // SAFETY: WGL checks its handles.
        unsafe {
            let context = self.GetCurrentContext();
            let its_display = self.GetCurrentDC();
            if self.MakeCurrent(display, helper.context) != 0 {
                work();
            }
            // A failure leaves the thread with no context, too.
            self.MakeCurrent(its_display, context);
        }
    }
}
