//! Compares bytes that came back, and says where they differ: as elements, if their type is known.

use cltap_api::{ChannelType, Number, NumberKind, type_name};
use cltap_hazards::{count, plural};
use serde::{Deserialize, Serialize};

use crate::errors::Errors;
use crate::pixels;
use crate::plan::Origin;
use crate::types::{Type, number_in};

/// How buffers are read when a tolerance applies. An image's format speaks for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Floats {
    Half,
    #[default]
    Float,
    Double,
}

impl Floats {
    fn number(self) -> Number {
        Number { kind: NumberKind::Float, bytes: 2 << self as usize }
    }
}

/// Numbers match if they differ by at most `error` times the larger, or by `error` below 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tolerance {
    pub error: f64,
    /// By default a buffer has its own type, or else is taken for floats.
    pub buffers: Option<Floats>,
}

/// What a tolerance makes of some bytes.
#[derive(Clone, Copy, PartialEq)]
enum Element {
    /// A buffer's float, unless it looks like a small integer: kernels keep indices among floats.
    InBuffer(Number),
    InImage(Number),
    Normalised(Number),
    Exact(usize),
}

impl Element {
    fn of(origin: &Origin, known: Option<Number>, buffers: Option<Floats>) -> Element {
        let channel_type = origin.image.and_then(|image| ChannelType::of(image.channel_type));
        match (channel_type, known) {
            (Some(ChannelType::Normalised(number)), _) => Element::Normalised(number),
            (_, Some(number)) if number.kind != NumberKind::Float => Element::Exact(number.bytes),
            (_, Some(number)) if origin.image.is_some() => Element::InImage(number),
            (_, Some(number)) => Element::InBuffer(number),
            _ if origin.image.is_some() => Element::Exact(1),
            _ => Element::InBuffer(buffers.unwrap_or_default().number()),
        }
    }

    fn bytes(self) -> usize {
        match self {
            Element::InBuffer(number) | Element::InImage(number) | Element::Normalised(number) => {
                number.bytes
            }
            Element::Exact(bytes) => bytes,
        }
    }

    /// `None` for what must match exactly.
    fn value(self, bytes: &[u8]) -> Option<f64> {
        match self {
            _ if bytes.len() != self.bytes() => None,
            Element::InBuffer(number) => {
                let value = pixels::value(number.kind, bytes);
                let is_subnormal =
                    value.is_subnormal() || (number.bytes == 4 && (value as f32).is_subnormal());
                (!is_subnormal).then_some(value)
            }
            Element::InImage(number) => Some(pixels::value(number.kind, bytes)),
            Element::Normalised(number) => {
                Some(pixels::value(number.kind, bytes) / number.largest())
            }
            Element::Exact(_) => None,
        }
    }

    fn error(self, expected: &[u8], actual: &[u8]) -> f64 {
        // Small negative integers look like NaNs, with all their high bits set.
        let is_integer = matches!(self, Element::InBuffer(_))
            && [expected, actual].iter().all(|side| side.ends_with(&[0xff, 0xff]));
        match (self.value(expected), self.value(actual)) {
            (Some(a), Some(b)) if a.is_nan() && b.is_nan() && !is_integer => 0.0,
            (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() / a.abs().max(b.abs()).max(1.0)
            }
            _ => f64::INFINITY,
        }
    }
}

/// Takes the two sides piece by piece. A piece holds whole elements.
pub struct Comparison<'a> {
    origin: &'a Origin,
    element: Element,
    allowed: f64,
    position: u64,
    differing: u64,
    /// The position of the first byte that differs, and both sides' bytes from there.
    pub first: Option<(u64, [Vec<u8>; 2])>,
    largest_error: f64,
    /// Where the type is known. Indices count the elements that were fed.
    errors: Option<Errors>,
    /// What tells a buffer's type.
    buffer_type: Option<Type>,
}

