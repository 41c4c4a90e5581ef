//! The program's OpenGL context, and a way to its objects from any thread.

use std::ffi::CString;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use cltap_api::cl::*;

use super::api::{CopyImage, Gl};
use super::session::Session;
use super::{Properties, Refusal, egl, glx, wgl};
use crate::fixes::support::lock;
use crate::sys;

/// A context of ours, and what it draws on.
#[derive(Clone, Copy)]
pub struct Helper {
    pub context: usize,
    pub drawable: usize,
}

/// EGL, GLX and their like. Displays and contexts are the program's handles, which it vouches for.
pub trait WindowSystem: Sync {
    /// Null for a function that it does not have.
    fn function(&self, name: &std::ffi::CStr) -> usize;
    fn current_context(&self) -> usize;
    fn check(&self, display: usize, context: usize) -> Result<(), Refusal>;
    /// One that shares objects with `context`.
    fn create_helper(&self, display: usize, context: usize) -> Option<Helper>;
    /// Whether it may refuse to make one later, while `context` is current on another thread.
    fn needs_helper_early(&self) -> bool {
        false
    }
    fn destroy_helper(&self, display: usize, helper: Helper);
    /// Runs `work` with the helper current, if it can be made so, and then puts back what was.
    fn with_helper(&self, display: usize, helper: Helper, work: &mut dyn FnMut());
}

/// Gives a way to find symbols in the first of these libraries that the program has loaded.
pub fn loaded(names: &[&str]) -> Option<impl Fn(&str) -> usize> {
    let library = names.iter().find_map(|name| sys::open_library(name.as_ref(), false))?;
    Some(|name: &str| sys::symbol(library, name).unwrap_or(0))
}

pub struct Group {
    system: &'static dyn WindowSystem,
    display: usize,
    context: usize,
    functions: OnceLock<Option<(Gl, Option<CopyImage>)>>,
    helper: Mutex<Option<Helper>>,
}

const BAD_CONTEXT: i32 = CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR;

impl Group {
    /// It lasts while a shared object has it, which is no longer than the program's context must.
    pub fn of(properties: &Properties) -> Result<Arc<Group>, Refusal> {
        static ALL: Mutex<Vec<Weak<Group>>> = Mutex::new(Vec::new());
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
        let context = properties.get(CL_GL_CONTEXT_KHR);
        if context == 0 {
            return Err(BAD_CONTEXT.into());
        }
        system.check(display, context)?;

        let mut all = lock(&ALL);
        all.retain(|group| group.strong_count() != 0);
        let mut known = all.iter().filter_map(Weak::upgrade);
        let known = known.find(|group| (group.display, group.context) == (display, context));
        Ok(known.unwrap_or_else(|| {
            let (functions, helper) = Default::default();
            let group = Arc::new(Group { system, display, context, functions, helper });
            all.push(Arc::downgrade(&group));
            group
        }))
    }

    /// For a new OpenCL context. Gives the group back if that context must keep it.
    pub fn prepared(self: Arc<Group>) -> Option<Arc<Group>> {
        let is_early = self.system.needs_helper_early();
        is_early.then(|| drop(self.helper())).map(|()| self)
    }

    fn helper(&self) -> MutexGuard<'_, Option<Helper>> {
        let mut helper = lock(&self.helper);
        *helper = helper.or_else(|| self.system.create_helper(self.display, self.context));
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
            return work(&mut self.session()?);
        }
        let unreachable = "the program's OpenGL context is not current, and none can share with it";
        let mut outcome = Err(Refusal::because(CL_OUT_OF_RESOURCES, unreachable));
        let helper = self.helper();
        if let Some(helper) = *helper {
            let mut run = || outcome = self.session().and_then(|mut session| work(&mut session));
            self.system.with_helper(self.display, helper, &mut run);
        }
        outcome
    }

    /// One of the group's contexts is current.
    fn session(&self) -> Result<Session<'_>, Refusal> {
        let find = |name: &str| CString::new(name).map_or(0, |name| self.system.function(&name));
        // SAFETY: the window system finds OpenGL's functions by name.
        let load = || unsafe { Some((Gl::load(find)?, CopyImage::load(find))) };
        let functions = self.functions.get_or_init(load).as_ref();
        // SAFETY: a context is current for as long as `visit` keeps the session.
        let begun = functions.and_then(|(gl, copy)| unsafe { Session::begin(gl, copy.as_ref()) });
        begun.ok_or(Refusal::because(CL_INVALID_OPERATION, "it needs OpenGL 3.2"))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(helper) = lock(&self.helper).take() {
            self.system.destroy_helper(self.display, helper);
        }
    }
}
