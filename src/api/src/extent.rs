//! Which bytes a transfer touches: the pitch arithmetic of the specification, written once.

use std::ops::Range;

use opencl_sys::CL_MEM_OBJECT_IMAGE1D_ARRAY;
use serde::{Deserialize, Serialize};

use crate::{Image, Region};

/// A box of bytes: `slices` × `rows` runs of `width` bytes, the first at `offset`.
/// An image counts as if its pixels were packed tightly, and each mip level followed the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub width: u64,
    pub rows: u64,
    pub slices: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Extent {
    #[inline]
    pub fn linear(offset: u64, size: u64) -> Extent {
        Extent { offset, width: size, rows: 1, slices: 1, row_pitch: size, slice_pitch: size }
    }

    /// Bytes moved, without the gaps between rows.
    pub fn bytes(&self) -> u64 {
        self.width.saturating_mul(self.rows).saturating_mul(self.slices)
    }

    pub fn row_start(&self, row: u64, slice: u64) -> u64 {
        (self.offset.saturating_add(row.saturating_mul(self.row_pitch)))
            .saturating_add(slice.saturating_mul(self.slice_pitch))
    }

    /// Where the byte lies that is moved after `position` others.
    pub fn nth_byte(&self, position: u64) -> u64 {
        let width = self.width.max(1);
        let rows = self.rows.max(1);
        let row = position / width;
        self.row_start(row % rows, row / rows).saturating_add(position % width)
    }

    /// From the first byte to just past the last.
    #[inline]
    pub fn span(&self) -> Range<u64> {
        if self.bytes() == 0 {
            return self.offset..self.offset;
        }
        self.offset..self.row_start(self.rows - 1, self.slices - 1).saturating_add(self.width)
    }

    pub fn at(self, offset: u64) -> Extent {
        Extent { offset, ..self }
    }

    /// The same rows with the pitches that a call gives, where 0 stands for packed.
    fn with_pitches(self, [row_pitch, slice_pitch]: [u64; 2]) -> Extent {
        let row_pitch = if row_pitch == 0 { self.width } else { row_pitch };
        let packed = self.rows.saturating_mul(row_pitch);
        Extent {
            row_pitch,
            slice_pitch: if slice_pitch == 0 { packed } else { slice_pitch },
            ..self
        }
    }

    /// Its runs of bytes in order, as one if there are no gaps.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let dense = (self.rows == 1 || self.row_pitch == self.width)
            && (self.slices == 1 || self.slice_pitch == self.rows.saturating_mul(self.width));
        let extent = match self.bytes() {
            0 => Extent { slices: 0, ..*self },
            bytes if dense => Extent::linear(self.offset, bytes),
            _ => *self,
        };
        let rows = move |slice| (0..extent.rows).map(move |row| extent.row_start(row, slice));
        (0..extent.slices)
            .flat_map(rows)
            .map(move |start| start..start.saturating_add(extent.width))
    }

    #[inline]
    pub fn moved_by(self, distance: u64) -> Extent {
        Extent { offset: self.offset.saturating_add(distance), ..self }
    }

    /// Whether every byte of `other` is known to be in this box.
    #[inline]
    pub fn covers(&self, other: &Extent) -> bool {
        let ours = self.span();
        let theirs = other.span();
        let is_solid = self.bytes() == ours.end - ours.start;
        self == other || (is_solid && ours.start <= theirs.start && theirs.end <= ours.end)
    }

    /// Whether the boxes are known to share a byte. Exact for boxes of up to 65,536 rows.
    pub fn overlaps(&self, other: &Extent) -> bool {
        const MAX_ROWS: usize = 1 << 16;
        let ours = self.span();
        let theirs = other.span();
        if ours.start.max(theirs.start) >= ours.end.min(theirs.end) {
            return false;
        }
        let rows = |extent: &Extent| extent.rows.saturating_mul(extent.slices);
        let (few, many) = if rows(self) <= rows(other) { (self, other) } else { (other, self) };
        (0..few.slices)
            .flat_map(|slice| (0..few.rows).map(move |row| few.row_start(row, slice)))
            .take(MAX_ROWS)
            .any(|start| many.first_byte_from(start) < start.saturating_add(few.width))
    }

    /// The lowest byte of the box at or after `position`, or `u64::MAX`.
    fn first_byte_from(&self, position: u64) -> u64 {
        let inside = position.saturating_sub(self.offset);
        let slice = inside.checked_div(self.slice_pitch).unwrap_or(0).min(self.slices - 1);
        let in_slice = inside - slice * self.slice_pitch;
        let row = in_slice.checked_div(self.row_pitch).unwrap_or(0).min(self.rows - 1);
        [(row, slice), (row + 1, slice), (0, slice + 1)]
            .into_iter()
            .filter(|&(row, slice)| row < self.rows && slice < self.slices)
            .map(|(row, slice)| self.row_start(row, slice))
            .find(|start| start.saturating_add(self.width) > position)
            .map_or(u64::MAX, |start| start.max(position))
    }
}

/// A call's arguments by position, live or from a trace.
pub trait Arguments {
    fn scalar(&self, param: usize) -> Option<u64>;
    fn triple(&self, param: usize) -> Option<[u64; 3]>;
    /// The image that the parameter names; `None` for anything else.
    fn image(&self, param: usize) -> Option<Image>;
    /// The fourth number of the origin in a 3D image or a 2D array, which is its mip level. It is 0
    /// for an image with one level, whose origin need have no such number.
    fn fourth(&self, origin: usize, image: usize) -> Option<u64>;
}

