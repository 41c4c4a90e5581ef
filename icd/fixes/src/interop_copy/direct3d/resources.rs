//! `cl_khr_d3d10_sharing` and `cl_khr_d3d11_sharing`, which differ only in their names.

use std::collections::BTreeSet;
use std::sync::Mutex;

use cltap_api::cl::cl_d3d10::*;
use cltap_api::cl::cl_d3d11::*;
use cltap_api::cl::*;
use cltap_api::{arg, id};
use cltap_core::call::direct3d::{resource_of, wrapped_by};
use cltap_core::call::{Call, PerProcess, lock};
use cltap_core::sys::Way;
use cltap_core::sys::direct3d::{DeviceKind, Resource, Unknown};

use super::{Content, Wrapped, list_all_devices};
use crate::interop_copy::BACKENDS;
use crate::interop_copy::backend::{Backend, Hold, Names, Properties, Refusal, Shape, Surface};

pub struct Resources {
    /// NVIDIA's extensions, which it displaces, name their device with the same property.
    names: Names,
    kind: DeviceKind,
    sources: [u32; 2],
    sets: [u32; 2],
    prefers_shared_query: u32,
    resource_query: u32,
    subresource_query: u32,
    bad_device: i32,
    bad_resource: i32,
}

pub const D3D10: Resources = Resources {
    names: Names {
        extension: "cl_khr_d3d10_sharing",
        displaced_extensions: &["cl_nv_d3d10_sharing"],
        properties: &[CL_CONTEXT_D3D10_DEVICE_KHR as isize],
        command_types: [CL_COMMAND_ACQUIRE_D3D10_OBJECTS_KHR, CL_COMMAND_RELEASE_D3D10_OBJECTS_KHR],
        foreign_object_error: CL_INVALID_MEM_OBJECT,
        state_errors: Some([
            CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR,
            CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR,
        ]),
    },
    kind: DeviceKind::D3d10,
    sources: [CL_D3D10_DEVICE_KHR, CL_D3D10_DXGI_ADAPTER_KHR],
    sets: [CL_PREFERRED_DEVICES_FOR_D3D10_KHR, CL_ALL_DEVICES_FOR_D3D10_KHR],
    prefers_shared_query: CL_CONTEXT_D3D10_PREFER_SHARED_RESOURCES_KHR,
    resource_query: CL_MEM_D3D10_RESOURCE_KHR,
    subresource_query: CL_IMAGE_D3D10_SUBRESOURCE_KHR,
    bad_device: CL_INVALID_D3D10_DEVICE_KHR,
    bad_resource: CL_INVALID_D3D10_RESOURCE_KHR,
};

pub const D3D11: Resources = Resources {
    names: Names {
        extension: "cl_khr_d3d11_sharing",
        displaced_extensions: &["cl_nv_d3d11_sharing", "cl_intel_d3d11_nv12_media_sharing"],
        properties: &[CL_CONTEXT_D3D11_DEVICE_KHR as isize],
        command_types: [CL_COMMAND_ACQUIRE_D3D11_OBJECTS_KHR, CL_COMMAND_RELEASE_D3D11_OBJECTS_KHR],
        foreign_object_error: CL_INVALID_MEM_OBJECT,
        state_errors: Some([
            CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR,
            CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR,
        ]),
    },
    kind: DeviceKind::D3d11,
    sources: [CL_D3D11_DEVICE_KHR, CL_D3D11_DXGI_ADAPTER_KHR],
    sets: [CL_PREFERRED_DEVICES_FOR_D3D11_KHR, CL_ALL_DEVICES_FOR_D3D11_KHR],
    prefers_shared_query: CL_CONTEXT_D3D11_PREFER_SHARED_RESOURCES_KHR,
    resource_query: CL_MEM_D3D11_RESOURCE_KHR,
    subresource_query: CL_IMAGE_D3D11_SUBRESOURCE_KHR,
    bad_device: CL_INVALID_D3D11_DEVICE_KHR,
    bad_resource: CL_INVALID_D3D11_RESOURCE_KHR,
};