impl<'a> Comparison<'a> {
    /// `known` is the type of the bytes, unless they are an image's.
    pub fn new(origin: &'a Origin, known: Option<Type>, tolerance: Tolerance) -> Comparison<'a> {
        let told = tolerance.buffers.filter(|_| tolerance.error != 0.0).map(Floats::number);
        let buffer_type = known
            .filter(|known| origin.image.is_none() && told.is_none_or(|told| told == known.number));
        let number = match &origin.image {
            Some(image) => number_in(image),
            None => buffer_type.as_ref().map(|known| known.number),
        };
        Comparison {
            origin,
            element: Element::of(origin, number, tolerance.buffers),
            allowed: tolerance.error,
            position: 0,
            differing: 0,
            first: None,
            largest_error: 0.0,
            errors: number.map(Errors::new),
            buffer_type,
        }
    }

    /// Gives a test of whether the byte at a position in the expected and the actual piece is unset.
    /// One byte of a result often equals the mark, so all of a float must hold it. Kernels set some
    /// bits of an integer and keep the rest, so there only the bytes that differ must.
    pub fn mark_test(&self, mark: Option<u8>) -> impl Fn(&[u8], &[u8], usize) -> bool + use<> {
        let number = self.errors.as_ref().map(|errors| errors.number);
        let width = number.map_or(1, |number| number.bytes);
        let is_float = number.is_some_and(|number| number.kind == NumberKind::Float);
        move |expected, actual, at| {
            let start = at - at % width;
            let mut element = expected[start..].iter().zip(&actual[start..]).take(width);
            element.all(|(wanted, byte)| Some(*byte) == mark || (!is_float && byte == wanted))
        }
    }

    /// Whether the second side holds the mark where it first differs.
    pub fn begins_with_mark(&self, mark: Option<u8>) -> bool {
        match (&self.errors, &self.first) {
            (Some(errors), _) => errors
                .first
                .first()
                .is_some_and(|pair| self.mark_test(mark)(&pair.bytes[0], &pair.bytes[1], 0)),
            (None, first) => first.as_ref().is_some_and(|first| Some(first.1[1][0]) == mark),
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
                    if let Some(errors) = &mut self.errors {
                        errors.add((self.position + start as u64) / width as u64, [a, b]);
                    }
                }
            }
        }
        self.position += expected.len() as u64;
    }

    /// Lines on the difference, with the two sides under these names.
    pub fn describe(&self, names: [&str; 2]) -> Option<String> {
        let (position, samples) = self.first.as_ref()?;
        let object = self.origin.object.map_or("shared memory".into(), |id| id.to_string());
        let lines = match &self.errors {
            Some(errors) => self.as_elements(errors, *position, names),
            None => self.as_bytes(*position, samples, names),
        };
        let advice = match self.element {
            _ if self.largest_error >= 0.1 => String::new(),
            _ if self.errors.is_none() && self.largest_error == 0.0 => String::new(),
            Element::InBuffer(number) if self.errors.is_none() => format!(
                "\nif they are {}s, they differ by {:.1e} at most; see --tolerance",
                type_name(number),
                self.largest_error
            ),
            // One digit, rounded up.
            _ => format!("\n--tolerance {:.0e} allows them", (1.5 * self.largest_error).max(1e-20)),
        };
        Some(format!("{object} differs in {lines}{advice}"))
    }

    fn as_bytes(&self, first: u64, samples: &[Vec<u8>; 2], names: [&str; 2]) -> String {
        let place = self.pixel(first).unwrap_or_else(|| format!("byte {}", self.in_object(first)));
        let size = plural(self.position, "byte");
        let mut text = format!("{} of {size}, first at {place}", count(self.differing));
        let width = names[0].len().max(names[1].len());
        for (name, bytes) in names.iter().zip(samples) {
            let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            text += &format!("\n{name:width$}  {}", hex.join(" "));
        }
        text
    }

    fn as_elements(&self, errors: &Errors, first: u64, names: [&str; 2]) -> String {
        let width = errors.number.bytes as u64;
        let name = type_name(errors.number);
        let place = |index: u64| {
            let in_object = self.in_object(index * width) / width;
            let channel = || {
                let letters = self.origin.image?.channels()?;
                let letter =
                    letters.chars().nth(in_object.checked_rem(letters.len() as u64)? as usize)?;
                Some(format!("{} {letter}", self.pixel(index * width)?))
            };
            channel().unwrap_or_else(|| format!("element {in_object}"))
        };
        let mut text = format!(
            "{} of {}, first at {}\n{}",
            count(errors.differing),
            plural(self.position / width, &format!("{name} element")),
            place(first / width),
            errors.describe(names, place)
        );
        if let Some(Type { basis, .. }) = &self.buffer_type {
            text += &format!("\nthe type comes from {basis}");
        }
        text
    }

    /// Where the byte lies that was fed after `position` others.
    fn in_object(&self, position: u64) -> u64 {
        let extent = self.origin.extent.filter(|extent| extent.bytes() != 0);
        extent.map_or(position, |extent| extent.nth_byte(position))
    }

    fn pixel(&self, position: u64) -> Option<String> {
        let image = self.origin.image.filter(|_| self.origin.extent.is_some())?;
        let index = self.in_object(position) / image.pixel_size()?;
        let [width, height, depth] = image.size;
        let x = index.checked_rem(width)?;
        let row = index / width;
        let y = row.checked_rem(height)?;
        let z = row / height;
        Some(if depth > 1 { format!("pixel ({x}, {y}, {z})") } else { format!("pixel ({x}, {y})") })
    }
}

