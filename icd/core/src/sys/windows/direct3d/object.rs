//! What differs between Direct3D 10 and 11 in handling a buffer or a texture.
//!
//! The two number their usages and their ways of mapping alike, so Direct3D 11's names serve both.

use windows::Win32::Graphics::Direct3D10::*;
use windows::Win32::Graphics::Direct3D11::*;
use windows::Win32::Graphics::Dxgi::Common::{DXGI_FORMAT, DXGI_FORMAT_UNKNOWN, DXGI_SAMPLE_DESC};
use windows::core::{BOOL, Interface};

use super::com::{Unknown, filled, identity_of, output};
use super::rows::Mapped;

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

#[derive(Clone, Copy)]
pub struct Description {
    /// The pixels of the first level, or a buffer's bytes.
    pub size: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
    pub format: DXGI_FORMAT,
    pub usage: D3D11_USAGE,
}

/// A resource, with what takes the commands for it.
pub enum Object {
    D3d10(ID3D10Resource, ID3D10Device),
    D3d11(ID3D11Resource, ID3D11Device, ID3D11DeviceContext),
}

impl Object {
    pub fn of(object: &Unknown, version: Version) -> Option<Object> {
        match version {
            Version::D3d10 => {
                let resource: ID3D10Resource = object.cast()?;
                // SAFETY: our reference keeps the resource alive.
                let device = unsafe { resource.GetDevice() }.ok()?;
                Some(Object::D3d10(resource, device))
            }
            Version::D3d11 => {
                let resource: ID3D11Resource = object.cast()?;
                // SAFETY: our reference keeps the resource alive.
                let device = unsafe { resource.GetDevice() }.ok()?;
                // SAFETY: our reference keeps the device alive.
                let context = unsafe { device.GetImmediateContext() }.ok()?;
                Some(Object::D3d11(resource, device, context))
            }
        }
    }

    /// The [`Unknown::identity`] of the resource and of its device.
    pub fn identities(&self) -> [usize; 2] {
        match self {
            Object::D3d10(resource, device) => [identity_of(resource), identity_of(device)],
            Object::D3d11(resource, device, _) => [identity_of(resource), identity_of(device)],
        }
    }

    /// `None` if it is of another dimension.
    pub fn describe(&self, dimension: Dimension) -> Option<Description> {
        // The two versions' structures differ in type, but not in the names of their fields.
        macro_rules! describe {
            ($resource:ident as $buffer:ty, $texture_2d:ty, $texture_3d:ty) => {
                match dimension {
                    Dimension::Buffer => {
                        let buffer: $buffer = $resource.cast().ok()?;
                        let desc = filled(|out| buffer.GetDesc(out));
                        Description {
                            size: [desc.ByteWidth, 1, 1],
                            levels: 1,
                            layers: 1,
                            samples: 1,
                            format: DXGI_FORMAT_UNKNOWN,
                            usage: D3D11_USAGE(desc.Usage.0),
                        }
                    }
                    Dimension::Texture2d => {
                        let texture: $texture_2d = $resource.cast().ok()?;
                        let desc = filled(|out| texture.GetDesc(out));
                        Description {
                            size: [desc.Width, desc.Height, 1],
                            levels: desc.MipLevels,
                            layers: desc.ArraySize,
                            samples: desc.SampleDesc.Count,
                            format: desc.Format,
                            usage: D3D11_USAGE(desc.Usage.0),
                        }
                    }
                    Dimension::Texture3d => {
                        let texture: $texture_3d = $resource.cast().ok()?;
                        let desc = filled(|out| texture.GetDesc(out));
                        Description {
                            size: [desc.Width, desc.Height, desc.Depth],
                            levels: desc.MipLevels,
                            layers: 1,
                            samples: 1,
                            format: desc.Format,
                            usage: D3D11_USAGE(desc.Usage.0),
                        }
                    }
                }
            };
        }
        // SAFETY: our reference keeps the resource alive, and each output is a local.
        Some(unsafe {
            match self {
                Object::D3d10(resource, _) => {
                    describe!(resource as ID3D10Buffer, ID3D10Texture2D, ID3D10Texture3D)
                }
                Object::D3d11(resource, ..) => {
                    describe!(resource as ID3D11Buffer, ID3D11Texture2D, ID3D11Texture3D)
                }
            }
        })
    }

