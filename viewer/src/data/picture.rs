//! Draws the part of an image that is in view, or of the difference between two.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cltap_replay::pixels::Format;
use serde::{Deserialize, Serialize};

use super::Pitches;
use super::blobs::Blob;

const MAX_VIEWPORT_PIXELS: u64 = 1 << 23;
const NOT_A_NUMBER: [u8; 4] = [255, 0, 255, 255];

/// `width` by `height` pixels of a slice, from `x` and `y` on and `step` apart.
#[derive(Clone, Copy, Deserialize)]
pub struct Viewport {
    pub x: u32,
    pub y: u32,
    pub slice: u32,
    pub width: u16,
    pub height: u16,
    pub step: u32,
}

#[derive(Clone, Deserialize)]
pub struct Look {
    /// The letters of those that are shown. One alone is grey.
    pub channels: String,
    pub low: f64,
    pub high: f64,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Survey {
    /// The least and the greatest finite value among the channels shown.
    range: Option<[f64; 2]>,
    /// Of pixels, against another picture.
    pub differing: u64,
    pub missing: u64,
    pub total: u64,
    first: Option<[u64; 3]>,
}

impl Survey {
    #[inline]
    fn compare(&mut self, at: [u64; 3], ours: &[u8], theirs: Option<&[u8]>) {
        match theirs {
            None => self.missing += 1,
            Some(theirs) if ours != theirs => {
                self.differing += 1;
                self.first.get_or_insert(at);
            }
            Some(_) => {}
        }
    }

    #[inline]
    fn widen_range(&mut self, values: [f64; 4], shown: &[(usize, usize)]) {
        for value in shown.iter().map(|&(at, _)| values[at]).filter(|value| value.is_finite()) {
            let [low, high] = self.range.unwrap_or([value; 2]);
            self.range = Some([low.min(value), high.max(value)]);
        }
    }
}

pub struct Picture {
    blob: Arc<Blob>,
    pub size: [u64; 3],
    format: Format,
    pitches: Option<Pitches>,
}

impl Picture {
    pub fn new(blob: Arc<Blob>, pitches: Option<Pitches>) -> Result<Picture> {
        let image =
            blob.layout.image.as_ref().context("this data is no image of a known format")?;
        let size = image.size;
        let format = image.format;
        Ok(Picture { blob, size, format, pitches })
    }

    /// All colour channels, or alpha where there is no other.
    pub fn default_look(&self) -> Look {
        let all = self.format.channels;
        let [low, high] = self.format.range;
        Look {
            channels: if all == "A" { all.into() } else { all.replace(['A', 'x'], "") },
            low,
            high,
        }
    }

    /// `None` outside the image, and where the pitches leave a hole.
    #[inline]
    fn pixel(&self, [x, y, z]: [u64; 3]) -> Option<&[u8]> {
        let [width, height, depth] = self.size;
        let bytes = self.format.pixel_bytes;
        if x >= width || y >= height || z >= depth {
            return None;
        }
        let at = [x * bytes, y, z];
        let [column, row, slice] = self.pitches.map_or(Some(at), |p| p.locate(at, depth))?;
        let is_inside = row < height && column <= (width - 1) * bytes;
        let start =
            is_inside.then(|| ((slice * height + row) * width * bytes + column) as usize)?;
        self.blob.bytes.get(start..start + bytes as usize)
    }

    pub fn texts(&self, at: [u64; 3]) -> Option<Vec<String>> {
        self.pixel(at).map(|pixel| self.format.texts(pixel))
    }

    /// The positions of the channels that are shown, each with its place among R, G, B and A.
    fn shown(&self, look: &Look) -> Vec<(usize, usize)> {
        let shown = self.format.channels.char_indices().filter(|&(_, c)| look.channels.contains(c));
        shown.filter(|&(_, c)| c != 'x').map(|(at, c)| (at, "RGBA".find(c).unwrap_or(0))).collect()
    }

