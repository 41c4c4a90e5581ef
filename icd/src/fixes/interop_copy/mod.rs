//! Implements sharing with a graphics API itself, with plain OpenCL objects and copies.
//!
//! Try it when the driver has no sharing, when it refuses or crashes on a surface, when an acquire
//! never completes, or when the picture stays black because the graphics API is on another adapter.
//! Every platform and device then advertises these extensions, and the driver sees none of their calls:
//!
//! | Extension | Shares |
//! |---|---|
//! | `cl_khr_gl_sharing` | buffers, renderbuffers, and 1D, 2D, 3D, array, rectangle and cube map textures, on EGL, GLX and WGL |
//! | `cl_khr_dx9_media_sharing`, on Windows | surfaces of D3D9 and D3D9Ex devices in the extension's formats, and each plane of NV12 and YV12 |
//! | `cl_khr_d3d10_sharing` and `cl_khr_d3d11_sharing`, on Windows | buffers, and any subresource of a 2D or 3D texture in the extensions' formats |
//!
//! OpenGL's bindings, pixel storage and error flag stay as they were. On a thread where the program's
//! context is not current, it uses a context of its own in the same share group. Direct3D is called on
//! the thread that wraps, acquires or releases, so the program's own locking covers it. The reference
//! to a Direct3D resource or device ends in the program's last release of its memory object or context.
//!
//! | Flags | At acquire | At release |
//! |---|---|---|
//! | `CL_MEM_READ_ONLY` | copied in | copied back only after a write, copy, fill or map for writing |
//! | `CL_MEM_WRITE_ONLY` | nothing | copied back |
//! | `CL_MEM_READ_WRITE` | copied in | copied back |
//!
//! The copy back needs the graphics thread, so the release call blocks until it is made. Behind an
//! unset user event, or in a callback, it does not block: the copy is made when the releasing thread
//! or the graphics thread next waits for a command, or polls one that is complete. The graphics thread
//! is the one that has the OpenGL context, or that wrapped the Direct3D resource.
//!
//! Limits:
//!
//! - A write-only object takes the graphics object's content once, when it is created. What a kernel
//!   leaves unwritten loses anything that was drawn there since.
//! - The device must have images of the object's format. NV12's second plane needs `CL_RG`.
//! - It needs OpenGL 3.2, and for renderbuffers 4.3 or `GL_ARB_copy_image`. Depth, compressed and
//!   multisample formats, buffer textures and `cl_khr_gl_event` are refused.
//! - A DX9 surface that cannot be locked must have a format that a render target can have.
//! - Direct3D calls do not wait for a copy back that was left for later, and a command on an object
//!   that is not acquired is not refused.
//! - OpenGL ES, EGL images, VA-API and `cl_intel_dx9_media_sharing` are left to the driver.

mod backend;
#[cfg(windows)]
mod direct3d;
mod extensions;
mod gl;
mod handover;
mod objects;

use std::sync::{Arc, LazyLock, Mutex};

use cltap_api::cl::*;
use cltap_api::{Blocks, Function, Kind, Role, Scalar, Type, id, properties};
use cltap_config::Settings;
use cltap_trace::Memory;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use self::backend::{Backend, Hold, Properties, Refusal};
use super::support::{self, lock, queries};
use crate::bypass::Alarm;
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "interop-copy";
const BACKENDS: &[&dyn Backend] = &[
    &gl::OpenGl,
    #[cfg(windows)]
    &direct3d::Dx9,
    #[cfg(windows)]
    &direct3d::D3D10,
    #[cfg(windows)]
    &direct3d::D3D11,
];

/// A context that the program made for sharing. An entry stays until its address is reused.
struct Context {
    properties: Properties,
    /// The APIs whose properties the driver did not get, and those that were left to it.
    taken: Vec<&'static str>,
    declined: Vec<&'static str>,
    holds: Mutex<Vec<Hold>>,
    references: objects::References,
}

#[derive(Default)]
pub struct InteropCopy {
    contexts: DashMap<u64, Arc<Context>, FxBuildHasher>,
    deliveries: handover::Deliveries,
}

