//! How far two arrays of numbers are apart. It knows nothing of traces, buffers or images.

use std::fmt::Write;

use cltap_api::{Number, NumberKind};
use cltap_hazards::count;

use crate::pixels;

/// So many elements that differ are shown.
const SAMPLES: usize = 4;

/// An element that differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pair {
    pub index: u64,
    /// Each side's bytes, with zeros after them.
    pub bytes: [[u8; 8]; 2],
    /// `None` where either is NaN or infinite.
    pub error: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error {
    pub absolute: f64,
    /// As a share of the larger magnitude, so from 0 to 2.
    pub relative: f64,
}

/// Takes the elements that differ, in order.
#[derive(Clone, Debug)]
pub struct Errors {
    pub number: Number,
    pub differing: u64,
    pub first: Vec<Pair>,
    /// The first elements with the largest errors.
    pub by_absolute: Option<Pair>,
    pub by_relative: Option<Pair>,
    /// Of the elements that differ, those that are so on each side.
    pub nans: [u64; 2],
    pub infinities: [u64; 2],
}

impl Errors {
    pub fn new(number: Number) -> Errors {
        Errors {
            number,
            differing: 0,
            first: Vec::new(),
            by_absolute: None,
            by_relative: None,
            nans: [0; 2],
            infinities: [0; 2],
        }
    }

    /// Each side has the bytes of one number.
    pub fn add(&mut self, index: u64, sides: [&[u8]; 2]) {
        let bytes = sides.map(|side| std::array::from_fn(|at| side.get(at).copied().unwrap_or(0)));
        let values = bytes.map(|bytes| self.value(bytes));
        let pair = Pair { index, bytes, error: self.error(bytes, values) };
        self.differing += 1;
        if self.first.len() < SAMPLES {
            self.first.push(pair);
        }
        for (side, value) in values.into_iter().enumerate() {
            self.nans[side] += u64::from(value.is_nan());
            self.infinities[side] += u64::from(value.is_infinite());
        }
        let Some(new) = pair.error else { return };
        let of = |largest: Option<Pair>| largest.and_then(|pair| pair.error);
        if of(self.by_absolute).is_none_or(|old| new.absolute > old.absolute) {
            self.by_absolute = Some(pair);
        }
        if of(self.by_relative).is_none_or(|old| new.relative > old.relative) {
            self.by_relative = Some(pair);
        }
    }

    fn value(&self, bytes: [u8; 8]) -> f64 {
        pixels::value(self.number.kind, &bytes[..self.number.bytes])
    }

    /// With every digit, which an `f64` lacks for a `long`.
    fn integer(&self, bytes: [u8; 8]) -> Option<i128> {
        let spare_bits = 64 - 8 * self.number.bytes;
        match self.number.kind {
            NumberKind::Unsigned => Some(u64::from_le_bytes(bytes).into()),
            NumberKind::Signed => {
                Some((i64::from_le_bytes(bytes) << spare_bits >> spare_bits).into())
            }
            NumberKind::Float => None,
        }
    }

    fn error(&self, bytes: [[u8; 8]; 2], [a, b]: [f64; 2]) -> Option<Error> {
        let absolute = match bytes.map(|bytes| self.integer(bytes)) {
            [Some(a), Some(b)] => a.abs_diff(b) as f64,
            _ => (a - b).abs(),
        };
        // Zeros of opposite signs differ by nothing.
        let relative =
            if absolute == 0.0 { 0.0 } else { (absolute / a.abs().max(b.abs())).min(2.0) };
        (a.is_finite() && b.is_finite()).then_some(Error { absolute, relative })
    }

    /// With as many digits as tell it from its neighbours.
    fn text(&self, bytes: [u8; 8]) -> String {
        let value = self.value(bytes);
        match self.integer(bytes) {
            Some(integer) => integer.to_string(),
            None if value.is_nan() => format!("NaN ({:#x})", u64::from_le_bytes(bytes)),
            None if self.number.bytes == 8 => format!("{value:?}"),
            None => format!("{:?}", value as f32),
        }
    }

