//! Implements sharing with a graphics API itself, with plain OpenCL objects and copies.
//!
//! Try it when the driver has no sharing, when an acquire never completes, or when the picture
//! stays black because the graphics context is on another adapter. Every platform and device then
//! advertises `cl_khr_gl_sharing`, and the driver sees none of its calls.
//!
//! It shares OpenGL buffers, renderbuffers, and 1D, 2D, 3D, array, rectangle and cube map textures,
//! through the EGL or GLX library that the program has loaded. Bindings, pixel storage and the
//! error flag stay as they were. On a thread where the program's context is not current, it uses a
//! context of its own in the same share group.
//!
//! | Flags | At acquire | At release |
//! |---|---|---|
//! | `CL_MEM_READ_ONLY` | copied in | copied back only after a write, copy, fill or map for writing |
//! | `CL_MEM_WRITE_ONLY` | nothing | copied back |
//! | `CL_MEM_READ_WRITE` | copied in | copied back |
//!
//! The copy back needs the graphics thread, so the release call blocks until it is made. Behind an
//! unset user event, or in a callback, it does not block: the copy is made when the releasing
//! thread, or the one that has the context, next waits for a command or polls one that is complete.
//!
//! Limits:
//!
//! - A write-only object takes its content from OpenGL once, when it is created. What a kernel
//!   leaves unwritten loses anything that OpenGL has drawn there since.
//! - It needs OpenGL 3.2, and for renderbuffers 4.3 or `GL_ARB_copy_image`. Depth, compressed and
//!   multisample formats, buffer textures and `cl_khr_gl_event` are refused.
//! - OpenGL ES, EGL images, Direct3D and VA-API are left to the driver.

mod backend;
mod extensions;
mod gl;
mod handover;
mod objects;

use std::sync::{Arc, LazyLock};

use cltap_api::cl::*;
use cltap_api::{Blocks, Function, Kind, Role, Scalar, Type, id, properties};
use cltap_config::Settings;
use cltap_trace::Memory;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use self::backend::{Backend, Properties, Refusal};
use super::support::{self, queries};
use crate::bypass::Alarm;
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "interop-copy";
const BACKENDS: &[&dyn Backend] = &[&gl::OpenGl];

/// A context that the program made for sharing. An entry stays until its address is reused.
struct Context {
    properties: Properties,
    /// The APIs whose properties the driver did not get, and those that were left to it.
    taken: Vec<&'static str>,
    declined: Vec<&'static str>,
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

/// Whether a function concerns the workaround only while there are shared objects.
fn follows_objects(function: &Function) -> bool {
    function.blocks != Blocks::Never
        || objects::written_by(function).is_some()
        || [id::clGetMemObjectInfo, id::clGetEventInfo].contains(&function.id)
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
            id::clGetMemObjectInfo => objects::describe(call),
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
            call.answer(Err(error));
        }
    }

    fn create_context(&self, call: &mut Call<'_>) {
        let properties = read_properties(call);
        let (mut taken, mut declined, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        for backend in BACKENDS {
            if !backend.properties().iter().any(|&key| properties.get(key) != 0) {
                continue;
            }
            match backend.accept(&properties) {
                Ok(()) => {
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
            self.contexts.insert(call.returned, Arc::new(Context { properties, taken, declined }));
        }
    }

    fn describe_context(&self, call: &mut Call<'_>) {
        let asked = call.args[1] == u64::from(CL_CONTEXT_PROPERTIES);
        match asked.then(|| self.context(call.args[0])).flatten() {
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
        Kind::Queue => first.ask(id::clGetCommandQueueInfo, CL_QUEUE_CONTEXT).object(),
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