impl Resources {
    /// What a context's properties name as its device.
    fn device_in(&self, properties: &Properties) -> Option<Unknown> {
        // SAFETY: the extension requires a live device, and the context then keeps a reference.
        unsafe { Unknown::at(properties.get(self.names.properties[0])) }
    }
}

impl Backend for Resources {
    fn names(&self) -> &Names {
        &self.names
    }

    fn object_query_error(&self, function: usize, name: u32) -> Option<i32> {
        let is_image = function == id::clGetImageInfo;
        let ours = if is_image { self.subresource_query } else { self.resource_query };
        (name == ours).then_some(self.bad_resource)
    }

    /// A copy costs the same for a shared resource.
    fn context_answer(&self, name: u32) -> Option<u32> {
        (name == self.prefers_shared_query).then_some(CL_FALSE)
    }

    fn accept(&self, properties: &Properties) -> Result<Hold, Refusal> {
        let keys = BACKENDS.iter().flat_map(|backend| backend.names().properties);
        if keys.filter(|&&key| properties.get(key) != 0).count() > 1 {
            return Err(CL_INVALID_OPERATION.into());
        }
        let device = self.device_in(properties).ok_or(self.bad_device)?;
        if !device.is_device(self.kind) {
            return Err(self.bad_device.into());
        }
        Ok(Box::new(device))
    }

    fn list_devices(&self, call: &mut Call<'_>) -> Result<(), Refusal> {
        let source = call.get(arg::d3d_device_source);
        let set = call.get(arg::d3d_device_set);
        if !self.sources.contains(&source) || !self.sets.contains(&set) {
            return Err(CL_INVALID_VALUE.into());
        }
        // SAFETY: the extension requires it to be a live device or adapter.
        unsafe { Unknown::at(call.get(arg::d3d_object) as usize) }.ok_or(CL_DEVICE_NOT_FOUND)?;
        list_all_devices(call)
    }

    fn open(&self, call: &Call<'_>, properties: &Properties) -> Result<Box<dyn Surface>, Refusal> {
        let address = wrapped_by(call).ok_or(self.bad_resource)?;
        // SAFETY: the extension requires it to be a live resource.
        let object = unsafe { Unknown::at(address) }.ok_or(self.bad_resource)?;
        let resource = resource_of(call, &object).ok_or(self.bad_resource)?;
        let [identity, its_device] = resource.identities();
        let context_device = self.device_in(properties).ok_or(self.bad_resource)?;
        if !resource.can_be_shared() || its_device != context_device.identity() {
            return Err(self.bad_resource.into());
        }

        let part = call.get(arg::subresource);
        let mut answers = vec![(self.resource_query, address.to_ne_bytes().into())];
        let shape = match resource.image()? {
            Some(image) => {
                answers.push((self.subresource_query, part.to_ne_bytes().into()));
                Shape::Image(image)
            }
            None => Shape::Buffer { size: resource.size()[0].into() },
        };
        let is_first = lock(&WRAPPED).insert((identity, part));
        if !is_first {
            return Err(self.bad_resource.into());
        }
        Ok(Wrapped::boxed(Subresource { resource, key: (identity, part) }, shape, answers))
    }
}

/// A subresource may have only one memory object at a time.
static WRAPPED: PerProcess<Mutex<BTreeSet<(usize, u32)>>> = PerProcess::new();

struct Subresource {
    resource: Resource,
    key: (usize, u32),
}

impl Content for Subresource {
    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Option<()> {
        // SAFETY: `bytes` is of this subresource's size, and writable for a copy outwards.
        unsafe { self.resource.copy(way, bytes) }
    }
}

impl Drop for Subresource {
    fn drop(&mut self) {
        lock(&WRAPPED).remove(&self.key);
    }
}
