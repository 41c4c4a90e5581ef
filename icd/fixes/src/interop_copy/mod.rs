//! Implements sharing with a graphics API itself, with plain OpenCL objects and copies.

mod backend;
mod contexts;
mod copies_back;
#[cfg(windows)]
mod direct3d;
mod extensions;
mod gl;
mod handover;
mod objects;

use std::sync::OnceLock;

use cltap_api::cl::*;
use cltap_api::{Blocks, Function, Kind, Role, arg, id};
use cltap_config::Description;
use cltap_core::call::{Alarm, Call, Link, Object, PerProcess, Release, Wrapper};
use cltap_core::state::Need;

use self::backend::{Backend, Refusal};
use self::contexts::CONTEXT;
use crate::Fix;
use crate::support;

const NAME: &str = "interop-copy";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Implements sharing with a graphics API itself, with plain OpenCL objects and copies.",
        explanation: "\
Try it when the driver has no sharing, when it refuses or crashes on a surface, when an acquire
never completes, or when the picture stays black because the graphics API is on another adapter.
Every platform and device then advertises these extensions, and the driver sees none of their calls:

| Extension | Shares |
|---|---|
| `cl_khr_gl_sharing` | buffers, renderbuffers, and 1D, 2D, 3D, array, rectangle and cube map textures, on EGL, GLX and WGL |
| `cl_khr_dx9_media_sharing`, on Windows | surfaces of D3D9 and D3D9Ex devices in the extension's formats, and each plane of NV12 and YV12 |
| `cl_khr_d3d10_sharing` and `cl_khr_d3d11_sharing`, on Windows | buffers, and any subresource of a 2D or 3D texture in the extensions' formats |

OpenGL's bindings, pixel storage and error flag stay as they were. On a thread where the program's
context is not current, it uses a context of its own in the same share group. Direct3D is called on
the thread that wraps, acquires or releases, so the program's own locking covers it. The reference
to a Direct3D resource or device ends in the program's last release of its memory object or context.

| Flags | At acquire | At release |
|---|---|---|
| `CL_MEM_READ_ONLY` | copied in | copied back only after a write, copy, fill or map for writing |
| `CL_MEM_WRITE_ONLY` | nothing | copied back |
| `CL_MEM_READ_WRITE` | copied in | copied back |

The copy back needs the graphics thread, so the release call blocks until it is made. Behind an
unset user event, or in a callback, it does not block: the copy is made when the releasing thread
or the graphics thread next waits for a command, or polls one that is complete. The graphics thread
is the one that has the OpenGL context, or that wrapped the Direct3D resource.

Limits:

- A write-only object takes the graphics object's content once, when it is created. What a kernel
  leaves unwritten loses anything that was drawn there since.
- The device must have images of the object's format. NV12's second plane needs `CL_RG`.
- It needs OpenGL 3.2, and for renderbuffers 4.3 or `GL_ARB_copy_image`. Depth, compressed and
  multisample formats, buffer textures and `cl_khr_gl_event` are refused.
- A DX9 surface that cannot be locked must have a format that a render target can have.
- Direct3D calls do not wait for a copy back that was left for later, and a command on an object
  that is not acquired is not refused.
- OpenGL ES, EGL images, VA-API and `cl_intel_dx9_media_sharing` are left to the driver.",
        changes_code: false,
        section: None,
    },
    needs: &[
        Need::Commands,
        Need::Gates,
        Need::AddedFlags,
        Need::Counts(Kind::Event),
        Need::Counts(Kind::Mem),
        Need::Counts(Kind::Context),
    ],
    start: |_| Link::wrapper(InteropCopy),
};

const BACKENDS: &[&dyn Backend] = &[
    &gl::OpenGl,
    #[cfg(windows)]
    &direct3d::Dx9,
    #[cfg(windows)]
    &direct3d::D3D10,
    #[cfg(windows)]
    &direct3d::D3D11,
];

/// Raised once the program has made a context for sharing.
static SHARING_CONTEXT: Alarm = Alarm::new();

struct InteropCopy;

