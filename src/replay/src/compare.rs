//! Compares bytes that came back, and says where they first differ.

use cltap_api::{ChannelType, Number, NumberKind};
use cltap_hazards::{count, plural};
use serde::{Deserialize, Serialize};

use crate::pixels;
use crate::plan::Origin;

/// How buffers are read when a tolerance applies. An image's format speaks for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Floats {
    Half,
    #[default]
    Float,
    Double,
}

/// Numbers match if they differ by at most `error` times the larger, or by `error` below 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tolerance {
    pub error: f64,
    pub buffers: Floats,
}

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Float { bytes: usize },
    Normalised(Number),
    Exact,
}

impl Element {
    fn of(origin: &Origin, buffers: Floats) -> Element {
        let Some(image) = origin.image else {
            return Element::Float { bytes: 2 << buffers as usize };
        };
        match ChannelType::of(image.channel_type) {
            Some(ChannelType::Plain(Number { kind: NumberKind::Float, bytes })) => {
                Element::Float { bytes }
            }
            Some(ChannelType::Normalised(number)) => Element::Normalised(number),
            _ => Element::Exact,
        }
    }

    fn bytes(self) -> usize {
        match self {
            Element::Float { bytes } => bytes,
            Element::Normalised(number) => number.bytes,
            Element::Exact => 1,
        }
    }

    /// `None` for what must match exactly. In a buffer, a subnormal is most likely a small integer.
    fn value(self, bytes: &[u8]) -> Option<f64> {
        match self {
            Element::Float { bytes: size } if size == bytes.len() => {
                let value = pixels::value(NumberKind::Float, bytes);
                let is_subnormal =
                    value.is_subnormal() || (size == 4 && (value as f32).is_subnormal());
                (!is_subnormal).then_some(value)
            }
            Element::Normalised(number) => {
                Some(pixels::value(number.kind, bytes) / number.largest())
            }
            _ => None,
        }
    }

    fn error(self, expected: &[u8], actual: &[u8]) -> f64 {
        match (self.value(expected), self.value(actual)) {
            // Small negative integers look like NaNs, with all their high bits set.
            (Some(a), Some(b))
                if a.is_nan() && b.is_nan() && !is_negative_integer(expected, actual) =>
            {
                0.0
            }
            (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() / a.abs().max(b.abs()).max(1.0)
            }
            _ => f64::INFINITY,
        }
    }
}

fn is_negative_integer(a: &[u8], b: &[u8]) -> bool {
    a.ends_with(&[0xff, 0xff]) && b.ends_with(&[0xff, 0xff])
}

/// Takes the two sides piece by piece. A piece holds whole pixels' channels.
pub struct Comparison<'a> {
    origin: &'a Origin,
    element: Element,
    allowed: f64,
    position: u64,
    pub differing: u64,
    /// The position of the first byte that differs, and both sides' bytes from there.
    pub first: Option<(u64, [Vec<u8>; 2])>,
    largest_error: f64,
}

