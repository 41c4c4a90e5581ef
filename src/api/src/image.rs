//! The format and size of an image.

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

    /// Whether only the driver can tell the size of a pixel of this order; see `stored_in`.
    pub fn driver_sizes_pixels(channel_order: u32) -> bool {
        [CL_Rx, CL_RGx, CL_RGBx].contains(&channel_order)
    }

    /// The image as a driver lays it out that gives this `CL_IMAGE_ELEMENT_SIZE`: Oclgrind stores no
    /// padding channel.
    #[allow(non_upper_case_globals, reason = "the specification's names")]
    pub fn stored_in(self, element_size: u64) -> Image {
        let channel_order = match self.channel_order {
            CL_Rx => CL_R,
            CL_RGx => CL_RG,
            CL_RGBx => CL_RGB,
            other => other,
        };
        let fits = |image: &Image| image.pixel_size() == Some(element_size);
        [self, Image { channel_order, ..self }].into_iter().find(fits).unwrap_or(self)
    }

    /// Bytes in a pixel, or `None` for planar and unknown formats.
    #[allow(non_upper_case_globals, reason = "the specification's names")]
    pub fn pixel_size(&self) -> Option<u64> {
        let channel = match self.channel_type {
            CL_UNORM_SHORT_565 | CL_UNORM_SHORT_555 => return Some(2),
            CL_UNORM_INT_101010 | CL_UNORM_INT_101010_2 => return Some(4),
            CL_SNORM_INT8 | CL_UNORM_INT8 | CL_SIGNED_INT8 | CL_UNSIGNED_INT8 => 1,
            CL_SNORM_INT16 | CL_UNORM_INT16 | CL_SIGNED_INT16 | CL_UNSIGNED_INT16 => 2,
            CL_HALF_FLOAT => 2,
            CL_SIGNED_INT32 | CL_UNSIGNED_INT32 | CL_FLOAT => 4,
            _ => return None,
        };
        let channels = match self.channel_order {
            CL_R | CL_A | CL_INTENSITY | CL_LUMINANCE | CL_DEPTH => 1,
            CL_RG | CL_RA | CL_Rx => 2,
            CL_RGB | CL_RGx | CL_sRGB => 3,
            CL_RGBA | CL_BGRA | CL_ARGB | CL_ABGR | CL_RGBx => 4,
            CL_sRGBA | CL_sBGRA | CL_sRGBx => 4,
            _ => return None,
        };
        Some(channel * channels)
    }
}
