//! The image that a call creates, and the host memory that it takes.

use cltap_api::cl::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE3D};
use cltap_api::{Extent, Image};
use cltap_trace::Call;

use crate::Frame;

impl Frame {
    /// The image that the frame's call creates, or tries to. Where the driver decides on its
    /// layout, that is known only from a note, which comes just before the call's exit.
    pub(crate) fn new_image(&self, call: &Call) -> Option<Image> {
        let is_certain = |image: &Image| !Image::driver_sizes_pixels(image.channel_order);
        self.image.or_else(|| asked_for(call).filter(is_certain))
    }

    /// How that image's pixels lie behind `host_ptr`.
    pub fn new_image_in_host(&self, call: &Call) -> Option<Extent> {
        let image = self.new_image(call)?;
        Some(image.in_host_memory(image.whole()?, pitches(call)))
    }
}

/// Of rows and of slices.
pub(crate) fn pitches(call: &Call) -> [u64; 2] {
    let description = call.arg("image_desc").item(0);
    [("image_row_pitch", 5), ("image_slice_pitch", 6)].map(|(name, field)| {
        call.arg(name).number().or(description.item(field).number()).unwrap_or(0)
    })
}

/// How many mip levels the call asks for, from 1.
pub(crate) fn levels(call: &Call) -> u64 {
    call.arg("image_desc").item(0).item(7).number().unwrap_or(0).max(1)
}

/// The plane of `planar` that the call asks for, and the bytes that lie before it. The description's
/// depth picks the plane, and its other sizes mean nothing.
pub(crate) fn plane(call: &Call, planar: &Image) -> Option<(Image, u64)> {
    planar.plane(call.arg("image_desc").item(0).item(3).number()?, format(call)?)
}

fn format(call: &Call) -> Option<[u32; 2]> {
    Some(call.arg("image_format").item(0).numbers()?.map(|token| token as u32))
}

fn asked_for(call: &Call) -> Option<Image> {
    let format = format(call)?;
    if let Some([image_type, width, height, depth, layers]) =
        call.arg("image_desc").item(0).numbers()
    {
        return Some(Image::new(image_type as u32, format, [width, height, depth, layers]));
    }
    let [width, height, depth] =
        ["image_width", "image_height", "image_depth"].map(|name| call.arg(name).number());
    let image_type = if depth.is_some() { CL_MEM_OBJECT_IMAGE3D } else { CL_MEM_OBJECT_IMAGE2D };
    Some(Image::new(image_type, format, [width?, height?, depth.unwrap_or(1), 1]))
}
