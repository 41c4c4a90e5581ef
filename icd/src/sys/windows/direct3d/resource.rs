//! Buffers and textures of Direct3D 10 and 11.

use cltap_api::Image;
use cltap_api::cl::*;
use cltap_trace::note::Direct3dSurface;
use once_cell::sync::OnceCell;

use super::api::*;
use super::com::{Unknown, filled, output};
use super::formats::DXGI;
use super::rows::{Way, copy_rows};

const USAGES: [&str; 4] = ["DEFAULT", "IMMUTABLE", "DYNAMIC", "STAGING"];
const USAGE_IMMUTABLE: u32 = 1;
const USAGE_DYNAMIC: u32 = 2;
const USAGE_STAGING: u32 = 3;
const CPU_READ_AND_WRITE: u32 = 0x30000;
const MAP_READ: u32 = 1;
const MAP_WRITE: u32 = 2;
const MAP_WRITE_DISCARD: u32 = 4;

#[derive(Clone, Copy)]
pub enum Version {
    D3d10,
    D3d11,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dimension {
    Buffer,
    Texture2d,
    Texture3d,
}

/// A resource, with what takes the commands for it.
enum Object {
    Buffer10(Buffer10, Device10),
    Texture10(Texture10, Device10),
    Any11(Resource11, Device11, Context11),
}

impl Object {
    fn of(object: &Unknown, version: Version, dimension: Dimension) -> Option<Object> {
        let which = dimension as usize;
        Some(match (version, dimension) {
            (Version::D3d10, Dimension::Buffer) => {
                let buffer = object.query(BUFFER_10)?;
                let device = filled(|out| buffer.GetDevice(out))?;
                Object::Buffer10(buffer, device)
            }
            (Version::D3d10, _) => {
                let iid = [TEXTURE_2D_10, TEXTURE_3D_10].into_iter().nth(which - 1)?;
                let texture = object.query(iid)?;
                let device = filled(|out| texture.GetDevice(out))?;
                Object::Texture10(texture, device)
            }
            (Version::D3d11, _) => {
                let iid = [BUFFER_11, TEXTURE_2D_11, TEXTURE_3D_11].into_iter().nth(which)?;
                let resource = object.query(iid)?;
                let device = filled(|out| resource.GetDevice(out))?;
                let context = filled(|out| device.GetImmediateContext(out))?;
                Object::Any11(resource, device, context)
            }
        })
    }

    fn resource_and_device(&self) -> [&Unknown; 2] {
        match self {
            Object::Buffer10(resource, device) => [resource, device],
            Object::Texture10(resource, device) => [resource, device],
            Object::Any11(resource, device, _) => [resource, device],
        }
    }

    fn desc(&self) -> DescWords {
        filled(|out| match self {
            Object::Buffer10(buffer, _) => buffer.GetDesc(out),
            Object::Texture10(texture, _) => texture.GetDesc(out),
            Object::Any11(resource, ..) => resource.GetDesc(out),
        })
    }

    /// A new resource on the same device.
    fn create(&self, dimension: Dimension, desc: &DescWords) -> Option<Object> {
        macro_rules! create_on {
            ($device:ident) => {
                output(|out| match dimension {
                    Dimension::Buffer => $device.CreateBuffer(desc, None, out),
                    Dimension::Texture2d => $device.CreateTexture2D(desc, None, out),
                    Dimension::Texture3d => $device.CreateTexture3D(desc, None, out),
                })??
            };
        }
        match self {
            Object::Buffer10(_, device) | Object::Texture10(_, device) => {
                Object::of(&create_on!(device), Version::D3d10, dimension)
            }
            Object::Any11(_, device, _) => {
                Object::of(&create_on!(device), Version::D3d11, dimension)
            }
        }
    }

    /// Fills one of its subresources from another of the same size.
    fn copy_from(&self, part: u32, from: &Object, from_part: u32) {
        let [to, from] = [self, from].map(|object| object.resource_and_device()[0].lend());
        // The program's predicate could skip the copy.
        macro_rules! copy_on {
            ($commands:ident) => {{
                let (mut predicate, mut value) = (None, 0);
                $commands.GetPredication(&mut predicate, &mut value);
                $commands.SetPredication(None, 0);
                $commands.CopySubresourceRegion(to, part, 0, 0, 0, from, from_part, None);
                $commands.SetPredication(predicate.as_ref().map(Unknown::lend), value);
            }};
        }
        match self {
            Object::Buffer10(_, device) | Object::Texture10(_, device) => copy_on!(device),
            Object::Any11(.., context) => copy_on!(context),
        }
    }

