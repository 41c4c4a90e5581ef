//! The values in a pixel, for the viewer and for PNG files.

#![allow(non_upper_case_globals, reason = "the specification's names")]

use cltap_api::Image;
use cltap_api::cl::*;
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub struct Format {
    pub pixel_bytes: u64,
    /// A letter for each value, in the order of [`Format::values`]. `x` is padding.
    pub channels: &'static str,
    /// The values that are black and white by default.
    pub range: [f64; 2],
    #[serde(skip)]
    channel_type: u32,
}

/// The widths of a packed pixel's fields, from the highest.
fn packed_fields(channel_type: u32) -> Option<&'static [u32]> {
    match channel_type {
        CL_UNORM_SHORT_565 => Some(&[5, 6, 5]),
        CL_UNORM_SHORT_555 => Some(&[5, 5, 5]),
        CL_UNORM_INT_101010 => Some(&[10, 10, 10]),
        CL_UNORM_INT_101010_2 => Some(&[10, 10, 10, 2]),
        _ => None,
    }
}

impl Format {
    pub fn of(image: &Image) -> Option<Format> {
        let Image { channel_type, channel_order, .. } = *image;
        let channels = match (packed_fields(channel_type), channel_order) {
            (Some(fields), _) => &"RGBA"[..fields.len()],
            (_, CL_R) => "R",
            (_, CL_A) => "A",
            (_, CL_INTENSITY) => "I",
            (_, CL_LUMINANCE) => "L",
            (_, CL_DEPTH) => "D",
            (_, CL_RG) => "RG",
            (_, CL_RA) => "RA",
            (_, CL_Rx) => "Rx",
            (_, CL_RGx) => "RGx",
            (_, CL_RGB | CL_sRGB) => "RGB",
            (_, CL_RGBA | CL_sRGBA) => "RGBA",
            (_, CL_RGBx | CL_sRGBx) => "RGBx",
            (_, CL_BGRA | CL_sBGRA) => "BGRA",
            (_, CL_ARGB) => "ARGB",
            (_, CL_ABGR) => "ABGR",
            _ => return None,
        };
        let range = match channel_type {
            CL_UNORM_INT8 | CL_UNSIGNED_INT8 | CL_UNSIGNED_INT32 => [0.0, 255.0],
            CL_SNORM_INT8 | CL_SIGNED_INT8 | CL_SIGNED_INT32 => [-127.0, 127.0],
            CL_UNORM_INT16 | CL_UNSIGNED_INT16 => [0.0, 65535.0],
            CL_SNORM_INT16 | CL_SIGNED_INT16 => [-32767.0, 32767.0],
            _ => [0.0, 1.0],
        };
        Some(Format { pixel_bytes: image.pixel_size()?, channels, range, channel_type })
    }

    /// The bits of its widest field, if a pixel is one number with the channels packed into it.
    pub fn packed_bits(&self) -> Option<u32> {
        packed_fields(self.channel_type)?.iter().copied().max()
    }

    /// Integers as they are stored; a packed pixel's fields from 0 to 1.
    #[inline]
    pub fn values(&self, pixel: &[u8]) -> [f64; 4] {
        let load =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        let mut values = [0.0; 4];
        if let Some(fields) = packed_fields(self.channel_type) {
            let mut word = load(pixel);
            for (value, &bits) in values.iter_mut().zip(fields).rev() {
                let most = (1 << bits) - 1;
                (*value, word) = (f64::from(word & most) / f64::from(most), word >> bits);
            }
            return values;
        }
        for (value, bytes) in values.iter_mut().zip(pixel.chunks(pixel.len() / self.channels.len()))
        {
            let word = load(bytes);
            *value = match self.channel_type {
                CL_SNORM_INT8 | CL_SIGNED_INT8 => (word as i8).into(),
                CL_SNORM_INT16 | CL_SIGNED_INT16 => (word as i16).into(),
                CL_SIGNED_INT32 => (word as i32).into(),
                CL_HALF_FLOAT => half::f16::from_bits(word as u16).into(),
                CL_FLOAT => f32::from_bits(word).into(),
                _ => word.into(),
            };
        }
        values
    }

    /// Each channel's value with no digit lost, and none added.
    pub fn texts(&self, pixel: &[u8]) -> Vec<String> {
        let is_float = self.range == [0.0, 1.0];
        let text =
            |value: f64| if is_float { format!("{:?}", value as f32) } else { value.to_string() };
        self.values(pixel).into_iter().take(self.channels.len()).map(text).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(order: u32, channel_type: u32, pixel: &[u8]) -> String {
        let image = Image::new(CL_MEM_OBJECT_IMAGE2D, [order, channel_type], [1; 4]);
        let format = Format::of(&image).unwrap();
        assert_eq!(format.pixel_bytes, pixel.len() as u64);
        format!("{} {}", format.channels, format.texts(pixel).join(" "))
    }

    #[test]
    fn decodes_each_sort_of_channel() {
        assert_eq!(texts(CL_BGRA, CL_UNORM_INT8, &[1, 2, 3, 255]), "BGRA 1 2 3 255");
        assert_eq!(texts(CL_RG, CL_SIGNED_INT16, &[0xff, 0xff, 0, 1]), "RG -1 256");
        assert_eq!(texts(CL_R, CL_UNSIGNED_INT32, &[0xff; 4]), "R 4294967295");
        assert_eq!(texts(CL_R, CL_FLOAT, &0.1_f32.to_le_bytes()), "R 0.1");
        assert_eq!(texts(CL_R, CL_FLOAT, &f32::NAN.to_le_bytes()), "R NaN");
        assert_eq!(texts(CL_R, CL_HALF_FLOAT, &[0, 0xc0]), "R -2.0");
        assert_eq!(texts(CL_RGB, CL_UNORM_SHORT_565, &[0, 0xf8]), "RGB 1.0 0.0 0.0");
        assert_eq!(texts(CL_RGBA, CL_UNORM_INT_101010_2, &[3, 0, 0, 0]), "RGBA 0.0 0.0 0.0 1.0");
    }
}