fn backend_of(function: &Function) -> Option<&'static dyn Backend> {
    BACKENDS.iter().copied().find(|backend| backend.extension() == function.origin)
}

/// Whether the workaround answers this function, whatever the driver has.
pub fn provides(function: &Function) -> bool {
    // The process's own settings come with its trace, which is not to begin inside a loader's start.
    static IS_ON: LazyLock<bool> = LazyLock::new(|| {
        !crate::attach::stays_out() && Settings::load(&[]).is_ok_and(|s| s.fixes.contains(&NAME))
    });
    backend_of(function).is_some() && *IS_ON
}

/// Whether a function concerns the workaround only once there is a context for sharing.
fn follows_objects(function: &Function) -> bool {
    function.blocks != Blocks::Never
        || objects::written_by(function).is_some()
        || [id::clGetMemObjectInfo, id::clGetImageInfo, id::clGetEventInfo].contains(&function.id)
        || [id::clRetainMemObject, id::clReleaseMemObject].contains(&function.id)
        || [id::clRetainContext, id::clReleaseContext].contains(&function.id)
}

impl Hook for InteropCopy {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.sharing.is_some()
            || function.role == Role::Lookup
            || follows_objects(function)
            || [clGetPlatformInfo, clGetDeviceInfo, clGetContextInfo].contains(&function.id)
            || [clCreateContext, clCreateContextFromType].contains(&function.id)
    }

    fn sleeps_until(&self, function: &Function) -> Option<Alarm> {
        follows_objects(function).then_some(Alarm::CopiedSurface)
    }

    fn around(&self, call: &mut Call<'_>) {
        match call.function.id {
            _ if call.function.sharing.is_some() => self.share(call),
            _ if call.function.role == Role::Lookup => extensions::look_up(call),
            id::clGetPlatformInfo | id::clGetDeviceInfo => extensions::advertise(call),
            id::clCreateContext | id::clCreateContextFromType => self.create_context(call),
            id::clGetContextInfo => self.describe_context(call),
            id::clRetainContext | id::clReleaseContext => self.count_context(call),
            id::clGetMemObjectInfo | id::clGetImageInfo => objects::describe(call),
            id::clRetainMemObject | id::clReleaseMemObject => objects::count(call),
            _ => {
                call.forward();
                objects::note_write(call);
                self.deliveries.after(call);
            }
        }
    }
}

impl InteropCopy {
    fn context(&self, handle: u64) -> Option<Arc<Context>> {
        self.contexts.get(&handle).map(|context| context.clone())
    }

    /// A function of some sharing extension.
    fn share(&self, call: &mut Call<'_>) {
        let Some(backend) = backend_of(call.function) else {
            // Every use of an API wraps something, so this one message stands for all its calls.
            if let (Role::Wrap, Some(api)) = (call.function.role, &call.function.sharing) {
                support::cannot_apply(call, NAME, &format!("it cannot reach {api} objects here"));
            }
            return call.forward();
        };
        let context = context_named_by(call).and_then(|context| self.context(context));
        if context.as_ref().is_some_and(|context| context.declined.contains(&backend.extension())) {
            return call.forward();
        }
        let context = context.filter(|context| context.taken.contains(&backend.extension()));
        let (role, subject) = (call.function.role, first_kind(call.function));
        let outcome = match (subject, context) {
            (Some(Kind::Context), Some(context)) => {
                objects::wrap(call, backend, &context.properties)
            }
            (Some(Kind::Queue), Some(_)) => self.hand_over(call, backend),
            (Some(Kind::Queue), None) if call.args[0] == 0 => Err(CL_INVALID_COMMAND_QUEUE.into()),
            (Some(Kind::Context | Kind::Queue), None) => Err(CL_INVALID_CONTEXT.into()),
            (Some(Kind::Mem), _) => objects::shared(call.args[0], backend)
                .and_then(|shared| shared.surface.describe(call))
                .map_err(Refusal::from),
            _ => backend.list_devices(call),
        };
        let Err(Refusal { error, reason }) = outcome else { return };
        reason.into_iter().for_each(|reason| support::cannot_apply(call, NAME, reason));
        // A context that we have taken is no longer one for sharing to the driver.
        if reason.is_some() && role == Role::Other {
            call.forward();
        } else {
            support::did(call, NAME, "refused it in the driver's place");
            call.answer(Err(error));
        }
    }

