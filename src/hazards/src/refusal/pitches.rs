//! The conditions on a row pitch and a slice pitch, where 0 stands for packed.

use cltap_api::Image;

use super::prelude::*;

pub fn has_slices(image: &Image) -> bool {
    image.axes() == 3 || image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY
}

pub struct Pitches<'a> {
    pub names: [&'a str; 2],
    pub given: [u64; 2],
}

impl Pitches<'_> {
    fn row(&self, width: u64) -> u64 {
        if self.given[0] == 0 { width } else { self.given[0] }
    }

    /// For slices of `rows` rows, each of `width` bytes.
    pub fn too_small(&self, width: u64, rows: u64) -> Option<String> {
        let ([row_name, slice_name], [row, slice]) = (self.names, self.given);
        let least_slice = self.row(width).saturating_mul(rows);
        if self.row(width) < width {
            Some(format!("{row_name} is {row}, and a row takes {}", bytes(width)))
        } else if (1..least_slice).contains(&slice) {
            Some(format!("{slice_name} is {slice}, and a slice takes {}", bytes(least_slice)))
        } else {
            None
        }
    }

    pub fn too_small_for(&self, image: &Image) -> Option<String> {
        let is_row_a_slice = image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
        self.too_small(image.whole()?.width, if is_row_a_slice { 1 } else { image.size[1] })
    }

    pub fn uneven(&self, width: u64) -> Option<String> {
        let (name, slice, row) = (self.names[1], self.given[1], self.row(width));
        (!slice.is_multiple_of(row))
            .then(|| format!("{name}, {slice}, is not a multiple of the row pitch, {row}"))
    }
}