#[cfg(test)]
mod tests {
    use cltap_api::cl::*;
    use cltap_api::{Extent, Image};

    use super::*;

    fn known(number: &str) -> Option<Type> {
        Some(Type { number: number.parse().unwrap(), basis: "".into() })
    }

    fn differs(a: [u8; 4], b: [u8; 4], error: f64) -> bool {
        let origin = Origin::default();
        let mut comparison =
            Comparison::new(&origin, None, Tolerance { error, ..Tolerance::default() });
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
    fn a_known_type_decides_what_a_tolerance_spares_unless_the_user_names_one() {
        let described = |number: &str, [a, b]: [[u8; 8]; 2], error, buffers| {
            let origin = Origin::default();
            let mut comparison =
                Comparison::new(&origin, known(number), Tolerance { error, buffers });
            comparison.feed(&a, &b, |_| false);
            comparison.describe(["a", "b"])
        };
        let close = [1.0, 1.0 + 1.49e-9].map(f64::to_le_bytes);
        assert!(described("f64", close, 0.0, None).unwrap().contains("--tolerance 2e-9 allows"));
        assert_eq!(described("f64", close, 2e-9, None), None);
        assert!(described("i64", close, 2e-9, None).unwrap().contains("1 long element,"));
        assert_eq!(described("i64", close, 2e-9, Some(Floats::Double)), None);
    }

    #[test]
    fn no_tolerance_spares_integers_that_are_kept_in_floats() {
        for buffers in [None, Some(Floats::Float)] {
            for pair in [[1, 1001], [0, 1000], [-1, -2]] {
                let origin = Origin::default();
                let mut comparison =
                    Comparison::new(&origin, known("f32"), Tolerance { error: 0.01, buffers });
                let [a, b] = pair.map(i32::to_le_bytes);
                comparison.feed(&a, &b, |_| false);
                let text = comparison.describe(["a", "b"]).unwrap();
                assert!(
                    text.contains("1 float element,") && !text.contains("--tolerance"),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn a_mark_excuses_part_of_an_integer_and_only_the_whole_of_a_float() {
        const M: u8 = 0xa5;
        for (number, actual, is_excused) in [
            ("u32", [1, M, M, M], true),
            ("u32", [9, M, M, M], false),
            ("f32", [M, M, M, M], true),
            ("f32", [1, M, 3, 4], false),
        ] {
            let origin = Origin::default();
            let comparison = Comparison::new(&origin, known(number), Tolerance::default());
            assert_eq!(comparison.mark_test(Some(M))(&[1, 2, 3, 4], &actual, 1), is_excused);
        }
    }

    #[test]
    fn names_the_pixel_within_the_image_and_not_the_region() {
        let image = Image::new(CL_MEM_OBJECT_IMAGE2D, [CL_RGBA, CL_UNORM_INT8], [10, 10, 0, 0]);
        let extent = Extent { rows: 3, row_pitch: 40, ..Extent::linear(4 * 40 + 8, 12) };
        let origin = Origin { image: Some(image), extent: Some(extent), ..Origin::default() };
        let mut comparison = Comparison::new(&origin, None, Tolerance::default());
        let mut actual = [0; 36];
        actual[3] = 9;
        actual[17] = 200;
        actual[35] = 1;
        comparison.feed(&[0; 36], &actual, |at| at == 3);
        let text = comparison.describe(["a", "b"]).unwrap();
        assert!(text.contains("2 of 36 uchar elements, first at pixel (3, 5) G"), "{text}");
    }
}
