//! What the two tokens of a `cl_image_format` mean.

#![allow(non_upper_case_globals, reason = "the specification's names")]

use std::str::FromStr;

use opencl_sys::*;

use crate::Image;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberKind {
    Unsigned,
    Signed,
    Float,
}

impl NumberKind {
    /// As in `u8`, `i16` and `f32`. NumPy has the same letters.
    pub fn letter(self) -> char {
        match self {
            NumberKind::Unsigned => 'u',
            NumberKind::Signed => 'i',
            NumberKind::Float => 'f',
        }
    }
}

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub kind: NumberKind,
    pub bytes: usize,
}

impl Number {
    /// The largest value of an integer.
    pub fn largest(self) -> f64 {
        let bits = 8 * self.bytes - usize::from(self.kind == NumberKind::Signed);
        (u64::MAX >> (64 - bits)) as f64
    }
}

impl FromStr for Number {
    type Err = String;

    fn from_str(text: &str) -> Result<Number, String> {
        for kind in [NumberKind::Unsigned, NumberKind::Signed, NumberKind::Float] {
            let bits = text.strip_prefix(kind.letter()).and_then(|bits| bits.parse().ok());
            if let Some(bits @ (8 | 16 | 32 | 64)) = bits
                && (kind, bits) != (NumberKind::Float, 8)
            {
                return Ok(Number { kind, bytes: bits / 8 });
            }
        }
        Err("expected u8 to u64, i8 to i64, f16, f32 or f64".into())
    }
}

/// A `cl_channel_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelType {
    /// Each channel is one number, which a kernel sees as it is.
    Plain(Number),
    /// Each channel is one integer, which a kernel sees divided by [`Number::largest`].
    Normalised(Number),
    /// A pixel is one unsigned integer. `fields` has the bits of each channel, from the highest.
    Packed { bytes: usize, fields: &'static [u32] },
}

impl ChannelType {
    /// `None` for an unknown token.
    #[inline]
    pub fn of(token: u32) -> Option<ChannelType> {
        use ChannelType::{Normalised, Packed, Plain};
        let unsigned = |bytes| Number { kind: NumberKind::Unsigned, bytes };
        let signed = |bytes| Number { kind: NumberKind::Signed, bytes };
        let float = |bytes| Number { kind: NumberKind::Float, bytes };
        Some(match token {
            CL_UNORM_INT8 => Normalised(unsigned(1)),
            CL_UNORM_INT16 => Normalised(unsigned(2)),
            CL_SNORM_INT8 => Normalised(signed(1)),
            CL_SNORM_INT16 => Normalised(signed(2)),
            CL_UNSIGNED_INT8 => Plain(unsigned(1)),
            CL_UNSIGNED_INT16 => Plain(unsigned(2)),
            CL_UNSIGNED_INT32 => Plain(unsigned(4)),
            CL_SIGNED_INT8 => Plain(signed(1)),
            CL_SIGNED_INT16 => Plain(signed(2)),
            CL_SIGNED_INT32 => Plain(signed(4)),
            CL_HALF_FLOAT => Plain(float(2)),
            CL_FLOAT => Plain(float(4)),
            CL_UNORM_SHORT_565 => Packed { bytes: 2, fields: &[5, 6, 5] },
            CL_UNORM_SHORT_555 => Packed { bytes: 2, fields: &[5, 5, 5] },
            CL_UNORM_INT_101010 => Packed { bytes: 4, fields: &[10, 10, 10] },
            CL_UNORM_INT_101010_2 => Packed { bytes: 4, fields: &[10, 10, 10, 2] },
            _ => return None,
        })
    }

    /// What is stored for each channel, or for a whole pixel that is packed.
    pub fn number(self) -> Number {
        match self {
            ChannelType::Plain(number) | ChannelType::Normalised(number) => number,
            ChannelType::Packed { bytes, .. } => Number { kind: NumberKind::Unsigned, bytes },
        }
    }
}

/// The letters of a `cl_channel_order`.
#[inline]
fn letters(channel_order: u32) -> Option<&'static str> {
    Some(match channel_order {
        CL_R => "R",
        CL_A => "A",
        CL_INTENSITY => "I",
        CL_LUMINANCE => "L",
        CL_DEPTH => "D",
        CL_RG => "RG",
        CL_RA => "RA",
        CL_Rx => "Rx",
        CL_RGx => "RGx",
        CL_RGB | CL_sRGB => "RGB",
        CL_RGBA | CL_sRGBA => "RGBA",
        CL_RGBx | CL_sRGBx => "RGBx",
        CL_BGRA | CL_sBGRA => "BGRA",
        CL_ARGB => "ARGB",
        CL_ABGR => "ABGR",
        _ => return None,
    })
}

impl Image {
    /// Its `cl_image_format`.
    pub fn format(&self) -> [u32; 2] {
        [self.channel_order, self.channel_type]
    }

    /// A letter for each channel, in the order that they are stored in; `x` is padding. `None` for
    /// planar and unknown formats.
    pub fn channels(&self) -> Option<&'static str> {
        match ChannelType::of(self.channel_type)? {
            ChannelType::Packed { fields, .. } => Some(&"RGBA"[..fields.len()]),
            _ => letters(self.channel_order),
        }
    }

    /// Bytes in a pixel, or `None` for planar and unknown formats.
    pub fn pixel_size(&self) -> Option<u64> {
        let bytes = match ChannelType::of(self.channel_type)? {
            ChannelType::Packed { bytes, .. } => bytes,
            unpacked => unpacked.number().bytes * letters(self.channel_order)?.len(),
        };
        Some(bytes as u64)
    }

    /// Whether only the driver can tell the size of a pixel of this order; see `stored_in`.
    pub fn driver_sizes_pixels(channel_order: u32) -> bool {
        [CL_Rx, CL_RGx, CL_RGBx].contains(&channel_order)
    }

    /// The image as a driver lays it out that gives this `CL_IMAGE_ELEMENT_SIZE`: Oclgrind stores no
    /// padding channel.
    pub fn stored_in(self, element_size: u64) -> Image {
        let channel_order = match self.channel_order {
            CL_Rx => CL_R,
            CL_RGx => CL_RG,
            CL_RGBx => CL_RGB,
            other => other,
        };
        let fits = |image: &Image| image.pixel_size() == Some(element_size);
        [self, Image { channel_order, ..self }].into_iter().find(fits).unwrap_or(self)
    }
}
