//! Writes a buffer's or an image's bytes as they are, as a NumPy array, or as a PNG.

pub use cltap_api::Number;
use cltap_api::{ChannelType, Image, NumberKind};
use cltap_trace::{Content, Data};
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::error::cannot;
use crate::pixels::{Format, value};
use crate::plan::MAX_TRANSFER;
use crate::{Error, Result};

/// How to read a buffer. An image's format speaks for itself.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub number: Number,
    pub channels: u64,
    /// Items in a row; `None` for one flat run.
    pub width: Option<u64>,
}

impl Shape {
    fn of(image: &Image) -> Option<Shape> {
        let number = ChannelType::of(image.channel_type)?.number();
        let channels = image.pixel_size()? / number.bytes as u64;
        Some(Shape { number, channels, width: Some(image.size[0]) })
    }
}

/// The path's extension picks the form: `npy`, `png`, or anything else for the bytes as they are.
pub fn write(path: &Path, bytes: &[u8], image: Option<&Image>, buffer: Shape) -> Result<()> {
    let shape = image.and_then(Shape::of).unwrap_or(buffer);
    let encoded = match path.extension().and_then(|extension| extension.to_str()) {
        Some("npy") => npy_header(&dimensions(bytes, image, shape)?, shape.number),
        Some("png") => return write_all(path, &[&png(bytes, image, shape)?]),
        _ => Vec::new(),
    };
    write_all(path, &[&encoded, bytes])
}

pub(crate) fn write_all(path: &Path, parts: &[&[u8]]) -> Result<()> {
    let unwritable = |error| Error::unwritable(path, error);
    let mut file = BufWriter::new(cltap_trace::private::file(path).map_err(unwritable)?);
    let written =
        parts.iter().try_for_each(|part| file.write_all(part)).and_then(|()| file.flush());
    // Half a file could be taken for the whole.
    if written.is_err() && path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        _ = std::fs::remove_file(path);
    }
    written.map_err(unwritable)
}

/// Takes a piece at a time into memory.
pub(crate) fn write_content(path: &Path, data: &Data, content: &Content) -> Result<()> {
    let size = content.size();
    let mut piece = Vec::new();
    data.take_out(content)?;
    if size > MAX_TRANSFER {
        return cannot("a piece of captured data is larger than 16 GiB");
    }
    let unwritable = |error| Error::unwritable(path, error);
    let mut file = cltap_trace::private::file(path).map_err(unwritable)?;
    for position in (0..size).step_by(Content::PIECE) {
        piece.resize((size - position).min(Content::PIECE as u64) as usize, 0);
        data.read(content, position, &mut piece)?;
        file.write_all(&piece).map_err(unwritable)?;
    }
    Ok(())
}

/// Outermost first: slices, rows, columns and channels, as far as there are any.
fn dimensions(bytes: &[u8], image: Option<&Image>, shape: Shape) -> Result<Vec<u64>> {
    let row = (shape.number.bytes as u64)
        .saturating_mul(shape.channels)
        .saturating_mul(shape.width.unwrap_or(1));
    let size = bytes.len() as u64;
    if row == 0 || !size.is_multiple_of(row) {
        return cannot(format!("{size} bytes do not divide into rows or items of {row}"));
    }
    let slices =
        image.map(|image| image.size[2]).filter(|&n| n > 1 && (size / row).is_multiple_of(n));
    let all = [
        slices,
        Some(size / row / slices.unwrap_or(1)),
        shape.width,
        Some(shape.channels).filter(|&n| n > 1),
    ];
    Ok(all.into_iter().flatten().collect())
}