    fn while_mapped(&self, part: u32, purpose: u32, work: impl FnOnce(&Mapped)) -> Option<()> {
        work(&output(|out| match self {
            Object::Buffer10(buffer, _) => buffer.Map(purpose, 0, out),
            Object::Texture10(texture, _) => texture.Map(part, purpose, 0, out),
            Object::Any11(resource, _, context) => {
                context.Map(resource.lend(), part, purpose, 0, out)
            }
        })?);
        match self {
            Object::Buffer10(buffer, _) => buffer.Unmap(),
            Object::Texture10(texture, _) => texture.Unmap(part),
            Object::Any11(resource, _, context) => context.Unmap(resource.lend(), part),
        }
        Some(())
    }
}

/// One subresource of a resource.
pub struct Resource {
    object: Object,
    dimension: Dimension,
    part: u32,
    /// Of the first level.
    size: [u32; 3],
    levels: u32,
    layers: u32,
    samples: u32,
    format: u32,
    usage: u32,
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
        let object = Object::of(object, version, dimension)?;
        let (size, [levels, layers, samples, format, usage]) = match (dimension, object.desc()) {
            (Dimension::Buffer, [bytes, usage, ..]) => ([bytes, 1, 1], [1, 1, 1, 0, usage]),
            (Dimension::Texture2d, [x, y, levels, layers, format, samples, _, usage, ..]) => {
                ([x, y, 1], [levels, layers, samples, format, usage])
            }
            (Dimension::Texture3d, [x, y, z, levels, format, usage, ..]) => {
                ([x, y, z], [levels, 1, 1, format, usage])
            }
        };
        let staging = OnceCell::new();
        Some(Resource {
            object,
            dimension,
            part,
            size,
            levels,
            layers,
            samples,
            format,
            usage,
            staging,
        })
    }

    pub fn describe(&self) -> Direct3dSurface {
        let is_texture = self.dimension != Dimension::Buffer;
        Direct3dSurface {
            format: if is_texture { DXGI.name(self.format) } else { String::new() },
            size: self.size,
            pool: format!("USAGE_{}", USAGES.get(self.usage as usize).unwrap_or(&"UNKNOWN")),
            is_ex: None,
            is_forbidden: !self.can_be_shared()
                || (is_texture && DXGI.in_opencl(self.format).is_none()),
        }
    }

    /// The [`Unknown::identity`] of the resource and of its device.
    pub fn identities(&self) -> [usize; 2] {
        self.object.resource_and_device().map(Unknown::identity)
    }

    /// The extensions refuse immutable and multisampled resources.
    pub fn can_be_shared(&self) -> bool {
        self.usage != USAGE_IMMUTABLE && self.samples == 1
    }

    /// The subresource's pixels, or a buffer's bytes.
    pub fn size(&self) -> [u32; 3] {
        let level = self.part.checked_rem(self.levels).unwrap_or(0);
        self.size.map(|size| size.unbounded_shr(level).max(1))
    }

    /// The image that stands for a texture's subresource, or the extensions' error.
    pub fn image(&self) -> Result<Option<Image>, i32> {
        let image_type = match self.dimension {
            Dimension::Buffer => return Ok(None),
            _ if self.part >= self.levels * self.layers => return Err(CL_INVALID_VALUE),
            Dimension::Texture2d => CL_MEM_OBJECT_IMAGE2D,
            Dimension::Texture3d => CL_MEM_OBJECT_IMAGE3D,
        };
        let format = DXGI.in_opencl(self.format).ok_or(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)?;
        let [x, y, z] = self.size().map(u64::from);
        Ok(Some(Image::new(image_type, format, [x, y, z, 0])))
    }

    /// `None` if Direct3D refuses.
    ///
    /// # Safety
    /// `bytes` must be of the subresource's size, and writable for [`Way::Out`].
    pub unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Option<()> {
        let pixel = self.image().ok()?.map_or(Some(1), |image| image.pixel_size())? as usize;
        let [x, y, z] = self.size().map(|size| size as usize);
        // SAFETY: passed on; whatever is mapped has the subresource's size.
        let rows = |mapped: &Mapped| unsafe { copy_rows(way, mapped, [x * pixel, y, z], bytes) };
        match way {
            Way::Out => {
                self.staging()?.copy_from(0, &self.object, self.part);
                self.staging()?.while_mapped(0, MAP_READ, rows)
            }
            // Only the processor may write to these.
            Way::In if self.usage == USAGE_DYNAMIC => {
                self.object.while_mapped(self.part, MAP_WRITE_DISCARD, rows)
            }
            Way::In => {
                self.staging()?.while_mapped(0, MAP_WRITE, rows)?;
                self.object.copy_from(self.part, self.staging()?, 0);
                Some(())
            }
        }
    }

    /// A resource that can be mapped, and is as large as the subresource.
    fn staging(&self) -> Option<&Object> {
        let ([x, y, z], format) = (self.size(), self.format);
        let (usage, access) = (USAGE_STAGING, CPU_READ_AND_WRITE);
        let desc = match self.dimension {
            Dimension::Buffer => [x, usage, 0, access, 0, 0, 0, 0, 0, 0, 0],
            Dimension::Texture2d => [x, y, 1, 1, format, 1, 0, usage, 0, access, 0],
            Dimension::Texture3d => [x, y, z, 1, format, usage, 0, access, 0, 0, 0],
        };
        self.staging.get_or_try_init(|| self.object.create(self.dimension, &desc).ok_or(())).ok()
    }
}