    fn comparable<'a>(&self, other: Option<&'a Picture>) -> Result<Option<&'a Picture>> {
        let shape = |picture: &Picture| (picture.size, picture.format.pixel_bytes);
        ensure!(other.is_none_or(|other| shape(other) == shape(self)), "the images differ in size");
        Ok(other)
    }

    /// Rows of RGBA bytes, clear where there is no pixel. With `other`, draws the difference.
    pub fn draw(&self, other: Option<&Picture>, view: Viewport, look: &Look) -> Result<Vec<u8>> {
        let other = self.comparable(other)?;
        let shown = self.shown(look);
        let width = u64::from(view.width);
        let height = u64::from(view.height);
        ensure!(width * height <= MAX_VIEWPORT_PIXELS, "the viewport is too large");
        let scale = 255.0 / (look.high - look.low);
        let colour = |at| match other {
            None => Some(colour(self.format.values(self.pixel(at)?), &shown, look.low, scale)),
            Some(other) => Some(self.heat([self.pixel(at)?, other.pixel(at)?], &shown, scale)),
        };
        let place = |from: u32, steps: u64| u64::from(from) + steps * u64::from(view.step);
        let mut pixels = Vec::with_capacity((width * height * 4) as usize);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let at = [place(view.x, x), place(view.y, y), view.slice.into()];
            pixels.extend_from_slice(&colour(at).unwrap_or_default());
        }
        Ok(pixels)
    }

    /// Black where all bytes are equal; the least difference is a red that cannot be missed.
    fn heat(&self, pixels: [&[u8]; 2], shown: &[(usize, usize)], scale: f64) -> [u8; 4] {
        if pixels[0] == pixels[1] {
            return [0, 0, 0, 255];
        }
        let [ours, theirs] = pixels.map(|pixel| self.format.values(pixel));
        let distances = shown.iter().map(|&(at, _)| (ours[at] - theirs[at]).abs());
        let level = (distances.fold(0.0, f64::max) * scale.abs()) as u8;
        [128 + level / 2, 16 + level / 4 * 3, 48 + level / 2, 255]
    }

    pub fn survey(&self, other: Option<&Picture>, look: &Look) -> Result<Survey> {
        let other = self.comparable(other)?;
        let shown = self.shown(look);
        let [width, height, depth] = self.size;
        let mut survey = Survey { total: width * height * depth, ..Survey::default() };
        for (y, z) in (0..depth).flat_map(|z| (0..height).map(move |y| (y, z))) {
            for at in (0..width).map(|x| [x, y, z]) {
                let Some(ours) = self.pixel(at) else {
                    survey.missing += 1;
                    continue;
                };
                match other {
                    Some(other) => survey.compare(at, ours, other.pixel(at)),
                    None => survey.widen_range(self.format.values(ours), &shown),
                }
            }
        }
        Ok(survey)
    }
}

#[inline]
fn colour(values: [f64; 4], shown: &[(usize, usize)], low: f64, scale: f64) -> [u8; 4] {
    let mut colour = [0, 0, 0, 255];
    for &(position, channel) in shown {
        let level = ((values[position] - low) * scale + 0.5) as u8;
        match shown.len() {
            _ if values[position].is_nan() => return NOT_A_NUMBER,
            1 => colour[..3].fill(level),
            _ => colour[channel] = level,
        }
    }
    colour
}

#[cfg(test)]
mod tests {
    use cltap_api::Image;
    use cltap_api::cl::*;

    use super::super::Layout;
    use super::super::pitches::Way;
    use super::*;

    fn picture(
        bytes: &[u8],
        [width, height, depth]: [u64; 3],
        pitches: Option<Pitches>,
    ) -> Picture {
        let size = [width, height, depth, 0];
        let image = Image::new(CL_MEM_OBJECT_IMAGE3D, [CL_R, CL_UNORM_INT8], size);
        let layout = Layout::new(bytes.len() as u64, Some(image), None);
        Picture::new(Arc::new(Blob { layout, bytes: bytes.into() }), pitches).unwrap()
    }

    #[test]
    fn the_right_pitch_undoes_a_copy_that_read_or_wrote_with_a_wrong_one() {
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..300 {
            let size @ [width, height, depth] =
                [random.u64(4..40), random.u64(4..40), 1 + round % 3];
            let row = width + if depth == 3 { 0 } else { random.u64(1..width) };
            let given = [width, width * height];
            let used = [row, row * height + random.u64(1..width)];
            let sent: Vec<u8> = (0..width * height * depth).map(|_| random.u8(1..)).collect();
            let mut read = sent.clone();
            let mut written = vec![0; (used[1] * depth) as usize];
            for (at, index) in (0..sent.len()).zip(0..) {
                let x = index % width;
                let y = index / width % height;
                let z = index / given[1];
                let wrong = (z * used[1] + y * used[0] + x) as usize;
                read[at] = sent.get(wrong).copied().unwrap_or(0);
                written[wrong] = sent[at];
            }
            let original = picture(&sent, size, None);
            for (bytes, way) in [(&read[..], Way::Read), (&written[..sent.len()], Way::Written)] {
                let compare = |pitches| {
                    picture(bytes, size, pitches)
                        .survey(Some(&original), &original.default_look())
                        .unwrap()
                };
                assert!(compare(None).differing > 0);
                let straight = compare(Some(Pitches::new(way, given, used)));
                assert!(straight.differing == 0 && straight.missing < straight.total * 3 / 4);
            }
        }
    }
}