impl Image {
    /// All its pixels.
    pub fn whole(&self) -> Option<Extent> {
        let [width, rows, slices] = self.size;
        let unit = self.pixel_size()?;
        let first_row = Extent::linear(0, width.saturating_mul(unit));
        Some(Extent { rows, slices, ..first_row }.with_pitches([0; 2]))
    }

    /// The bytes of its first `levels` mip levels.
    pub fn bytes_of_levels(&self, levels: u64) -> Option<u64> {
        let bytes = |level| Some(self.level(level).whole()?.bytes());
        (0..levels.min(Image::MAX_LEVELS))
            .try_fold(0_u64, |sum, level| sum.checked_add(bytes(level)?))
    }

    /// How a box of its pixels lies in host memory that has this row pitch and slice pitch.
    pub fn in_host_memory(&self, pixels: Extent, pitches: [u64; 2]) -> Extent {
        pixels.at(0).with_pitches(self.host_pitches(pitches))
    }

    /// [`Image::in_host_memory`] for a region of this many pixels.
    pub fn in_host(&self, region: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Option<Extent> {
        Some(
            self.in_host_memory(Image { size: region, ..*self }.whole()?, [row_pitch, slice_pitch]),
        )
    }

    /// The layers of a 1D array lie along y, a slice pitch apart.
    fn host_pitches(&self, [row, slice]: [u64; 2]) -> [u64; 2] {
        if self.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice != 0 {
            [slice, 0]
        } else {
            [row, slice]
        }
    }
}

impl Region {
    /// The bytes touched, counted from the region's base. `None` where the arguments do not tell.
    pub fn extent(&self, args: &impl Arguments) -> Option<Extent> {
        let or_zero = |param: Option<usize>| param.map_or(Some(0), |param| args.scalar(param));
        let mut at = or_zero(self.at)?;
        if let Some(size) = self.size {
            return Some(Extent::linear(at, args.scalar(size)?));
        }
        let [width, rows, slices] = args.triple(self.region?)?;
        let mut origin = self.origin.map_or(Some([0; 3]), |param| args.triple(param))?;
        let mut unit = 1;
        let mut pitches = [or_zero(self.row)?, or_zero(self.slice)?];
        if let Some(pixels) = self.pixels {
            let image = args.image(pixels)?;
            unit = image.pixel_size()?;
            pitches = image.host_pitches(pitches);
        } else if self.row.is_none() {
            let image = args.image(self.base)?;
            // The mip level comes after the image's last axis.
            let level = match origin.get_mut(image.axes()) {
                Some(level) => std::mem::take(level),
                None => self.origin.map_or(Some(0), |param| args.fourth(param, self.base))?,
            };
            at = image.bytes_of_levels(level)?;
            let whole = image.level(level).whole()?;
            unit = image.pixel_size()?;
            pitches = [whole.row_pitch, whole.slice_pitch];
        }
        let [x, y, z] = origin;
        let first_row =
            Extent::linear(at.saturating_add(x.saturating_mul(unit)), width.saturating_mul(unit));
        let corner = Extent { rows, slices, ..first_row }.with_pitches(pitches);
        Some(Extent { offset: corner.row_start(y, z), ..corner })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn random_box(random: &mut fastrand::Rng) -> Extent {
        let width = random.u64(0..5);
        let rows = random.u64(1..4);
        let slices = random.u64(1..4);
        let row_pitch = width + random.u64(0..5);
        let slice_pitch = rows * row_pitch + random.u64(0..9);
        Extent { offset: random.u64(0..30), width, rows, slices, row_pitch, slice_pitch }
    }

    fn every_byte(extent: &Extent) -> HashSet<u64> {
        let starts =
            (0..extent.slices).flat_map(|z| (0..extent.rows).map(move |y| extent.row_start(y, z)));
        starts.flat_map(|start| start..start + extent.width).collect()
    }

    #[test]
    fn mip_levels_halve_pixels_and_keep_layers() {
        use opencl_sys::*;
        let bytes = |image_type| {
            let image = Image::new(image_type, [CL_R, CL_UNORM_INT8], [8, 2, 4, 3]);
            [1, 2, 3].map(|level| image.level(level).whole().unwrap().bytes())
        };
        assert_eq!(bytes(CL_MEM_OBJECT_IMAGE1D_ARRAY), [12, 6, 3]);
        assert_eq!(bytes(CL_MEM_OBJECT_IMAGE2D), [4, 2, 1]);
        assert_eq!(bytes(CL_MEM_OBJECT_IMAGE2D_ARRAY), [12, 6, 3]);
        assert_eq!(bytes(CL_MEM_OBJECT_IMAGE3D), [8, 2, 1]);
    }

    #[test]
    fn overlap_agrees_with_comparing_every_byte() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let a = random_box(&mut random);
            let b = random_box(&mut random);
            assert_eq!(a.overlaps(&b), !every_byte(&a).is_disjoint(&every_byte(&b)), "{a:?} {b:?}");
            assert!(!a.covers(&b) || every_byte(&a).is_superset(&every_byte(&b)), "{a:?} {b:?}");
        }
    }
}
