//! The OpenCL format of each OpenGL internal format.

use cltap_api::cl::*;

use super::api::gl::*;

#[derive(Clone, Copy)]
pub struct Format {
    /// Channel order and channel type.
    pub image: [u32; 2],
    /// As OpenGL has it.
    pub internal: u32,
    /// The arguments that move pixels in that layout.
    pub format: u32,
    pub data_type: u32,
}

/// Each channel type, with the internal formats of one, two and four channels.
const TYPES: [(u32, u32, [u32; 3]); 12] = [
    (CL_UNORM_INT8, UNSIGNED_BYTE, [R8, RG8, RGBA8]),
    (CL_UNORM_INT16, UNSIGNED_SHORT, [R16, RG16, RGBA16]),
    (CL_SNORM_INT8, BYTE, [R8_SNORM, RG8_SNORM, RGBA8_SNORM]),
    (CL_SNORM_INT16, SHORT, [R16_SNORM, RG16_SNORM, RGBA16_SNORM]),
    (CL_HALF_FLOAT, HALF_FLOAT, [R16F, RG16F, RGBA16F]),
    (CL_FLOAT, FLOAT, [R32F, RG32F, RGBA32F]),
    (CL_SIGNED_INT8, BYTE, [R8I, RG8I, RGBA8I]),
    (CL_SIGNED_INT16, SHORT, [R16I, RG16I, RGBA16I]),
    (CL_SIGNED_INT32, INT, [R32I, RG32I, RGBA32I]),
    (CL_UNSIGNED_INT8, UNSIGNED_BYTE, [R8UI, RG8UI, RGBA8UI]),
    (CL_UNSIGNED_INT16, UNSIGNED_SHORT, [R16UI, RG16UI, RGBA16UI]),
    (CL_UNSIGNED_INT32, UNSIGNED_INT, [R32UI, RG32UI, RGBA32UI]),
];

pub fn of(internal: u32) -> Option<Format> {
    // OpenGL 1.0 counted channels. Three become four, as drivers store them.
    let sized = match internal {
        RED => R8,
        RG => RG8,
        3 | 4 | RGB | RGBA | RGB8 | SRGB8_ALPHA8 => RGBA8,
        RGB16 => RGBA16,
        RGB16F => RGBA16F,
        RGB32F => RGBA32F,
        _ => internal,
    };
    for (channel_type, data_type, internals) in TYPES {
        let Some(column) = internals.iter().position(|&candidate| candidate == sized) else {
            continue;
        };
        let order =
            if internal == SRGB8_ALPHA8 { CL_sRGBA } else { [CL_R, CL_RG, CL_RGBA][column] };
        let format = match channel_type {
            CL_SIGNED_INT8..=CL_UNSIGNED_INT32 => [RED_INTEGER, RG_INTEGER, RGBA_INTEGER][column],
            _ => [RED, RG, RGBA][column],
        };
        return Some(Format { image: [order, channel_type], internal, format, data_type });
    }
    None
}
