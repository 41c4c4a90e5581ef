//! The image that a call asks for, whichever of the creating functions it is.

use opencl_sys::*;

use crate::Image;

/// A `cl_image_desc`, or the parameters that stand for one in `clCreateImage2D` and
/// `clCreateImage3D`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageDescription {
    pub image_type: u32,
    pub width: u64,
    pub height: u64,
    /// Picks the plane in a view of a planar image, whose other sizes mean nothing.
    pub depth: u64,
    pub array_size: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    pub mip_levels: u64,
    pub samples: u64,
    /// The buffer or image that the new one is a view of, or 0.
    pub mem_object: u64,
}

impl ImageDescription {
    /// `field` gives the fields of a `cl_image_desc` by position.
    pub fn from_fields(field: impl Fn(usize) -> Option<u64>) -> Option<ImageDescription> {
        Some(ImageDescription {
            image_type: field(0)? as u32,
            width: field(1)?,
            height: field(2)?,
            depth: field(3)?,
            array_size: field(4)?,
            row_pitch: field(5).unwrap_or(0),
            slice_pitch: field(6).unwrap_or(0),
            mip_levels: field(7).unwrap_or(0),
            samples: field(8).unwrap_or(0),
            mem_object: field(9).unwrap_or(0),
        })
    }

    /// From a `cl_image_desc` of this process. `None` if there are too few bytes.
    pub fn from_bytes(bytes: &[u8]) -> Option<ImageDescription> {
        let bytes = bytes.get(..size_of::<cl_image_desc>())?;
        // SAFETY: there are enough bytes, and the struct has only integers and a raw pointer.
        let raw = unsafe { bytes.as_ptr().cast::<cl_image_desc>().read_unaligned() };
        Some(ImageDescription {
            image_type: raw.image_type,
            width: raw.image_width as u64,
            height: raw.image_height as u64,
            depth: raw.image_depth as u64,
            array_size: raw.image_array_size as u64,
            row_pitch: raw.image_row_pitch as u64,
            slice_pitch: raw.image_slice_pitch as u64,
            mip_levels: raw.num_mip_levels.into(),
            samples: raw.num_samples.into(),
            mem_object: raw.buffer as u64,
        })
    }

    /// For a function without `image_desc`. `parameter` gives an argument by its name, and `None`
    /// where the function has no such parameter.
    pub fn from_parameters(parameter: impl Fn(&str) -> Option<u64>) -> Option<ImageDescription> {
        let depth = parameter("image_depth");
        Some(ImageDescription {
            image_type: if depth.is_some() { CL_MEM_OBJECT_IMAGE3D } else { CL_MEM_OBJECT_IMAGE2D },
            width: parameter("image_width")?,
            height: parameter("image_height")?,
            depth: depth.unwrap_or(0),
            row_pitch: parameter("image_row_pitch").unwrap_or(0),
            slice_pitch: parameter("image_slice_pitch").unwrap_or(0),
            ..ImageDescription::default()
        })
    }

    /// The first mip level, in this `cl_image_format`.
    pub fn image(&self, format: [u32; 2]) -> Image {
        Image::new(self.image_type, format, [self.width, self.height, self.depth, self.array_size])
    }

    /// Of the rows and the slices in host memory.
    pub fn pitches(&self) -> [u64; 2] {
        [self.row_pitch, self.slice_pitch]
    }

    /// The inverse of [`ImageDescription::from_fields`].
    pub fn fields(&self) -> [u64; 10] {
        [
            self.image_type.into(),
            self.width,
            self.height,
            self.depth,
            self.array_size,
            self.row_pitch,
            self.slice_pitch,
            self.mip_levels,
            self.samples,
            self.mem_object,
        ]
    }

    /// As a driver takes it.
    pub fn to_cl(&self) -> cl_image_desc {
        cl_image_desc {
            image_type: self.image_type,
            image_width: self.width as usize,
            image_height: self.height as usize,
            image_depth: self.depth as usize,
            image_array_size: self.array_size as usize,
            image_row_pitch: self.row_pitch as usize,
            image_slice_pitch: self.slice_pitch as usize,
            num_mip_levels: self.mip_levels as u32,
            num_samples: self.samples as u32,
            buffer: self.mem_object as cl_mem,
        }
    }

    /// Whether the field of this name is a size that images of this type do not have.
    pub fn is_unused_size(field: &str, image_type: u32) -> bool {
        let types: &[u32] = match field {
            "image_height" => {
                &[CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D]
            }
            "image_depth" => &[CL_MEM_OBJECT_IMAGE3D],
            "image_array_size" => &[CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY],
            _ => return false,
        };
        !types.contains(&image_type)
    }
}

impl Image {
    /// What creates an image like this one, with no pitches.
    pub fn description(&self) -> ImageDescription {
        let [width, y, z] = self.size;
        let row = ImageDescription { image_type: self.image_type, width, ..Default::default() };
        match self.image_type {
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ImageDescription { array_size: y, ..row },
            CL_MEM_OBJECT_IMAGE2D_ARRAY => ImageDescription { height: y, array_size: z, ..row },
            _ => ImageDescription { height: y, depth: z, ..row },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_of_any_type_is_what_its_description_creates() {
        for image_type in CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER {
            let image = Image::new(image_type, [CL_RG, CL_FLOAT], [5, 4, 3, 2]);
            assert_eq!(image.description().image(image.format()), image);
        }
    }

    #[test]
    fn fields_and_bytes_are_in_the_order_of_the_struct() {
        let numbered = ImageDescription::from_fields(|index| Some(index as u64 + 1)).unwrap();
        assert_eq!(numbered.fields(), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);

        let declared = crate::builtin().structs.iter().find(|it| it.name == "image_desc").unwrap();
        let layout = declared.layout();
        let mut bytes = vec![0; layout.size];
        for (offset, value) in layout.offsets.into_iter().zip(numbered.fields()) {
            bytes[offset] = value as u8;
        }
        assert_eq!(ImageDescription::from_bytes(&bytes), Some(numbered));
        assert_eq!(ImageDescription::from_bytes(&bytes[1..]), None);
    }
}
