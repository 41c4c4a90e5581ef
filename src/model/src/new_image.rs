//! The image that a call creates, and the host memory that it takes.

use cltap_api::{Extent, Image, ImageDescription};
use cltap_trace::Call;

use crate::Frame;

impl Frame {
    /// The image that the frame's call creates, or tries to. Where the driver decides on its
    /// layout, that is known only from a note, which comes just before the call's exit.
    pub(crate) fn new_image(&self, call: &Call) -> Option<Image> {
        if self.image.is_some() {
            return self.image;
        }
        let format = format(call)?;
        let asked_for = description(call)?.image(format);
        let is_certain = !Image::driver_sizes_pixels(asked_for.channel_order);
        is_certain.then_some(asked_for)
    }

    /// How that image's pixels lie behind `host_ptr`.
    pub fn new_image_in_host(&self, call: &Call) -> Option<Extent> {
        let image = self.new_image(call)?;
        Some(image.in_host_memory(image.whole()?, pitches(call)))
    }
}

/// Of rows and of slices.
pub(crate) fn pitches(call: &Call) -> [u64; 2] {
    description(call).unwrap_or_default().pitches()
}

/// How many mip levels the call asks for, from 1.
pub(crate) fn levels(call: &Call) -> u64 {
    description(call).unwrap_or_default().mip_levels.max(1)
}

/// The plane of `planar` that the call asks for, and the bytes that lie before it.
pub(crate) fn plane(call: &Call, planar: &Image) -> Option<(Image, u64)> {
    planar.plane(description(call)?.depth, format(call)?)
}

/// The channel order and type that the call asks for.
pub fn format(call: &Call) -> Option<[u32; 2]> {
    Some(call.arg("image_format").item(0).numbers()?.map(|token| token as u32))
}

pub fn description(call: &Call) -> Option<ImageDescription> {
    let fields = call.arg("image_desc").item(0);
    ImageDescription::from_fields(|index| fields.item(index).number())
        .or_else(|| ImageDescription::from_parameters(|name| call.arg(name).number()))
}
