//! The plain buffers and images that stand for graphics objects.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, Scalar, Type, Use, id};

use super::backend::{Backend, Properties, Refusal, Shape, Surface};
use super::{BACKENDS, NAME};
use crate::driver::Alive;
use crate::fixes::support::{self, Scratch, Tags, queries};
use crate::hook::Call;

pub struct Shared {
    pub surface: Box<dyn Surface>,
    pub mem: u64,
    pub context: u64,
    pub flags: u64,
    extension: &'static str,
    /// The flags bind only kernels; this says that another command has written to it.
    pub is_written: AtomicBool,
    pub is_acquired: AtomicBool,
    references: References,
}

/// The program's references to an object. The driver's count will not do: it includes commands',
/// and may reach zero on a thread that must not touch the graphics API.
#[derive(Default)]
pub struct References {
    beyond_the_first: AtomicU32,
}

impl References {
    /// Counts a retain or a release that is about to be made. Gives whether it is the last release.
    pub fn count(&self, call: &Call<'_>) -> bool {
        if call.function.role == Role::Retain {
            self.beyond_the_first.fetch_add(1, Ordering::Relaxed);
            return false;
        }
        let one_less = |count: u32| count.checked_sub(1);
        self.beyond_the_first.fetch_update(Ordering::AcqRel, Ordering::Acquire, one_less).is_err()
    }
}

static OBJECTS: Tags<Arc<Shared>> = Tags::new();

/// The parameter with the memory object that a function's command writes or maps.
pub fn written_by(function: &Function) -> Option<usize> {
    let changed = function.regions.iter().filter(|region| region.usage != Use::Reads);
    let is_mem =
        |&param: &usize| function.params[param].shape.ty == Type::Scalar(Scalar::Handle(Kind::Mem));
    changed.map(|region| region.base).find(is_mem).filter(|_| function.enqueues)
}

pub fn shared(mem: u64, backend: &dyn Backend) -> Result<Arc<Shared>, i32> {
    let shared = OBJECTS.get(mem).filter(|shared| shared.extension == backend.extension());
    shared.ok_or(if mem == 0 { CL_INVALID_MEM_OBJECT } else { backend.foreign_object_error() })
}

pub fn wrap(
    call: &mut Call<'_>,
    backend: &dyn Backend,
    properties: &Properties,
) -> Result<(), Refusal> {
    let (context, flags) = (call.args[0], call.get("flags"));
    if ![0, CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY].contains(&flags) {
        return Err(CL_INVALID_VALUE.into());
    }
    let surface = backend.open(call, properties)?;
    let shape = surface.shape();
    // No acquire will fill it, and a kernel may write only a part.
    let content = (flags == CL_MEM_WRITE_ONLY).then(|| Scratch::new(shape.bytes())).transpose()?;
    let address = content.as_ref().map_or(0, Scratch::address);
    if address != 0 {
        // SAFETY: the memory is of the shape's size.
        unsafe { surface.read(address as *mut u8) }?;
    }
    let mem = create(call, shape, flags, address).map_err(|error| match error {
        // The second is for a device with no images at all, and PoCL 3.1 gives it for both.
        CL_IMAGE_FORMAT_NOT_SUPPORTED | CL_INVALID_OPERATION => Refusal::because(
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the device has no images of the object's format",
        ),
        error => error.into(),
    })?;
    let (extension, (is_written, is_acquired, references)) =
        (backend.extension(), Default::default());
    let shared =
        Shared { surface, mem, context, flags, extension, is_written, is_acquired, references };
    // SAFETY: the driver has just made it.
    OBJECTS.put(unsafe { Alive::new(mem) }, Arc::new(shared));
    support::did(call, NAME, "made a plain object in its place");
    call.answer(Ok(mem));
    Ok(())
}

/// A retain or a release. The last release lets go of the graphics object, unless a copy back is due.
pub fn count(call: &mut Call<'_>) {
    if OBJECTS.get(call.args[0]).is_some_and(|shared| shared.references.count(call)) {
        OBJECTS.remove(call.args[0]);
    }
    call.forward();
}

/// `clGetMemObjectInfo` or `clGetImageInfo`.
pub fn describe(call: &mut Call<'_>) {
    let (mem, name) = (call.args[0], call.args[1] as u32);
    let asked = BACKENDS
        .iter()
        .find_map(|&backend| Some((backend, backend.object_query_error(call.function.id, name)?)));
    if let Some((backend, error)) = asked.filter(|_| mem != 0) {
        let shared = shared(mem, backend).map_err(|_| error);
        if let Err(error) = shared.and_then(|shared| shared.surface.describe(call)) {
            call.answer(Err(error));
        }
        return;
    }
    call.forward();
    if OBJECTS.get(mem).is_some() {
        queries::amend(call, CL_MEM_FLAGS, |flags: u64| flags & !CL_MEM_COPY_HOST_PTR);
    }
}

pub fn note_write(call: &Call<'_>) {
    let shared = written_by(call.function).and_then(|param| OBJECTS.get(call.args[param]));
    if let Some(shared) = shared
        && call.succeeded()
        && call.get("map_flags") != CL_MAP_READ
    {
        shared.is_written.store(true, Ordering::Relaxed);
    }
}

/// `content` is an address, or 0.
fn create(call: &Call<'_>, shape: Shape, flags: u64, content: u64) -> Result<u64, i32> {
    let flags = if content == 0 { flags } else { flags | CL_MEM_COPY_HOST_PTR };
    let (below, context) = (call.below(), call.args[0]);
    let image = match shape {
        // SAFETY: the program vouches for its context, and the content is of this size.
        Shape::Buffer { size } => unsafe {
            return below.call(id::clCreateBuffer, &[context, flags, size, content]);
        },
        Shape::Image(image) => image,
    };
    let (format, [width, height, depth]) = ([image.channel_order, image.channel_type], image.size);
    let layers = if image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { height } else { depth };
    let desc = cl_image_desc {
        image_type: image.image_type,
        image_width: width as usize,
        image_height: height as usize,
        image_depth: depth as usize,
        image_array_size: layers as usize,
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    let format = format.as_ptr() as u64;
    // SAFETY: as above. Only functions of OpenCL 1.2 wrap images that are not 2D or 3D.
    unsafe {
        match image.image_type {
            CL_MEM_OBJECT_IMAGE2D => below
                .call(id::clCreateImage2D, &[context, flags, format, width, height, 0, content]),
            CL_MEM_OBJECT_IMAGE3D => below.call(
                id::clCreateImage3D,
                &[context, flags, format, width, height, depth, 0, 0, content],
            ),
            _ => below.call(
                id::clCreateImage,
                &[context, flags, format, &raw const desc as u64, content],
            ),
        }
    }
}
