//! `cl_khr_gl_sharing`.

mod api;
mod egl;
mod formats;
mod glx;
mod group;
mod object;
mod session;
mod wgl;

use std::sync::Arc;

use cltap_api::cl::*;
use cltap_api::{Kind, arg, id};
use cltap_core::call::{self, Call, dispatch};
use cltap_core::sys::Way;

use self::group::Group;
use self::object::Object;
use super::answer_with_words;
use super::backend::{Backend, Hold, Names, Properties, Refusal, Shape, Surface};

pub struct OpenGl;

impl Backend for OpenGl {
    fn names(&self) -> &Names {
        &Names {
            extension: "cl_khr_gl_sharing",
            displaced_extensions: &[
                "cl_khr_gl_event",
                "cl_khr_gl_depth_images",
                "cl_khr_gl_msaa_sharing",
            ],
            properties: &[
                CL_GL_CONTEXT_KHR,
                CL_EGL_DISPLAY_KHR,
                CL_GLX_DISPLAY_KHR,
                CL_WGL_HDC_KHR,
                CL_CGL_SHAREGROUP_KHR,
            ],
            command_types: [CL_COMMAND_ACQUIRE_GL_OBJECTS, CL_COMMAND_RELEASE_GL_OBJECTS],
            foreign_object_error: CL_INVALID_GL_OBJECT,
            state_errors: None,
        }
    }

    fn accept(&self, properties: &Properties) -> Result<Hold, Refusal> {
        let group = Group::of(properties)?;
        Ok(Box::new(group.prepared()))
    }

    /// A copy serves every device alike.
    fn list_devices(&self, call: &mut Call<'_>) -> Result<(), Refusal> {
        let properties = Properties::of(call);
        Group::of(&properties)?;
        let most = match call.get(arg::param_name) {
            CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => 1,
            CL_DEVICES_FOR_GL_CONTEXT_KHR => usize::MAX,
            _ => return Err(CL_INVALID_VALUE.into()),
        };
        let platform = match properties.get(CL_CONTEXT_PLATFORM) {
            0 => dispatch::platforms().first().copied(),
            // SAFETY: OpenCL requires this property to be a platform, and platforms never end.
            platform => unsafe { call::Object::new(Kind::Platform, platform as u64) },
        };
        let devices = platform.ok_or(CL_INVALID_PLATFORM)?.devices().into_iter().take(most);
        answer_with_words(call, &Vec::from_iter(devices.map(|device| device.handle() as usize)));
        Ok(())
    }

    fn open(&self, call: &Call<'_>, properties: &Properties) -> Result<Box<dyn Surface>, Refusal> {
        let group = Group::of(properties)?;
        let object = Object::wrapped_by(call)?;
        let shape = group.visit(|session| object.examine(session))?.shape;
        Ok(Box::new(SharedObject { group, object, shape }))
    }
}

struct SharedObject {
    group: Arc<Group>,
    object: Object,
    shape: Shape,
}

impl Surface for SharedObject {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn belongs_to_this_thread(&self) -> bool {
        self.group.is_current()
    }

    fn describe(&self, call: &mut Call<'_>) -> Result<(), i32> {
        if call.id() == id::clGetGLObjectInfo {
            let [object_type, name] = self.object.type_and_name();
            // SAFETY: neither is a handle of OpenCL's.
            unsafe {
                call.fill_output(arg::gl_object_type, &[object_type.into()]);
                call.fill_output(arg::gl_object_name, &[name.into()]);
            }
            call.answer(Ok(()));
            return Ok(());
        }
        let Object::Texture { target, level, .. } = self.object else {
            return Err(CL_INVALID_GL_OBJECT);
        };
        let has_output =
            call.get(arg::param_value) != 0 || call.get(arg::param_value_size_ret) != 0;
        let answer = match call.get(arg::param_name) {
            CL_GL_TEXTURE_TARGET if has_output => target.to_ne_bytes(),
            CL_GL_MIPMAP_LEVEL if has_output => level.to_ne_bytes(),
            _ => return Err(CL_INVALID_VALUE),
        };
        call.answer_query(&answer);
        Ok(())
    }

    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Result<(), Refusal> {
        self.group.visit(|session| {
            // The program may have given it new storage, which would overrun the memory.
            let found = self.object.examine(session)?;
            if found.shape != self.shape {
                return Err(CL_INVALID_GL_OBJECT.into());
            }
            // SAFETY: `examine` has just bound it, and found it of the size of `bytes`.
            unsafe { self.object.copy(session, &found, way, bytes) }
        })
    }
}
