//! The plain buffers and images that stand for graphics objects.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::*;
use cltap_api::{Function, Use, arg, calls, nulls};
use cltap_core::call::{Call, address_of};
use cltap_core::state::objects::{Tag, hide_copy_flag};
use cltap_core::sys::Way;

use super::backend::{Backend, Properties, Refusal, Shape, Surface};
use super::{BACKENDS, NAME};
use crate::support::{self, Scratch};

pub struct Shared {
    pub surface: Box<dyn Surface>,
    pub flags: u64,
    extension: &'static str,
    /// The flags bind only kernels; this says that another command has written to it.
    pub is_written: AtomicBool,
    pub is_acquired: AtomicBool,
}

static SHARED: Tag<Arc<Shared>> = Tag::new();

/// The parameter with the memory object that a function's command writes or maps.
pub fn written_by(function: &Function) -> Option<usize> {
    let written = function.mem_regions().find(|region| region.usage != Use::Reads)?;
    function.enqueues.then_some(written.base)
}

pub fn shared(mem: u64, backend: &dyn Backend) -> Result<Arc<Shared>, i32> {
    let shared = SHARED.get(mem).filter(|shared| shared.extension == backend.names().extension);
    shared.ok_or(if mem == 0 {
        CL_INVALID_MEM_OBJECT
    } else {
        backend.names().foreign_object_error
    })
}

pub fn wrap(
    call: &mut Call<'_>,
    backend: &dyn Backend,
    properties: &Properties,
) -> Result<(), Refusal> {
    let flags = call.get(arg::flags);
    if ![0, CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY].contains(&flags) {
        return Err(CL_INVALID_VALUE.into());
    }
    let surface = backend.open(call, properties)?;
    // No acquire will fill it, and a kernel may write only a part.
    let content = if flags == CL_MEM_WRITE_ONLY { Some(content_of(&*surface)?) } else { None };
    // SAFETY: the content is of the surface's shape.
    let handle = match unsafe { create(call, surface.shape(), content.as_ref()) } {
        Ok(handle) => handle,
        // The second is for a device with no images at all, and PoCL 3.1 gives it for both.
        Err(CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_OPERATION) => {
            let reason = "the device has no images of the object's format";
            return Err(Refusal::because(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, reason));
        }
        Err(error) => return Err(error.into()),
    };
    // SAFETY: it is a new memory object, whose reference goes to the program.
    unsafe { call.answer_with(Ok(handle)) };
    let mem = call.made().ok_or(CL_OUT_OF_RESOURCES)?;
    if content.is_some() {
        hide_copy_flag(mem);
    }
    let shared = Shared {
        surface,
        flags,
        extension: backend.names().extension,
        is_written: AtomicBool::new(false),
        is_acquired: AtomicBool::new(false),
    };
    SHARED.put(mem, Arc::new(shared));
    support::did(call, NAME, "made a plain object in its place");
    Ok(())
}

/// A copy of what the graphics API has now.
pub fn content_of(surface: &dyn Surface) -> Result<Scratch, Refusal> {
    let content = Scratch::new(surface.shape().bytes())?;
    // SAFETY: the memory is of the shape's size.
    unsafe { surface.copy(Way::Out, content.address() as *mut u8) }?;
    Ok(content)
}

/// The program's last release lets go of the graphics object, unless a copy back is due. The
/// driver's last may be on a thread that must not touch the graphics API.
pub fn release(call: &mut Call<'_>) {
    SHARED.take(call.get(arg::memobj));
    call.forward();
}

/// `clGetMemObjectInfo` or `clGetImageInfo`.
pub fn describe(call: &mut Call<'_>) {
    let Some(mem) = call.subject() else { return call.forward() };
    for &backend in BACKENDS {
        let Some(error) = backend.object_query_error(call.id(), call.get(arg::param_name)) else {
            continue;
        };
        let Ok(shared) = shared(mem.handle(), backend) else { return call.answer(Err(error)) };
        if let Err(error) = shared.surface.describe(call) {
            call.answer(Err(error));
        }
        return;
    }
    call.forward();
}

pub fn note_write(call: &Call<'_>) {
    let shared = written_by(call.function()).and_then(|param| SHARED.get(call.at(param)));
    if let Some(shared) = shared
        && call.succeeded()
        && call.get(arg::map_flags) != CL_MAP_READ
    {
        shared.is_written.store(true, Ordering::Relaxed);
    }
}

/// Makes a plain object with the context and the flags of a call that wraps.
///
/// # Safety
/// `content` must have the shape's bytes.
unsafe fn create(call: &Call<'_>, shape: Shape, content: Option<&Scratch>) -> Result<u64, i32> {
    let route = call.route();
    let context = call.get(arg::context);
    let flags = call.get(arg::flags) | if content.is_some() { CL_MEM_COPY_HOST_PTR } else { 0 };
    let host_ptr = content.map_or(0, Scratch::address);
    let image = match shape {
        Shape::Image(image) => image,
        Shape::Buffer { size } => {
            let buffer = calls::clCreateBuffer { context, flags, size, host_ptr, ..nulls() };
            // SAFETY: the context is the call's, and the content is of this size.
            return unsafe { route.call(buffer) };
        }
    };
    let format = image.format();
    let image_format = address_of(&format);
    let description = image.description().to_cl();
    let [image_width, image_height, image_depth] = image.size;
    // SAFETY: the context is the call's, and the content is of this size. Only functions of
    // OpenCL 1.2 wrap images that are not 2D or 3D.
    unsafe {
        match image.image_type {
            CL_MEM_OBJECT_IMAGE2D => route.call(calls::clCreateImage2D {
                context,
                flags,
                image_format,
                image_width,
                image_height,
                host_ptr,
                ..nulls()
            }),
            CL_MEM_OBJECT_IMAGE3D => route.call(calls::clCreateImage3D {
                context,
                flags,
                image_format,
                image_width,
                image_height,
                image_depth,
                host_ptr,
                ..nulls()
            }),
            _ => route.call(calls::clCreateImage {
                context,
                flags,
                image_format,
                image_desc: address_of(&description),
                host_ptr,
                ..nulls()
            }),
        }
    }
}