fn backend_of(function: &Function) -> Option<&'static dyn Backend> {
    BACKENDS.iter().copied().find(|backend| backend.names().extension == function.origin)
}

/// Whether the workaround is on and answers this function, whatever the driver has.
pub fn provides(function: &Function) -> bool {
    static IS_ON: PerProcess<OnceLock<bool>> = PerProcess::new();
    backend_of(function).is_some() && *IS_ON.get_or_init(|| crate::early_settings(NAME).is_some())
}

/// Whether a function concerns the workaround only once there is a context for sharing.
fn follows_objects(function: &Function) -> bool {
    function.blocks != Blocks::Never
        || objects::written_by(function).is_some()
        || [id::clGetMemObjectInfo, id::clGetImageInfo, id::clGetEventInfo].contains(&function.id)
        || [id::clReleaseMemObject, id::clReleaseContext].contains(&function.id)
}

impl Wrapper for InteropCopy {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.sharing.is_some()
            || function.role == Role::Lookup
            || follows_objects(function)
            || [clGetPlatformInfo, clGetDeviceInfo, clGetContextInfo].contains(&function.id)
            || [clCreateContext, clCreateContextFromType].contains(&function.id)
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        follows_objects(function).then_some(&SHARING_CONTEXT)
    }

    fn around(&self, call: &mut Call<'_>) {
        match call.id() {
            _ if call.function().sharing.is_some() => share(call),
            _ if call.role() == Role::Lookup => extensions::look_up(call),
            id::clGetPlatformInfo | id::clGetDeviceInfo => extensions::advertise(call),
            id::clCreateContext | id::clCreateContextFromType => contexts::create(call),
            id::clGetContextInfo => contexts::describe(call),
            id::clReleaseContext if call.release == Release::Last => contexts::release(call),
            id::clGetMemObjectInfo | id::clGetImageInfo => objects::describe(call),
            id::clReleaseMemObject if call.release == Release::Last => objects::release(call),
            _ => {
                call.forward();
                objects::note_write(call);
                copies_back::after(call);
            }
        }
    }
}

/// A function of some sharing extension.
fn share(call: &mut Call<'_>) {
    let function = call.function();
    let Some(backend) = backend_of(function) else {
        // Every use of an API wraps something, so this one message stands for all its calls.
        if let (Role::Wrap, Some(api)) = (function.role, &function.sharing) {
            support::cannot_apply(call, NAME, &format!("it cannot reach {api} objects here"));
        }
        return call.forward();
    };
    let context = call.subject().and_then(Object::context);
    let context = context.and_then(|context| CONTEXT.get(context.handle()));
    if context.as_ref().is_some_and(|context| context.declined.contains(&backend.names().extension))
    {
        return call.forward();
    }
    let context = context.filter(|context| context.taken.contains(&backend.names().extension));
    let outcome = match (function.params[0].shape.kind(), context) {
        (Some(Kind::Context), Some(context)) => objects::wrap(call, backend, &context.properties),
        (Some(Kind::Queue), Some(_)) => handover::hand_over(call, backend),
        (Some(Kind::Queue), None) if call.queue().is_none() => Err(CL_INVALID_COMMAND_QUEUE.into()),
        (Some(Kind::Context | Kind::Queue), None) => Err(CL_INVALID_CONTEXT.into()),
        (Some(Kind::Mem), _) => objects::shared(call.get(arg::memobj), backend)
            .and_then(|shared| shared.surface.describe(call))
            .map_err(Refusal::from),
        _ => backend.list_devices(call),
    };
    let Err(Refusal { error, reason }) = outcome else { return };
    if let Some(reason) = reason {
        support::cannot_apply(call, NAME, reason);
    }
    // The driver can only list devices: a context that we have taken is not one for sharing to it.
    let lists_devices = function.role == Role::Other;
    if reason.is_some() && lists_devices {
        call.forward();
    } else {
        support::did(call, NAME, "refused it in the driver's place");
        call.answer(Err(error));
    }
}

fn answer_with_words(call: &mut Call<'_>, words: &[usize]) {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    call.answer_query(&bytes);
}
