//! The values in a pixel, for the viewer and for PNG files.

use cltap_api::{ChannelType, Image, Number, NumberKind};
use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Format {
    pub pixel_bytes: u64,
    /// A letter for each value, in the order of [`Format::values`]. `x` is padding.
    pub channels: &'static str,
    /// The values that are black and white by default.
    pub range: [f64; 2],
    #[serde(skip)]
    channel_type: ChannelType,
}

/// Up to 8 little-endian bytes.
#[inline]
fn word(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
}

/// The number that these bytes store.
#[inline]
pub(crate) fn value(kind: NumberKind, bytes: &[u8]) -> f64 {
    let word = word(bytes);
    match (kind, bytes.len()) {
        (NumberKind::Unsigned, _) => word as f64,
        (NumberKind::Signed, size) => {
            let spare_bits = 64 - 8 * size;
            ((word << spare_bits) as i64 >> spare_bits) as f64
        }
        (NumberKind::Float, 2) => half::f16::from_bits(word as u16).into(),
        (NumberKind::Float, 4) => f32::from_bits(word as u32).into(),
        (NumberKind::Float, _) => f64::from_bits(word),
    }
}

fn default_range(channel_type: ChannelType) -> [f64; 2] {
    let number = channel_type.number();
    // Integers of 32 bits mostly hold small values.
    let shown = if number.bytes == 4 { Number { bytes: 1, ..number } } else { number };
    match number.kind {
        _ if matches!(channel_type, ChannelType::Packed { .. }) => [0.0, 1.0],
        NumberKind::Float => [0.0, 1.0],
        NumberKind::Unsigned => [0.0, shown.largest()],
        NumberKind::Signed => [-shown.largest(), shown.largest()],
    }
}

impl Format {
    pub fn of(image: &Image) -> Option<Format> {
        let channel_type = ChannelType::of(image.channel_type)?;
        Some(Format {
            pixel_bytes: image.pixel_size()?,
            channels: image.channels()?,
            range: default_range(channel_type),
            channel_type,
        })
    }

    /// The bits of its widest field, if a pixel is one number with the channels packed into it.
    pub fn packed_bits(&self) -> Option<u32> {
        let ChannelType::Packed { fields, .. } = self.channel_type else { return None };
        fields.iter().copied().max()
    }

    /// Integers as they are stored; a packed pixel's fields from 0 to 1.
    #[inline]
    pub fn values(&self, pixel: &[u8]) -> [f64; 4] {
        let mut values = [0.0; 4];
        if let ChannelType::Packed { fields, .. } = self.channel_type {
            let mut rest = word(pixel) as u32;
            for (channel, &bits) in values.iter_mut().zip(fields).rev() {
                let largest = (1 << bits) - 1;
                *channel = f64::from(rest & largest) / f64::from(largest);
                rest >>= bits;
            }
        } else {
            let number = self.channel_type.number();
            for (channel, bytes) in values.iter_mut().zip(pixel.chunks(number.bytes)) {
                *channel = value(number.kind, bytes);
            }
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
    use cltap_api::cl::*;

    use super::*;

    fn texts(order: u32, channel_type: u32, pixel: &[u8]) -> String {
        let image = Image::new(CL_MEM_OBJECT_IMAGE2D, [order, channel_type], [1; 4]);
        let format = Format::of(&image).unwrap();
        assert_eq!(format.pixel_bytes, pixel.len() as u64);
        format!("{} {}", format.channels, format.texts(pixel).join(" "))
    }

    #[test]
    fn the_default_range_follows_the_channel_type() {
        let range = |token| default_range(ChannelType::of(token).unwrap());
        assert_eq!([CL_UNORM_INT8, CL_UNSIGNED_INT32].map(range), [[0.0, 255.0]; 2]);
        assert_eq!([CL_SNORM_INT8, CL_SIGNED_INT32].map(range), [[-127.0, 127.0]; 2]);
        assert_eq!(range(CL_UNORM_INT16), [0.0, 65535.0]);
        assert_eq!(range(CL_SIGNED_INT16), [-32767.0, 32767.0]);
        assert_eq!([CL_HALF_FLOAT, CL_UNORM_SHORT_565].map(range), [[0.0, 1.0]; 2]);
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
