//! The type and size of an image. `pixel.rs` explains its format.

use opencl_sys::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// A `cl_mem_object_type`.
    pub image_type: u32,
    pub channel_order: u32,
    pub channel_type: u32,
    /// Pixels along the three axes that origins and regions use; an array's layers take the axis
    /// after its last. Unused axes are 1.
    pub size: [u64; 3],
}

impl Image {
    /// Each mip level halves a size.
    pub const MAX_LEVELS: u64 = u64::BITS as u64;

    /// An image from the fields of `cl_image_format` and `cl_image_desc`.
    pub fn new(
        image_type: u32,
        format: [u32; 2],
        [width, height, depth, layers]: [u64; 4],
    ) -> Image {
        let size = match image_type {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => [width, layers, 1],
            CL_MEM_OBJECT_IMAGE2D => [width, height, 1],
            CL_MEM_OBJECT_IMAGE2D_ARRAY => [width, height, layers],
            CL_MEM_OBJECT_IMAGE3D => [width, height, depth],
            _ => [width, 1, 1],
        };
        Image { image_type, channel_order: format[0], channel_type: format[1], size }
    }

    /// How many numbers of an origin place a pixel.
    pub fn axes(&self) -> usize {
        match self.image_type {
            CL_MEM_OBJECT_IMAGE2D_ARRAY | CL_MEM_OBJECT_IMAGE3D => 3,
            CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D => 2,
            _ => 1,
        }
    }

    /// One of its mip levels. An array has all its layers in each.
    pub fn level(&self, level: u64) -> Image {
        if level == 0 {
            return *self;
        }
        let is_array =
            matches!(self.image_type, CL_MEM_OBJECT_IMAGE1D_ARRAY | CL_MEM_OBJECT_IMAGE2D_ARRAY);
        let mut size = self.size;
        for side in &mut size[..self.axes() - usize::from(is_array)] {
            *side = (*side >> level.min(Image::MAX_LEVELS - 1)).max(1);
        }
        Image { size, ..*self }
    }

    /// A plane of an NV12 image as an image of this format, and the bytes that lie before it.
    pub fn plane(&self, index: u64, format: [u32; 2]) -> Option<(Image, u64)> {
        const CL_NV12_INTEL: u32 = 0x410E;
        let [width, height, _] = self.size;
        let (size, offset) = match index {
            _ if self.channel_order != CL_NV12_INTEL => return None,
            0 => ([width, height, 1, 1], 0),
            _ => ([width / 2, height / 2, 1, 1], width.saturating_mul(height)),
        };
        Some((Image::new(CL_MEM_OBJECT_IMAGE2D, format, size), offset))
    }
}