    fn create_context(&self, call: &mut Call<'_>) {
        let properties = read_properties(call);
        let (mut taken, mut declined, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        let mut holds = Vec::new();
        for backend in BACKENDS {
            if !backend.properties().iter().any(|&key| properties.get(key) != 0) {
                continue;
            }
            match backend.accept(&properties) {
                Ok(hold) => {
                    holds.push(hold);
                    taken.push(backend.extension());
                    hidden.extend(backend.properties().iter().map(|&key| key as usize));
                }
                Err(Refusal { reason: Some(reason), .. }) => {
                    support::cannot_apply(call, NAME, reason);
                    declined.push(backend.extension());
                }
                Err(Refusal { error, .. }) => return call.answer(Err(error)),
            }
        }
        if taken.is_empty() {
            call.forward();
        } else {
            hidden.push(CL_CONTEXT_INTEROP_USER_SYNC as usize);
            let rest = properties.without(&hidden);
            call.set("properties", if rest == [0] { 0 } else { rest.as_ptr() as u64 });
            call.forward_shown();
        }
        if !call.succeeded() {
            return;
        }
        if taken.is_empty() && declined.is_empty() {
            self.contexts.remove(&call.returned);
        } else {
            let (holds, references) = (Mutex::new(holds), Default::default());
            let context = Context { properties, taken, declined, holds, references };
            self.contexts.insert(call.returned, Arc::new(context));
            Alarm::CopiedSurface.set(true);
        }
    }

    fn count_context(&self, call: &mut Call<'_>) {
        let ended = self.context(call.args[0]).filter(|context| context.references.count(call));
        let holds = ended.map(|context| std::mem::take(&mut *lock(&context.holds)));
        call.forward();
        drop(holds);
    }

    fn describe_context(&self, call: &mut Call<'_>) {
        let name = call.args[1] as u32;
        let answer = BACKENDS.iter().find_map(|backend| backend.context_answer(name));
        if let Some(answer) = answer.filter(|_| call.args[0] != 0) {
            return queries::answer_query(call, &answer.to_ne_bytes());
        }
        match (name == CL_CONTEXT_PROPERTIES).then(|| self.context(call.args[0])).flatten() {
            Some(context) => answer_with_words(call, &context.properties.without(&[])),
            None => call.forward(),
        }
    }
}

fn first_kind(function: &Function) -> Option<Kind> {
    match function.params[0].shape.ty {
        Type::Scalar(Scalar::Handle(kind)) => Some(kind),
        _ => None,
    }
}

/// The context of the call's first argument.
fn context_named_by(call: &Call<'_>) -> Option<u64> {
    // SAFETY: the program vouches for it.
    let first = (call.args[0] != 0).then(|| unsafe { Alive::new(call.args[0]) })?;
    let context = match first_kind(call.function)? {
        Kind::Queue => first.context_of_queue(),
        Kind::Mem => first.ask(id::clGetMemObjectInfo, CL_MEM_CONTEXT).object(),
        kind => Some(first).filter(|_| kind == Kind::Context),
    };
    context.map(Alive::handle)
}

fn read_properties(call: &Call<'_>) -> Properties {
    let list = call.get("properties");
    let entry = |index| call.thread.memory.item(list, index, size_of::<usize>());
    let pair = |property: properties::Property| {
        Some([property.key as usize, entry(property.values.start)? as usize])
    };
    Properties(
        properties::walk(|index| entry(index).filter(|_| list != 0)).filter_map(pair).collect(),
    )
}

fn answer_with_words(call: &mut Call<'_>, words: &[usize]) {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    queries::answer_query(call, &bytes);
}