impl<'a> Comparison<'a> {
    pub fn new(origin: &'a Origin, tolerance: Tolerance) -> Comparison<'a> {
        Comparison {
            origin,
            element: Element::of(origin, tolerance.buffers),
            allowed: tolerance.error,
            position: 0,
            differing: 0,
            first: None,
            largest_error: 0.0,
        }
    }

    /// `is_excused` tells, by its position in the piece, a byte that need not match.
    pub fn feed(&mut self, expected: &[u8], actual: &[u8], is_excused: impl Fn(usize) -> bool) {
        const STRIDE: usize = 256;
        let width = self.element.bytes();
        let strides = expected.chunks(STRIDE).zip(actual.chunks(STRIDE)).enumerate();
        for (stride, (ours, theirs)) in strides.filter(|(_, pair)| pair.0 != pair.1) {
            for (index, (a, b)) in ours.chunks(width).zip(theirs.chunks(width)).enumerate() {
                let start = stride * STRIDE + index * width;
                let mut wrong =
                    (0..a.len()).filter(|&at| a[at] != b[at] && !is_excused(start + at));
                let Some(at) = wrong.next().map(|at| start + at) else { continue };
                let error = self.element.error(a, b);
                if self.allowed == 0.0 || error > self.allowed {
                    self.differing += 1 + wrong.count() as u64;
                    self.largest_error = self.largest_error.max(error);
                    let sample = |side: &[u8]| side[at..].iter().take(8).copied().collect();
                    self.first.get_or_insert_with(|| {
                        (self.position + at as u64, [sample(expected), sample(actual)])
                    });
                }
            }
        }
        self.position += expected.len() as u64;
    }

    /// Lines on the first difference, with the two sides under these names.
    pub fn describe(&self, names: [&str; 2]) -> Option<String> {
        let (position, samples) = self.first.as_ref()?;
        let object = self.origin.object.map_or("shared memory".into(), |id| id.to_string());
        let differing = count(self.differing);
        let size = plural(self.position, "byte");
        let mut text = format!(
            "{object} differs in {differing} of {size}, first at {}",
            self.place(*position)
        );
        let width = names[0].len().max(names[1].len());
        for (name, bytes) in names.iter().zip(samples) {
            let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            text += &format!("\n{name:width$}  {}", hex.join(" "));
        }
        if self.largest_error < 0.1 {
            text += &format!(
                "\nas numbers, they differ by {:.1e} at most; see --tolerance",
                self.largest_error
            );
        }
        Some(text)
    }

    fn place(&self, position: u64) -> String {
        let extent = self.origin.extent.filter(|extent| extent.bytes() != 0);
        let in_object = extent.map(|extent| extent.nth_byte(position));
        let pixel = || {
            let image = self.origin.image?;
            let index = in_object? / image.pixel_size()?;
            let [width, height, depth] = image.size;
            let x = index.checked_rem(width)?;
            let row = index / width;
            let y = row.checked_rem(height)?;
            let z = row / height;
            Some(if depth > 1 {
                format!("pixel ({x}, {y}, {z})")
            } else {
                format!("pixel ({x}, {y})")
            })
        };
        pixel().unwrap_or_else(|| format!("byte {}", in_object.unwrap_or(position)))
    }
}

#[cfg(test)]
mod tests {
    use cltap_api::cl::*;
    use cltap_api::{Extent, Image};

    use super::*;

    fn differs(a: [u8; 4], b: [u8; 4], error: f64) -> bool {
        let origin = Origin::default();
        let mut comparison = Comparison::new(&origin, Tolerance { error, ..Tolerance::default() });
        comparison.feed(&a, &b, |_| false);
        comparison.first.is_some()
    }

    #[test]
    fn a_tolerance_spares_close_floats_and_no_small_integers() {
        let [a, b] = [1000.0_f32, 1000.01].map(f32::to_le_bytes);
        assert!(differs(a, b, 0.0) && differs(a, b, 1e-6) && !differs(a, b, 1e-4));
        assert!(differs(a, f32::NAN.to_le_bytes(), 1.0));
        assert!(!differs((-f32::NAN).to_le_bytes(), f32::NAN.to_le_bytes(), 1e-6));
        for [a, b] in [[1, 2], [0, 70_000], [-1, -2]] {
            assert!(differs(i32::to_le_bytes(a), i32::to_le_bytes(b), 0.01));
        }
    }

    #[test]
    fn names_the_pixel_within_the_image_and_not_the_region() {
        let image = Image::new(CL_MEM_OBJECT_IMAGE2D, [CL_RGBA, CL_UNORM_INT8], [10, 10, 0, 0]);
        let extent = Extent { rows: 3, row_pitch: 40, ..Extent::linear(4 * 40 + 8, 12) };
        let origin = Origin { image: Some(image), extent: Some(extent), ..Origin::default() };
        let mut comparison = Comparison::new(&origin, Tolerance::default());
        let mut actual = [0; 36];
        actual[3] = 9;
        actual[17] = 200;
        actual[35] = 1;
        comparison.feed(&[0; 36], &actual, |at| at == 3);
        let text = comparison.describe(["a", "b"]).unwrap();
        assert!(text.contains("2 of 36 bytes, first at pixel (3, 5)"), "{text}");
    }
}