    /// A table of the first pairs, and lines on all of them. `place` words an index.
    pub fn describe(&self, names: [&str; 2], place: impl Fn(u64) -> String) -> String {
        let mut rows =
            vec![["", names[0], names[1], "absolute error", "relative error"].map(String::from)];
        for pair in &self.first {
            let [a, b] = pair.bytes.map(|bytes| self.text(bytes));
            let errors = pair.error.map(|error| [error.absolute, error.relative].map(rounded));
            let [absolute, relative] = errors.unwrap_or_default();
            rows.push([place(pair.index), a, b, absolute, relative]);
        }
        let mut text = table(&rows);
        let largest = |pair: Option<Pair>| Some((pair?.error?, place(pair?.index)));
        if let (Some(absolute), Some(relative)) =
            (largest(self.by_absolute), largest(self.by_relative))
        {
            _ = write!(
                text,
                "\nlargest absolute error: {}, at {}",
                rounded(absolute.0.absolute),
                absolute.1
            );
            _ = write!(
                text,
                "\nlargest relative error: {}, at {}",
                rounded(relative.0.relative),
                relative.1
            );
        }
        for (what, counts) in [("NaN", self.nans), ("infinite", self.infinities)] {
            if counts != [0; 2] {
                let [a, b] = counts.map(count);
                _ = write!(
                    text,
                    "\n{what}, of those that differ: {a} {}, {b} {}",
                    side(names[0]),
                    side(names[1])
                );
            }
        }
        text
    }
}

/// `3 recorded`, but `3 in A`.
fn side(name: &str) -> String {
    if name.len() == 1 { format!("in {name}") } else { name.into() }
}

/// To three digits, unless it is a whole number of few.
fn rounded(error: f64) -> String {
    let short: f64 = format!("{error:.2e}").parse().unwrap_or(error);
    match error {
        ..1e9 if error.fract() == 0.0 => error.to_string(),
        1e-3..1e9 => short.to_string(),
        _ => format!("{short:e}"),
    }
}

fn table(rows: &[[String; 5]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |row: &[String; 5]| {
        let cells =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column)));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described<const N: usize>(number: &str, pairs: &[[[u8; N]; 2]]) -> String {
        let mut errors = Errors::new(number.parse().unwrap());
        for (index, [a, b]) in (0..).zip(pairs) {
            errors.add(index, [a, b]);
        }
        errors.describe(["A", "B"], |index| format!("[{index}]"))
    }

    #[test]
    fn floats_show_their_errors_and_what_has_none() {
        let pairs = [
            [1000.0, 1001.0],
            [0.1, 0.100_000_01],
            [2.0, f32::NAN],
            [0.0, -0.0],
            [0.5, -0.25],
            [f32::INFINITY, 1.0],
        ];
        assert_eq!(
            described("f32", &pairs.map(|pair| pair.map(f32::to_le_bytes))),
            "     A       B                 absolute error  relative error\n\
             [0]  1000.0  1001.0            1               9.99e-4\n\
             [1]  0.1     0.10000001        7.45e-9         7.45e-8\n\
             [2]  2.0     NaN (0x7fc00000)\n\
             [3]  0.0     -0.0              0               0\n\
             largest absolute error: 1, at [0]\n\
             largest relative error: 1.5, at [4]\n\
             NaN, of those that differ: 0 in A, 1 in B\n\
             infinite, of those that differ: 1 in A, 0 in B"
        );
    }

    #[test]
    fn integers_and_halves_keep_every_digit() {
        let longs = described("i64", &[[i64::MIN, i64::MIN + 1].map(i64::to_le_bytes)]);
        assert!(longs.contains("-9223372036854775808  -9223372036854775807  1 "), "{longs}");
        assert!(described("i8", &[[[0xff], [1]]]).contains("[0]  -1  1  2  "));
        assert!(described("f16", &[[[0, 0x3c], [1, 0x3c]]]).contains("1.0  1.0009766  9.77e-4"));
    }
}
