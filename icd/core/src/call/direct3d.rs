//! The Direct3D object that a call wraps.

use cltap_api::{arg, id};

use super::Call;
use crate::sys::direct3d::{Dimension, Resource, Unknown, Version};

/// The address of the Direct3D object that a call wraps.
pub fn wrapped_by(call: &Call<'_>) -> Option<usize> {
    let address = if call.function().has(arg::surface_info) {
        call.field(arg::surface_info, 0, size_of::<usize>())?
    } else {
        call.get(arg::resource)
    };
    Some(address as usize)
}

/// The subresource that a call of Direct3D 10 or 11 wraps, if `object` is of the right type.
pub fn resource_of(call: &Call<'_>, object: &Unknown) -> Option<Resource> {
    let (version, dimension) = match call.id() {
        id::clCreateFromD3D10BufferKHR => (Version::D3d10, Dimension::Buffer),
        id::clCreateFromD3D10Texture2DKHR => (Version::D3d10, Dimension::Texture2d),
        id::clCreateFromD3D10Texture3DKHR => (Version::D3d10, Dimension::Texture3d),
        id::clCreateFromD3D11BufferKHR => (Version::D3d11, Dimension::Buffer),
        id::clCreateFromD3D11Texture2DKHR => (Version::D3d11, Dimension::Texture2d),
        id::clCreateFromD3D11Texture3DKHR => (Version::D3d11, Dimension::Texture3d),
        _ => return None,
    };
    Resource::of(object, version, dimension, call.get(arg::subresource))
}
