//! Buffers, textures and renderbuffers: their shapes, and copies out of and into them.

use cltap_api::cl::*;
use cltap_api::{Image, id};

use super::api::*;
use super::formats::{self, Format};
use super::session::Session;
use super::{Refusal, Shape};
use crate::hook::Call;

#[derive(Clone, Copy)]
pub enum Object {
    Buffer(u32),
    Texture { name: u32, target: u32, level: i32, kind: &'static TextureKind },
    Renderbuffer(u32),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Out,
    In,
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
    /// Of an image: the internal format, and how its pixels travel.
    pixels: Option<(u32, Format)>,
}

fn found_image(image_type: u32, internal: i32, size: [i32; 3]) -> Result<Found, Refusal> {
    if size.iter().any(|&size| size <= 0) {
        return Err(CL_INVALID_GL_OBJECT.into());
    }
    let unknown = "OpenCL has no image format for the object's";
    let format = formats::of(internal as u32)
        .ok_or(Refusal::because(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, unknown))?;
    let ([channel_order, channel_type], size) = (format.image, size.map(|size| size as u64));
    let shape = Shape::Image(Image { image_type, channel_order, channel_type, size });
    Ok(Found { shape, pixels: Some((internal as u32, format)) })
}

/// Of the buffer that [`Object::examine`] has bound.
fn buffer_parameter(session: &Session, name: u32) -> i64 {
    let mut value = 0;
    // SAFETY: each is a single value.
    unsafe { (session.gl.glGetBufferParameteri64v)(COPY_WRITE_BUFFER, name, &mut value) };
    value
}

impl Object {
    pub fn wrapped_by(call: &Call<'_>) -> Result<Object, Refusal> {
        let [target, level, name] = ["target", "miplevel", "texture"].map(|p| call.get(p) as u32);
        let bound_as = match (call.function.id, target) {
            (id::clCreateFromGLBuffer, _) => return Ok(Object::Buffer(call.get("bufobj") as u32)),
            (id::clCreateFromGLRenderbuffer, _) => {
                return Ok(Object::Renderbuffer(call.get("renderbuffer") as u32));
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
        let suits = |kind: &&TextureKind| match call.function.id {
            id::clCreateFromGLTexture2D => kind.image_type == CL_MEM_OBJECT_IMAGE2D,
            id::clCreateFromGLTexture3D => kind.image_type == CL_MEM_OBJECT_IMAGE3D,
            _ => true,
        };
        let kind = KINDS.iter().filter(suits).find(|kind| kind.target == bound_as);
        Ok(Object::Texture {
            name,
            target,
            level: level as i32,
            kind: kind.ok_or(CL_INVALID_VALUE)?,
        })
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
        let (gl, no_object) = (session.gl, Err(CL_INVALID_GL_OBJECT.into()));
        let answer = |ask: &dyn Fn(*mut i32)| {
            let mut value = 0;
            ask(&mut value);
            value
        };
        // SAFETY: a context is current, and each question has a single value for its answer.
        unsafe {
            match *self {
                Object::Buffer(name) if (gl.glIsBuffer)(name) != 0 => {
                    session.bind_buffer(COPY_WRITE_BUFFER, COPY_WRITE_BUFFER, name);
                    let size = buffer_parameter(session, BUFFER_SIZE) as u64;
                    if size == 0 {
                        no_object
                    } else {
                        Ok(Found { shape: Shape::Buffer { size }, pixels: None })
                    }
                }
                Object::Texture { name, target, level, kind } if (gl.glIsTexture)(name) != 0 => {
                    if !session.bind_texture(kind.target, kind.binding, name) {
                        return no_object;
                    }
                    let base = answer(&|out| {
                        (gl.glGetTexParameteriv)(kind.target, TEXTURE_BASE_LEVEL, out)
                    });
                    let largest =
                        if target == TEXTURE_RECTANGLE { 1 } else { session.integer(kind.limit) };
                    if level < base || level > largest.max(1).ilog2() as i32 {
                        return Err(CL_INVALID_MIP_LEVEL.into());
                    }
                    let of = |name| {
                        answer(&|out| (gl.glGetTexLevelParameteriv)(target, level, name, out))
                    };
                    if session.has_legacy_features() && of(TEXTURE_BORDER) != 0 {
                        return Err(CL_INVALID_OPERATION.into());
                    }
                    let size = [TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH].map(of);
                    found_image(kind.image_type, of(TEXTURE_INTERNAL_FORMAT), size)
                }
                Object::Renderbuffer(name) if (gl.glIsRenderbuffer)(name) != 0 => {
                    session.bind_renderbuffer(name);
                    let of = |name| {
                        answer(&|out| (gl.glGetRenderbufferParameteriv)(RENDERBUFFER, name, out))
                    };
                    if of(RENDERBUFFER_SAMPLES) != 0 {
                        return Err(CL_INVALID_OPERATION.into());
                    }
                    session.copy_image().ok_or(NO_COPY_IMAGE)?;
                    let size = [of(RENDERBUFFER_WIDTH), of(RENDERBUFFER_HEIGHT), 1];
                    found_image(CL_MEM_OBJECT_IMAGE2D, of(RENDERBUFFER_INTERNAL_FORMAT), size)
                }
                _ => no_object,
            }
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
        // SAFETY: passed on.
        unsafe {
            match (*self, found.shape, found.pixels) {
                (Object::Texture { target, level, .. }, Shape::Image(image), Some((_, format))) => {
                    session.pack_tightly();
                    copy_texture(session.gl, (target, level), &image, format, way, bytes);
                }
                (Object::Renderbuffer(name), Shape::Image(image), Some(pixels)) => {
                    session.pack_tightly();
                    copy_renderbuffer(session, name, &image, pixels, way, bytes)?;
                }
                _ => copy_buffer(session, found.shape.bytes() as isize, way, bytes)?,
            }
            if way == Way::In {
                // Every context of the group may use a released object.
                (session.gl.glFinish)();
            }
        }
        Ok(())
    }
}

const NO_COPY_IMAGE: Refusal =
    Refusal::because(CL_INVALID_OPERATION, "renderbuffers need OpenGL 4.3 or GL_ARB_copy_image");

/// # Safety
/// The buffer must be bound, and it and `bytes` of this size.
unsafe fn copy_buffer(
    session: &mut Session,
    size: isize,
    way: Way,
    bytes: *mut u8,
) -> Result<(), Refusal> {
    let has = |name, bit| buffer_parameter(session, name) & i64::from(bit) != 0;
    if has(BUFFER_MAPPED, 1_u32) && !has(BUFFER_ACCESS_FLAGS, MAP_PERSISTENT_BIT) {
        return Err(Refusal::because(CL_INVALID_GL_OBJECT, "the program has the buffer mapped"));
    }
    let is_updatable = session.version >= (4, 4) && has(BUFFER_STORAGE_FLAGS, DYNAMIC_STORAGE_BIT);
    let (gl, mut carrier) = (session.gl, 0);
    // SAFETY: passed on.
    unsafe {
        match way {
            Way::Out => (gl.glGetBufferSubData)(COPY_WRITE_BUFFER, 0, size, bytes),
            Way::In if is_updatable => (gl.glBufferSubData)(COPY_WRITE_BUFFER, 0, size, bytes),
            // Immutable storage takes only copies from another buffer.
            Way::In => {
                (gl.glGenBuffers)(1, &mut carrier);
                session.bind_buffer(COPY_READ_BUFFER, COPY_READ_BUFFER, carrier);
                (gl.glBufferData)(COPY_READ_BUFFER, size, bytes, STREAM_COPY);
                (gl.glCopyBufferSubData)(COPY_READ_BUFFER, COPY_WRITE_BUFFER, 0, 0, size);
                (gl.glDeleteBuffers)(1, &carrier);
            }
        }
    }
    Ok(())
}

/// # Safety
/// The texture must be bound, packing tight, and it and `bytes` of the image's size.
unsafe fn copy_texture(
    gl: &Gl,
    (target, level): (u32, i32),
    image: &Image,
    Format { format, data_type, .. }: Format,
    way: Way,
    bytes: *mut u8,
) {
    let [w, h, d] = image.size.map(|size| size as i32);
    // SAFETY: passed on.
    unsafe {
        match (way, image.image_type) {
            (Way::Out, _) => (gl.glGetTexImage)(target, level, format, data_type, bytes),
            (_, CL_MEM_OBJECT_IMAGE1D) => {
                (gl.glTexSubImage1D)(target, level, 0, w, format, data_type, bytes)
            }
            (_, CL_MEM_OBJECT_IMAGE2D | CL_MEM_OBJECT_IMAGE1D_ARRAY) => {
                (gl.glTexSubImage2D)(target, level, 0, 0, w, h, format, data_type, bytes)
            }
            _ => (gl.glTexSubImage3D)(target, level, 0, 0, 0, w, h, d, format, data_type, bytes),
        }
    }
}

/// Goes through a texture. Unlike a blit, that copy depends on none of the context's state.
///
/// # Safety
/// Packing must be tight, and the renderbuffer and `bytes` of the image's size.
unsafe fn copy_renderbuffer(
    session: &mut Session,
    name: u32,
    image: &Image,
    (internal, format): (u32, Format),
    way: Way,
    bytes: *mut u8,
) -> Result<(), Refusal> {
    let (gl, copy) = (session.gl, session.copy_image().ok_or(NO_COPY_IMAGE)?.glCopyImageSubData);
    let ([w, h, _], mut carrier) = (image.size.map(|size| size as i32), 0);
    let content = if way == Way::In { bytes } else { std::ptr::null_mut() };
    // SAFETY: passed on.
    unsafe {
        (gl.glGenTextures)(1, &mut carrier);
        session.bind_texture(TEXTURE_2D, TEXTURE_BINDING_2D, carrier);
        // The copy wants a texture that is complete.
        (gl.glTexParameteri)(TEXTURE_2D, TEXTURE_MIN_FILTER, NEAREST as i32);
        (gl.glTexParameteri)(TEXTURE_2D, TEXTURE_MAG_FILTER, NEAREST as i32);
        (gl.glTexImage2D)(
            TEXTURE_2D,
            0,
            internal,
            w,
            h,
            0,
            format.format,
            format.data_type,
            content,
        );
        if way == Way::In {
            copy(carrier, TEXTURE_2D, 0, 0, 0, 0, name, RENDERBUFFER, 0, 0, 0, 0, w, h, 1);
        } else {
            copy(name, RENDERBUFFER, 0, 0, 0, 0, carrier, TEXTURE_2D, 0, 0, 0, 0, w, h, 1);
            copy_texture(gl, (TEXTURE_2D, 0), image, format, way, bytes);
        }
        (gl.glDeleteTextures)(1, &carrier);
    }
    Ok(())
}