fn npy_header(dimensions: &[u64], number: Number) -> Vec<u8> {
    const START: &[u8] = b"\x93NUMPY\x01\x00";
    let letter = number.kind.letter();
    let size = number.bytes;
    let shape: String = dimensions.iter().map(|length| format!("{length},")).collect();
    let text =
        format!("{{'descr': '<{letter}{size}', 'fortran_order': False, 'shape': ({shape})}}");
    let width = (START.len() + 2 + text.len() + 1).next_multiple_of(64) - START.len() - 3;
    [START, &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
}

/// Which of a pixel's values are a PNG's grey; or its red, green and blue; or those and its alpha.
/// `channels` are as in [`Format::channels`].
fn png_order(channels: &str) -> Vec<Option<usize>> {
    match channels.trim_end_matches('x').len() {
        1 => vec![Some(0)],
        _ if channels.contains('A') => "RGBA".chars().map(|colour| channels.find(colour)).collect(),
        _ => "RGB".chars().map(|colour| channels.find(colour)).collect(),
    }
}

/// Slices lie one under another. Unsigned channels of 8 or 16 bits, packed ones, and floats from 0
/// to 1 keep their scale; other values are fitted to their range.
fn png(bytes: &[u8], image: Option<&Image>, shape: Shape) -> Result<Vec<u8>> {
    let (Some(width), channels @ 1..=4) = (shape.width, shape.channels as usize) else {
        return cannot("a buffer becomes a picture only with --width, and 1 to 4 channels");
    };
    dimensions(bytes, image, shape)?;
    let number = shape.number;
    let format = image.and_then(Format::of);
    let values = |pixel: &[u8]| match format {
        Some(format) => format.values(pixel),
        None => std::array::from_fn(|channel| {
            pixel.chunks(number.bytes).nth(channel).map_or(0.0, |bytes| value(number.kind, bytes))
        }),
    };
    let pixels = || bytes.chunks_exact(number.bytes * channels).map(values);
    let order = png_order(format.map_or(&"RGBA"[..channels], |format| format.channels));
    let packed_bits = format.and_then(|format| format.packed_bits());
    let (low, high) = match number {
        _ if packed_bits.is_some() => (0.0, 1.0),
        Number { kind: NumberKind::Unsigned, bytes: 1 | 2 } => (0.0, number.largest()),
        _ => pixels()
            .flat_map(|pixel| order.iter().flatten().map(move |&channel| pixel[channel]))
            .filter(|v| v.is_finite())
            .fold((0.0, 1.0), |(low, high), v| (v.min(low), v.max(high))),
    };
    let depth = packed_bits.map_or(number.bytes, |bits| bits.div_ceil(8) as usize).min(2);
    let white = if depth == 1 { 255.0 } else { 65535.0 };
    let mut samples = Vec::new();
    for pixel in pixels() {
        for channel in &order {
            let value = channel.map_or(low, |channel| pixel[channel]);
            let level = ((value - low) / (high - low) * white).round() as u16;
            samples.extend(&level.to_be_bytes()[2 - depth..]);
        }
    }
    let height = bytes.len() / (number.bytes * channels) / width as usize;
    let mut encoded = Vec::new();
    let mut encoder = png::Encoder::new(&mut encoded, width as u32, height as u32);
    encoder.set_color(match order.len() {
        1 => png::ColorType::Grayscale,
        3 => png::ColorType::Rgb,
        _ => png::ColorType::Rgba,
    });
    encoder.set_depth(if depth == 1 { png::BitDepth::Eight } else { png::BitDepth::Sixteen });
    let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&samples));
    written.map(|()| encoded).or_else(|error| cannot(format!("cannot make a PNG of it: {error}")))
}

#[cfg(test)]
mod tests {
    use cltap_api::cl::*;

    use super::*;

    /// The samples of a PNG of one pixel.
    fn samples(order: u32, channel_type: u32, pixel: &[u8]) -> Vec<u8> {
        let image = Image::new(CL_MEM_OBJECT_IMAGE2D, [order, channel_type], [1, 2, 0, 0]);
        let encoded = png(&pixel.repeat(2), Some(&image), Shape::of(&image).unwrap()).unwrap();
        let mut reader = png::Decoder::new(std::io::Cursor::new(encoded)).read_info().unwrap();
        let mut samples = [0; 16];
        let frame = reader.next_frame(&mut samples).unwrap();
        assert_eq!((frame.width, frame.height), (1, 2));
        samples[..frame.line_size].into()
    }

    #[test]
    fn a_png_holds_the_channels_in_rgba_order() {
        assert_eq!(samples(CL_BGRA, CL_UNORM_INT8, &[1, 2, 3, 250]), [3, 2, 1, 250]);
        assert_eq!(samples(CL_ARGB, CL_UNORM_INT8, &[1, 2, 3, 4]), [2, 3, 4, 1]);
        assert_eq!(samples(CL_RA, CL_UNORM_INT8, &[1, 2]), [1, 0, 0, 2]);
        assert_eq!(samples(CL_R, CL_UNORM_INT16, &[1, 2]), [2, 1]);
    }

    #[test]
    fn padding_is_no_channel() {
        assert_eq!(samples(CL_RGBx, CL_UNORM_INT8, &[1, 2, 3, 0]), [1, 2, 3]);
        assert_eq!(samples(CL_Rx, CL_UNORM_INT8, &[1, 2]), [1]);
    }

    #[test]
    fn packed_pixels_come_out_in_colour() {
        assert_eq!(samples(CL_RGB, CL_UNORM_SHORT_565, &0xF801_u16.to_le_bytes()), [255, 0, 8]);
        assert_eq!(samples(CL_RGB, CL_UNORM_SHORT_555, &0x83E0_u16.to_le_bytes()), [0, 255, 0]);
        let blue = 0x3FF_u32.to_le_bytes();
        assert_eq!(samples(CL_RGB, CL_UNORM_INT_101010, &blue), [0, 0, 0, 0, 255, 255]);
        let opaque_red = 0xFFC0_0003_u32.to_le_bytes();
        let expected = [255, 255, 0, 0, 0, 0, 255, 255];
        assert_eq!(samples(CL_RGBA, CL_UNORM_INT_101010_2, &opaque_red), expected);
    }
}
