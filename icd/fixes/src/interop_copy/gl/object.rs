//! Buffers, textures and renderbuffers: their shapes, and copies out of and into them.

use std::ffi::c_void;

use cltap_api::cl::*;
use cltap_api::{Image, arg, id};
use cltap_core::call::Call;

use super::api::gl::*;
use super::formats::{self, Format};
use super::session::Session;
use super::{Refusal, Shape};
use cltap_core::sys::Way;

#[derive(Clone, Copy)]
pub enum Object {
    Buffer(u32),
    Texture { name: u32, target: u32, level: i32, kind: &'static TextureKind },
    Renderbuffer(u32),
}

pub struct TextureKind {
    target: u32,
    binding: u32,
    /// The name of its largest size.
    limit: u32,
    image_type: u32,
    object_type: u32,
}

macro_rules! kinds {
    ($($target:ident $binding:ident $limit:ident $image_type:ident $object_type:ident,)*) => {
        &[$(TextureKind {
            target: $target,
            binding: $binding,
            limit: $limit,
            image_type: $image_type,
            object_type: $object_type,
        }),*]
    };
}

const KINDS: &[TextureKind] = kinds! {
    TEXTURE_1D TEXTURE_BINDING_1D MAX_TEXTURE_SIZE CL_MEM_OBJECT_IMAGE1D CL_GL_OBJECT_TEXTURE1D,
    TEXTURE_2D TEXTURE_BINDING_2D MAX_TEXTURE_SIZE CL_MEM_OBJECT_IMAGE2D CL_GL_OBJECT_TEXTURE2D,
    TEXTURE_3D TEXTURE_BINDING_3D MAX_3D_TEXTURE_SIZE CL_MEM_OBJECT_IMAGE3D CL_GL_OBJECT_TEXTURE3D,
    TEXTURE_RECTANGLE TEXTURE_BINDING_RECTANGLE MAX_TEXTURE_SIZE
        CL_MEM_OBJECT_IMAGE2D CL_GL_OBJECT_TEXTURE2D,
    TEXTURE_CUBE_MAP TEXTURE_BINDING_CUBE_MAP MAX_CUBE_MAP_TEXTURE_SIZE
        CL_MEM_OBJECT_IMAGE2D CL_GL_OBJECT_TEXTURE2D,
    TEXTURE_1D_ARRAY TEXTURE_BINDING_1D_ARRAY MAX_TEXTURE_SIZE
        CL_MEM_OBJECT_IMAGE1D_ARRAY CL_GL_OBJECT_TEXTURE1D_ARRAY,
    TEXTURE_2D_ARRAY TEXTURE_BINDING_2D_ARRAY MAX_TEXTURE_SIZE
        CL_MEM_OBJECT_IMAGE2D_ARRAY CL_GL_OBJECT_TEXTURE2D_ARRAY,
};

/// An object as it is now.
pub struct Found {
    pub shape: Shape,
    /// `None` for a buffer.
    format: Option<Format>,
}

fn found_image(image_type: u32, internal: i32, size: [i32; 3]) -> Result<Found, Refusal> {
    if size.iter().any(|&size| size <= 0) {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    let unknown = "OpenCL has no image format for the object's";
    let format = formats::of(internal as u32)
        .ok_or(Refusal::because(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, unknown))?;
    let [channel_order, channel_type] = format.image;
    let size = size.map(|size| size as u64);
    let shape = Shape::Image(Image { image_type, channel_order, channel_type, size });
    Ok(Found { shape, format: Some(format) })
}

/// The one value that `ask` writes.
fn answer_of<T: Default>(ask: impl FnOnce(*mut T)) -> T {
    let mut value = T::default();
    ask(&mut value);
    value
}

/// Of the buffer that [`Object::examine`] has bound.
fn buffer_parameter(session: &Session, name: u32) -> i64 {
    // SAFETY: a context is current, and each parameter of a buffer has one value.
    answer_of(|out| unsafe { session.gl.GetBufferParameteri64v(COPY_WRITE_BUFFER, name, out) })
}

fn examine_buffer(session: &mut Session, name: u32) -> Result<Found, Refusal> {
    // SAFETY: a context is current.
    if unsafe { session.gl.IsBuffer(name) } == FALSE {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    session.bind_buffer(COPY_WRITE_BUFFER, COPY_WRITE_BUFFER, name);
    let size = buffer_parameter(session, BUFFER_SIZE) as u64;
    if size == 0 {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    Ok(Found { shape: Shape::Buffer { size }, format: None })
}

fn examine_texture(
    session: &mut Session,
    name: u32,
    target: u32,
    level: i32,
    kind: &TextureKind,
) -> Result<Found, Refusal> {
    let gl = session.gl;
    // SAFETY: a context is current.
    let is_texture = unsafe { gl.IsTexture(name) } != FALSE;
    if !is_texture || !session.bind_texture(kind.target, kind.binding, name) {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    // SAFETY: a context is current, and the base level is one value.
    let base =
        answer_of(|out| unsafe { gl.GetTexParameteriv(kind.target, TEXTURE_BASE_LEVEL, out) });
    let largest = if target == TEXTURE_RECTANGLE { 1 } else { session.integer(kind.limit) };
    let last_level = largest.max(1).ilog2() as i32;
    if level < base || level > last_level {
        return Err(CL_INVALID_MIP_LEVEL.into());
    }
    let parameter = |name| {
        // SAFETY: a context is current, and each parameter of a level has one value.
        answer_of(|out| unsafe { gl.GetTexLevelParameteriv(target, level, name, out) })
    };
    if session.has_legacy_features() && parameter(TEXTURE_BORDER) != 0 {
        return Err(CL_INVALID_OPERATION.into());
    }
    let size = [TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH].map(parameter);
    found_image(kind.image_type, parameter(TEXTURE_INTERNAL_FORMAT), size)
}

fn examine_renderbuffer(session: &mut Session, name: u32) -> Result<Found, Refusal> {
    let gl = session.gl;
    // SAFETY: a context is current.
    if unsafe { gl.IsRenderbuffer(name) } == FALSE {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    session.bind_renderbuffer(name);
    let parameter = |name| {
        // SAFETY: a context is current, and each parameter of a renderbuffer has one value.
        answer_of(|out| unsafe { gl.GetRenderbufferParameteriv(RENDERBUFFER, name, out) })
    };
    if parameter(RENDERBUFFER_SAMPLES) != 0 {
        return Err(CL_INVALID_OPERATION.into());
    }
    if !session.can_copy_images() {
        let reason = "renderbuffers need OpenGL 4.3 or GL_ARB_copy_image";
        return Err(Refusal::because(CL_INVALID_OPERATION, reason));
    }
    let size = [parameter(RENDERBUFFER_WIDTH), parameter(RENDERBUFFER_HEIGHT), 1];
    found_image(CL_MEM_OBJECT_IMAGE2D, parameter(RENDERBUFFER_INTERNAL_FORMAT), size)
}

impl Object {
    pub fn wrapped_by(call: &Call<'_>) -> Result<Object, Refusal> {
        let target = call.get(arg::target);
        let bound_as = match (call.id(), target) {
            (id::clCreateFromGLBuffer, _) => return Ok(Object::Buffer(call.get(arg::bufobj))),
            (id::clCreateFromGLRenderbuffer, _) => {
                return Ok(Object::Renderbuffer(call.get(arg::renderbuffer)));
            }
            (_, TEXTURE_BUFFER) => {
                return Err(Refusal::because(
                    CL_INVALID_VALUE,
                    "it does not share buffer textures",
                ));
            }
            (_, TEXTURE_CUBE_MAP) => return Err(CL_INVALID_VALUE.into()),
            (_, TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z) => TEXTURE_CUBE_MAP,
            _ => target,
        };
        let suits = |kind: &&TextureKind| match call.id() {
            id::clCreateFromGLTexture2D => kind.image_type == CL_MEM_OBJECT_IMAGE2D,
            id::clCreateFromGLTexture3D => kind.image_type == CL_MEM_OBJECT_IMAGE3D,
            _ => true,
        };
        let kind = KINDS.iter().filter(suits).find(|kind| kind.target == bound_as);
        let kind = kind.ok_or(CL_INVALID_VALUE)?;
        let name = call.get(arg::texture);
        Ok(Object::Texture { name, target, level: call.get(arg::miplevel), kind })
    }

    /// As `clGetGLObjectInfo` gives them.
    pub fn type_and_name(&self) -> [u32; 2] {
        match *self {
            Object::Buffer(name) => [CL_GL_OBJECT_BUFFER, name],
            Object::Texture { name, kind, .. } => [kind.object_type, name],
            Object::Renderbuffer(name) => [CL_GL_OBJECT_RENDERBUFFER, name],
        }
    }

    /// Binds it, too.
    pub fn examine(&self, session: &mut Session) -> Result<Found, Refusal> {
        match *self {
            Object::Buffer(name) => examine_buffer(session, name),
            Object::Texture { name, target, level, kind } => {
                examine_texture(session, name, target, level, kind)
            }
            Object::Renderbuffer(name) => examine_renderbuffer(session, name),
        }
    }

    /// # Safety
    /// `found` must be what `examine` has just given in this session, and `bytes` of its size.
    pub unsafe fn copy(
        &self,
        session: &mut Session,
        found: &Found,
        way: Way,
        bytes: *mut u8,
    ) -> Result<(), Refusal> {
        let bytes = bytes.cast::<c_void>();
        // SAFETY: a context is current, `examine` has bound the object, and `bytes` is of its size.
        unsafe {
            match (*self, found.shape, found.format) {
                (Object::Texture { target, level, .. }, Shape::Image(image), Some(format)) => {
                    session.pack_tightly();
                    copy_texture(session.gl, target, level, &image, format, way, bytes);
                }
                (Object::Renderbuffer(name), Shape::Image(image), Some(format)) => {
                    session.pack_tightly();
                    copy_renderbuffer(session, name, &image, format, way, bytes);
                }
                _ => copy_buffer(session, found.shape.bytes() as isize, way, bytes)?,
            }
            if way == Way::In {
                // Every context of the group may use a released object.
                session.gl.Finish();
            }
        }
        Ok(())
    }
}

/// # Safety
/// The buffer must be bound, and it and `bytes` of this size.
unsafe fn copy_buffer(
    session: &mut Session,
    size: isize,
    way: Way,
    bytes: *mut c_void,
) -> Result<(), Refusal> {
    let has = |name, bit: u32| buffer_parameter(session, name) & i64::from(bit) != 0;
    let is_mapped = buffer_parameter(session, BUFFER_MAPPED) != 0;
    if is_mapped && !has(BUFFER_ACCESS_FLAGS, MAP_PERSISTENT_BIT) {
        return Err(Refusal::because(CL_INVALID_GL_OBJECT, "the program has the buffer mapped"));
    }
    let is_updatable = session.version >= (4, 4) && has(BUFFER_STORAGE_FLAGS, DYNAMIC_STORAGE_BIT);
    let gl = session.gl;
    // SAFETY: a context is current, and the bound buffer and `bytes` both have `size` bytes.
    unsafe {
        match way {
            Way::Out => gl.GetBufferSubData(COPY_WRITE_BUFFER, 0, size, bytes),
            Way::In if is_updatable => gl.BufferSubData(COPY_WRITE_BUFFER, 0, size, bytes),
            // Immutable storage takes only copies from another buffer.
            Way::In => {
                let carrier = answer_of(|out| gl.GenBuffers(1, out));
                session.bind_buffer(COPY_READ_BUFFER, COPY_READ_BUFFER, carrier);
                gl.BufferData(COPY_READ_BUFFER, size, bytes, STREAM_COPY);
                gl.CopyBufferSubData(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, size);
                gl.DeleteBuffers(1, &carrier);
            }
        }
    }
    Ok(())
}

/// # Safety
/// The texture must be bound, packing tight, and it and `bytes` of the image's size.
unsafe fn copy_texture(
    gl: &Gl,
    target: u32,
    level: i32,
    image: &Image,
    Format { format, data_type, .. }: Format,
    way: Way,
    bytes: *mut c_void,
) {
    let [w, h, d] = image.size.map(|size| size as i32);
    // SAFETY: with tight packing, each call moves exactly the image's bytes, which `bytes` has.
    unsafe {
        match (way, image.image_type) {
            (Way::Out, _) => gl.GetTexImage(target, level, format, data_type, bytes),
            (_, CL_MEM_OBJECT_IMAGE1D) => {
                gl.TexSubImage1D(target, level, 0, w, format, data_type, bytes)
            }
            (_, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE1D_ARRAY) => {
                gl.TexSubImage2D(target, level, 0, 0, w, h, format, data_type, bytes)
            }
            _ => gl.TexSubImage3D(target, level, 0, 0, 0, w, h, d, format, data_type, bytes),
        }
    }
}

/// Goes through a texture. Unlike a blit, that copy depends on none of the context's state.
///
/// # Safety
/// [`Session::can_copy_images`] must hold, packing be tight, and the renderbuffer and `bytes` of
/// the image's size.
unsafe fn copy_renderbuffer(
    session: &mut Session,
    name: u32,
    image: &Image,
    pixels: Format,
    way: Way,
    bytes: *mut c_void,
) {
    let gl = session.gl;
    let Format { internal, format, data_type, .. } = pixels;
    let [w, h, _] = image.size.map(|size| size as i32);
    let content = if way == Way::In { bytes } else { std::ptr::null_mut() };
    // SAFETY: a context with `CopyImageSubData` is current, packing is tight, and the carrier is
    // bound and of the size of `bytes`.
    unsafe {
        let copy = |from, from_target, to, to_target| {
            gl.CopyImageSubData(from, from_target, 0, 0, 0, 0, to, to_target, 0, 0, 0, 0, w, h, 1)
        };
        let carrier = answer_of(|out| gl.GenTextures(1, out));
        session.bind_texture(TEXTURE_2D, TEXTURE_BINDING_2D, carrier);
        // The copy wants a texture that is complete.
        gl.TexParameteri(TEXTURE_2D, TEXTURE_MIN_FILTER, NEAREST as i32);
        gl.TexParameteri(TEXTURE_2D, TEXTURE_MAG_FILTER, NEAREST as i32);
        gl.TexImage2D(TEXTURE_2D, 0, internal as i32, w, h, 0, format, data_type, content);
        if way == Way::In {
            copy(carrier, TEXTURE_2D, name, RENDERBUFFER);
        } else {
            copy(name, RENDERBUFFER, carrier, TEXTURE_2D);
            copy_texture(gl, TEXTURE_2D, 0, image, pixels, way, bytes);
        }
        gl.DeleteTextures(1, &carrier);
    }
}
