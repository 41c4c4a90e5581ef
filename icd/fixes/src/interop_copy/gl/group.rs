//! The program's OpenGL context, and a way to its objects from any thread.

use std::ffi::{CStr, CString, c_ulong};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use cltap_api::cl::*;
use cltap_core::call::{PerProcess, lock};

use super::api::gl::Gl;
use super::api::{Handle, load_table};
use super::session::Session;
use super::{Properties, Refusal, egl, glx, wgl};

/// A context of ours that shares its objects with the program's.
#[derive(Clone, Copy)]
pub struct Helper {
    pub context: Handle,
    /// What it draws on under GLX. The others need nothing of the kind.
    pub pbuffer: c_ulong,
}

/// EGL, GLX or WGL.
pub trait WindowSystem: Sync {
    /// The address of one of OpenGL's functions. `None` or 0 if there is none.
    fn function(&self, name: &CStr) -> Option<usize>;
    fn current_context(&self) -> Handle;
    /// Only EGL can be asked. WGL has no such question, and under GLX one about a bad handle would
    /// be an X error, which ends the program.
    fn check(&self, _display: Handle, _context: Handle) -> Result<(), Refusal> {
        Ok(())
    }
    /// Whether it may refuse to make a helper later, while the context is current on another thread.
    fn needs_helper_early(&self) -> bool {
        false
    }
    /// # Safety
    /// The display and the context must be alive.
    unsafe fn create_helper(&self, display: Handle, context: Handle) -> Option<Helper>;
    /// # Safety
    /// The display must be alive, and the helper one that was made on it and is not destroyed.
    unsafe fn destroy_helper(&self, display: Handle, helper: Helper);
    /// Runs `work` with the helper current, if it can be made so, and then puts back what was.
    ///
    /// # Safety
    /// As for [`WindowSystem::destroy_helper`].
    unsafe fn with_helper(&self, display: Handle, helper: Helper, work: &mut dyn FnMut());
}

/// `cl_khr_gl_sharing` requires the display and the context to outlast the objects that share with
/// them, and so this.
pub struct Group {
    system: &'static dyn WindowSystem,
    display: Handle,
    context: Handle,
    functions: OnceLock<Option<Gl>>,
    helper: Mutex<Option<Helper>>,
}

// SAFETY: any thread may name a display or a context.
unsafe impl Send for Group {}
// SAFETY: the helper is current only under its lock, and so on one thread at a time.
unsafe impl Sync for Group {}

const BAD_CONTEXT: i32 = CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;

impl Group {
    /// It lasts while a shared object has it, which is no longer than the program's context must.
    pub fn of(properties: &Properties) -> Result<Arc<Group>, Refusal> {
        static ALL: PerProcess<Mutex<Vec<Weak<Group>>>> = PerProcess::new();
        let keys = [CL_EGL_DISPLAY_KHR, CL_GLX_DISPLAY_KHR, CL_WGL_HDC_KHR, CL_CGL_SHAREGROUP_KHR];
        let (system, display) = match keys.map(|key| properties.get(key)) {
            [0, 0, 0, 0] => return Err(BAD_CONTEXT.into()),
            [display, 0, 0, 0] => (egl::system(), display),
            [0, display, 0, 0] => (glx::system(), display),
            [0, 0, display, 0] => (wgl::system(), display),
            [0, 0, 0, _] => (None, 0),
            _ => return Err(CL_INVALID_OPERATION.into()),
        };
        let unloaded =
            "the program has not loaded the EGL, GLX or WGL library that its context needs";
        let system = system.ok_or(Refusal::because(CL_INVALID_OPERATION, unloaded))?;
        let display = display as Handle;
        let context = properties.get(CL_GL_CONTEXT_KHR) as Handle;
        if context.is_null() {
            return Err(BAD_CONTEXT.into());
        }
        system.check(display, context)?;

        let mut all = lock(&ALL);
        all.retain(|group| group.strong_count() != 0);
        for group in all.iter().filter_map(Weak::upgrade) {
            if group.display == display && group.context == context {
                return Ok(group);
            }
        }
        let functions = OnceLock::new();
        let helper = Mutex::new(None);
        let group = Arc::new(Group { system, display, context, functions, helper });
        all.push(Arc::downgrade(&group));
        Ok(group)
    }

    /// For a new OpenCL context. Gives the group back if that context must keep it.
    pub fn prepared(self: Arc<Group>) -> Option<Arc<Group>> {
        if !self.system.needs_helper_early() {
            return None;
        }
        drop(self.helper());
        Some(self)
    }

    /// Makes it if there is none yet.
    fn helper(&self) -> MutexGuard<'_, Option<Helper>> {
        let mut helper = lock(&self.helper);
        if helper.is_none() {
            // SAFETY: the display and the context outlast the group.
            *helper = unsafe { self.system.create_helper(self.display, self.context) };
        }
        helper
    }

    pub fn is_current(&self) -> bool {
        self.system.current_context() == self.context
    }

    /// Runs `work` where the context's objects have their names.
    pub fn visit<T>(
        &self,
        work: impl Fn(&mut Session) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        if self.is_current() {
            // SAFETY: the program's context is current, and `work` does not change that.
            return work(&mut unsafe { self.session() }?);
        }
        let unreachable = "the program's OpenGL context is not current, and none can share with it";
        let mut outcome = Err(Refusal::because(CL_OUT_OF_RESOURCES, unreachable));
        let mut run = || {
            // SAFETY: `with_helper` keeps the helper current while this runs.
            let session = unsafe { self.session() };
            outcome = session.and_then(|mut session| work(&mut session));
        };
        let helper = self.helper();
        if let Some(helper) = *helper {
            // SAFETY: the display outlasts the group, and the helper lasts as long as the group.
            unsafe { self.system.with_helper(self.display, helper, &mut run) };
        }
        outcome
    }

    /// # Safety
    /// The program's context or the helper must be current for as long as the session lasts.
    unsafe fn session(&self) -> Result<Session<'_>, Refusal> {
        const TOO_OLD: Refusal = Refusal::because(CL_INVALID_OPERATION, "it needs OpenGL 3.2");
        let address_of = |name: &str| self.system.function(&CString::new(name).ok()?);
        let gl = self.functions.get_or_init(|| load_table(|find| Gl::load_with(find), address_of));
        let gl = gl.as_ref().ok_or(TOO_OLD)?;
        // SAFETY: one of the group's contexts stays current, and the functions were found in one.
        unsafe { Session::begin(gl) }.ok_or(TOO_OLD)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(helper) = lock(&self.helper).take() {
            // SAFETY: the display outlasts the group, and nothing else has the helper.
            unsafe { self.system.destroy_helper(self.display, helper) };
        }
    }
}
