//! Buffers and textures of Direct3D 10 and 11.

use cltap_api::Image;
use cltap_api::cl::*;
use cltap_trace::note::Direct3dSurface;
use once_cell::sync::OnceCell;
use windows::Win32::Graphics::Direct3D11::*;

use super::com::Unknown;
use super::formats::DXGI;
use super::object::{Description, Dimension, Object, Version};
use super::rows::{Mapped, copy_rows};
use crate::sys::Way;

/// One subresource of a resource.
pub struct Resource {
    object: Object,
    dimension: Dimension,
    description: Description,
    part: u32,
    staging: OnceCell<Object>,
}

impl Resource {
    /// `None` if the object is not of this version and dimension.
    pub fn of(
        object: &Unknown,
        version: Version,
        dimension: Dimension,
        part: u32,
    ) -> Option<Resource> {
        let object = Object::of(object, version)?;
        let description = object.describe(dimension)?;
        Some(Resource { object, dimension, description, part, staging: OnceCell::new() })
    }

    pub fn describe(&self) -> Direct3dSurface {
        let Description { size, format, usage, .. } = self.description;
        let usage = match usage {
            D3D11_USAGE_DEFAULT => "DEFAULT",
            D3D11_USAGE_IMMUTABLE => "IMMUTABLE",
            D3D11_USAGE_DYNAMIC => "DYNAMIC",
            D3D11_USAGE_STAGING => "STAGING",
            _ => "UNKNOWN",
        };
        let is_texture = self.dimension != Dimension::Buffer;
        let lacks_format = is_texture && self.format_in_opencl().is_none();
        Direct3dSurface {
            format: if is_texture { DXGI.name(format.0 as u32) } else { String::new() },
            size,
            pool: format!("USAGE_{usage}"),
            is_ex: None,
            is_forbidden: lacks_format || !self.can_be_shared(),
        }
    }

    /// The [`Unknown::identity`] of the resource and of its device.
    pub fn identities(&self) -> [usize; 2] {
        self.object.identities()
    }

    /// The extensions refuse immutable and multisampled resources.
    pub fn can_be_shared(&self) -> bool {
        self.description.usage != D3D11_USAGE_IMMUTABLE && self.description.samples == 1
    }

    fn format_in_opencl(&self) -> Option<[u32; 2]> {
        DXGI.in_opencl(self.description.format.0 as u32)
    }

    /// The subresource's pixels, or a buffer's bytes.
    pub fn size(&self) -> [u32; 3] {
        let level = self.part.checked_rem(self.description.levels).unwrap_or(0);
        self.description.size.map(|size| size.unbounded_shr(level).max(1))
    }

    /// The image that stands for a texture's subresource, or the extensions' error.
    pub fn image(&self) -> Result<Option<Image>, i32> {
        let image_type = match self.dimension {
            Dimension::Buffer => return Ok(None),
            Dimension::Texture2d => CL_MEM_OBJECT_IMAGE2D,
            Dimension::Texture3d => CL_MEM_OBJECT_IMAGE3D,
        };
        if self.part >= self.description.levels * self.description.layers {
            return Err(CL_INVALID_VALUE);
        }
        let format = self.format_in_opencl().ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        let [x, y, z] = self.size().map(u64::from);
        Ok(Some(Image::new(image_type, format, [x, y, z, 0])))
    }

    /// `None` if Direct3D refuses.
    ///
    /// # Safety
    /// `bytes` must be of the subresource's size, and writable for [`Way::Out`].
    pub unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Option<()> {
        let pixel_size = match self.image().ok()? {
            Some(image) => image.pixel_size()? as usize,
            None => 1,
        };
        let [width, height, depth] = self.size().map(|size| size as usize);
        let size = [width * pixel_size, height, depth];
        // SAFETY: `bytes`, the subresource and the staging resource are all of this size.
        let copy = |mapped: &Mapped| unsafe { copy_rows(way, mapped, size, bytes) };
        match way {
            Way::Out => {
                let staging = self.staging()?;
                staging.copy_from(0, &self.object, self.part)?;
                staging.while_mapped(0, D3D11_MAP_READ, copy)
            }
            // Only the processor may write to these.
            Way::In if self.description.usage == D3D11_USAGE_DYNAMIC => {
                self.object.while_mapped(self.part, D3D11_MAP_WRITE_DISCARD, copy)
            }
            Way::In => {
                let staging = self.staging()?;
                staging.while_mapped(0, D3D11_MAP_WRITE, copy)?;
                self.object.copy_from(self.part, staging, 0)
            }
        }
    }

    /// A resource that can be mapped, and is as large as the subresource.
    fn staging(&self) -> Option<&Object> {
        let format = self.description.format;
        let create = || self.object.create_staging(self.dimension, self.size(), format).ok_or(());
        self.staging.get_or_try_init(create).ok()
    }
}