    /// A new resource on the same device, with one subresource that can be mapped either way.
    pub fn create_staging(
        &self,
        dimension: Dimension,
        size: [u32; 3],
        format: DXGI_FORMAT,
    ) -> Option<Object> {
        let [width, height, depth] = size;
        let access = (D3D11_CPU_ACCESS_READ.0 | D3D11_CPU_ACCESS_WRITE.0) as u32;
        macro_rules! descriptions {
            ($usage:ident, $buffer:ident, $texture_2d:ident, $texture_3d:ident) => {{
                let buffer = $buffer {
                    ByteWidth: width,
                    Usage: $usage,
                    CPUAccessFlags: access,
                    ..Default::default()
                };
                let texture_2d = $texture_2d {
                    Width: width,
                    Height: height,
                    MipLevels: 1,
                    ArraySize: 1,
                    Format: format,
                    SampleDesc: DXGI_SAMPLE_DESC { Count: 1, Quality: 0 },
                    Usage: $usage,
                    CPUAccessFlags: access,
                    ..Default::default()
                };
                let texture_3d = $texture_3d {
                    Width: width,
                    Height: height,
                    Depth: depth,
                    MipLevels: 1,
                    Format: format,
                    Usage: $usage,
                    CPUAccessFlags: access,
                    ..Default::default()
                };
                (buffer, texture_2d, texture_3d)
            }};
        }
        match self {
            Object::D3d10(_, device) => {
                let (buffer, texture_2d, texture_3d) = descriptions!(
                    D3D10_USAGE_STAGING,
                    D3D10_BUFFER_DESC,
                    D3D10_TEXTURE2D_DESC,
                    D3D10_TEXTURE3D_DESC
                );
                // SAFETY: the descriptions and the output are locals, and no data is given.
                let made = unsafe {
                    match dimension {
                        Dimension::Buffer => {
                            output(|out| device.CreateBuffer(&buffer, None, Some(out)))??.into()
                        }
                        Dimension::Texture2d => {
                            device.CreateTexture2D(&texture_2d, None).ok()?.into()
                        }
                        Dimension::Texture3d => {
                            device.CreateTexture3D(&texture_3d, None).ok()?.into()
                        }
                    }
                };
                Some(Object::D3d10(made, device.clone()))
            }
            Object::D3d11(_, device, context) => {
                let (buffer, texture_2d, texture_3d) = descriptions!(
                    D3D11_USAGE_STAGING,
                    D3D11_BUFFER_DESC,
                    D3D11_TEXTURE2D_DESC,
                    D3D11_TEXTURE3D_DESC
                );
                // SAFETY: the descriptions and the outputs are locals, and no data is given.
                let made = unsafe {
                    match dimension {
                        Dimension::Buffer => {
                            output(|out| device.CreateBuffer(&buffer, None, Some(out)))??.into()
                        }
                        Dimension::Texture2d => {
                            output(|out| device.CreateTexture2D(&texture_2d, None, Some(out)))??
                                .into()
                        }
                        Dimension::Texture3d => {
                            output(|out| device.CreateTexture3D(&texture_3d, None, Some(out)))??
                                .into()
                        }
                    }
                };
                Some(Object::D3d11(made, device.clone(), context.clone()))
            }
        }
    }

    /// Fills one of its subresources from another of the same size, on the same device.
    pub fn copy_from(&self, part: u32, from: &Object, from_part: u32) -> Option<()> {
        // The program's predicate could skip the copy.
        macro_rules! copy {
            ($commands:ident, $to:ident, $from:ident) => {{
                let mut predicate = None;
                let mut value = BOOL::default();
                $commands.GetPredication(Some(&mut predicate), Some(&mut value));
                $commands.SetPredication(None, false);
                $commands.CopySubresourceRegion($to, part, 0, 0, 0, $from, from_part, None);
                $commands.SetPredication(predicate.as_ref(), value.as_bool());
            }};
        }
        // SAFETY: our references keep the resources alive, and the outputs are locals.
        unsafe {
            match (self, from) {
                (Object::D3d10(to, device), Object::D3d10(from, _)) => copy!(device, to, from),
                (Object::D3d11(to, _, context), Object::D3d11(from, ..)) => {
                    copy!(context, to, from)
                }
                _ => return None,
            }
        }
        Some(())
    }

    /// `None`, without running `work`, if Direct3D refuses to map the subresource.
    pub fn while_mapped(
        &self,
        part: u32,
        purpose: D3D11_MAP,
        work: impl FnOnce(&Mapped),
    ) -> Option<()> {
        let (resource, context) = match self {
            Object::D3d10(resource, _) => {
                return while_mapped_10(resource, part, D3D10_MAP(purpose.0), work);
            }
            Object::D3d11(resource, _, context) => (resource, context),
        };
        // SAFETY: the output is a local, and the subresource is unmapped once, after its last use.
        unsafe {
            let mapped = output(|out| context.Map(resource, part, purpose, 0, Some(out)))?;
            work(&Mapped::new(mapped.pData, mapped.RowPitch, mapped.DepthPitch));
            context.Unmap(resource, part);
        }
        Some(())
    }
}

/// In Direct3D 10, each dimension has its own `Map`.
fn while_mapped_10(
    resource: &ID3D10Resource,
    part: u32,
    purpose: D3D10_MAP,
    work: impl FnOnce(&Mapped),
) -> Option<()> {
    // SAFETY: the output is a local, and the subresource is unmapped once, after its last use.
    unsafe {
        if let Ok(buffer) = resource.cast::<ID3D10Buffer>() {
            let data = output(|out| buffer.Map(purpose, 0, out))?;
            work(&Mapped::new(data, 0, 0));
            buffer.Unmap();
        } else if let Ok(texture) = resource.cast::<ID3D10Texture2D>() {
            let mapped = texture.Map(part, purpose, 0).ok()?;
            work(&Mapped::new(mapped.pData, mapped.RowPitch, 0));
            texture.Unmap(part);
        } else {
            let texture: ID3D10Texture3D = resource.cast().ok()?;
            let mapped = texture.Map(part, purpose, 0).ok()?;
            work(&Mapped::new(mapped.pData, mapped.RowPitch, mapped.DepthPitch));
            texture.Unmap(part);
        }
    }
    Some(())
}
