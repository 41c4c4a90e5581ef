//! Notes what Direct3D knows of a context's device, and of a surface that a call wraps.
//!
//! Asking a freed object could crash a program whose driver would have refused it without a look.
//! So a surface is asked once the driver has accepted it, or else if the heap shows that it is alive.

use std::sync::atomic::{AtomicU32, Ordering};

use cltap_api::cl::cl_d3d10::CL_CONTEXT_D3D10_DEVICE_KHR;
use cltap_api::cl::cl_d3d11::CL_CONTEXT_D3D11_DEVICE_KHR;
use cltap_api::cl::cl_dx9_media_sharing::*;
use cltap_api::cl::*;
use cltap_api::{Function, Role, id};
use cltap_trace::{Memory, Note};

use super::adapters::{devices_of, property};
use crate::driver::Alive;
use crate::hook::{Call, Hook};
use crate::sys::direct3d::{self, Dimension, Resource, Surface9, Unknown, Version};

/// The context properties that name a device. The last two are `cl_intel_dx9_media_sharing`'s.
const DEVICES: [(u32, &str); 6] = [
    (CL_CONTEXT_D3D10_DEVICE_KHR, "D3D10"),
    (CL_CONTEXT_D3D11_DEVICE_KHR, "D3D11"),
    (CL_CONTEXT_ADAPTER_D3D9EX_KHR, "DX9"),
    (CL_CONTEXT_ADAPTER_D3D9_KHR, "DX9"),
    (0x4072, "DX9"),
    (0x4026, "DX9"),
];

/// A walk of the heap takes milliseconds, and a player may wrap a surface for each frame. So only
/// this many calls get one beforehand, in case they crash, and as many after a refusal.
const MAX_WALKS: u32 = 16;

/// For a context that the call has just made.
pub fn note_device(call: &Call<'_>) -> Option<()> {
    let named = |&(key, api): &(u32, _)| Some((property(call, key.into())? as usize, api));
    let (address, api) = DEVICES.iter().find_map(named)?;
    // A driver may accept a property that it has no use for.
    (direct3d::is_allocated(address) != Some(false)).then_some(())?;
    // SAFETY: the driver has accepted it, and the heap does not know better.
    let mut device = direct3d::describe_device(&unsafe { Unknown::at(address) }?)?;
    let devices = devices_of(call);
    device.adapter.api = api.into();
    device.adapter.devices = devices.iter().map(|device| device.handle()).collect();
    device.opencl_luids = devices.into_iter().map(luid_of).collect();
    call.note(&Note::Direct3dDevice(Box::new(device)));
    Some(())
}

fn luid_of(device: Alive) -> Option<u64> {
    let ask = |name| device.ask(id::clGetDeviceInfo, name);
    ask(CL_DEVICE_EXTENSIONS).text().filter(|listed| listed.contains("cl_khr_device_uuid"))?;
    ask(CL_DEVICE_LUID_VALID_KHR).value::<u32>().filter(|&is_valid| is_valid != 0)?;
    ask(CL_DEVICE_LUID_KHR).value()
}

/// The address of the Direct3D object that a call wraps.
pub fn wrapped_by(call: &Call<'_>) -> Option<usize> {
    let address = match call.function.param("surface_info") {
        Some(info) => call.thread.memory.item(call.args[info], 0, size_of::<usize>())?,
        None => call.get("resource"),
    };
    Some(address as usize)
}

/// The subresource that a call of Direct3D 10 or 11 wraps, if `object` is of the right type.
pub fn resource_of(call: &Call<'_>, object: &Unknown) -> Option<Resource> {
    let (version, dimension) = match call.function.id {
        id::clCreateFromD3D10BufferKHR => (Version::D3d10, Dimension::Buffer),
        id::clCreateFromD3D10Texture2DKHR => (Version::D3d10, Dimension::Texture2d),
        id::clCreateFromD3D10Texture3DKHR => (Version::D3d10, Dimension::Texture3d),
        id::clCreateFromD3D11BufferKHR => (Version::D3d11, Dimension::Buffer),
        id::clCreateFromD3D11Texture2DKHR => (Version::D3d11, Dimension::Texture2d),
        id::clCreateFromD3D11Texture3DKHR => (Version::D3d11, Dimension::Texture3d),
        _ => return None,
    };
    Resource::of(object, version, dimension, call.get("subresource") as u32)
}

#[derive(Default)]
pub struct Surfaces {
    walks_before: AtomicU32,
    walks_after: AtomicU32,
}

impl Hook for Surfaces {
    fn wants(&self, function: &Function) -> bool {
        let is_direct3d = |api| DEVICES.iter().any(|device| device.1 == api);
        function.role == Role::Wrap && function.sharing.as_deref().is_some_and(is_direct3d)
    }

    fn around(&self, call: &mut Call<'_>) {
        let Some(address) = wrapped_by(call) else { return call.forward() };
        let walk = |walks: &AtomicU32| {
            let one_more = |done| (done < MAX_WALKS).then_some(done + 1);
            let may = walks.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok();
            may.then(|| direct3d::is_allocated(address) == Some(true))
        };
        let was_alive = walk(&self.walks_before);
        if was_alive == Some(true) {
            // SAFETY: the heap has it.
            unsafe { note_surface(call, address) };
            return call.forward();
        }
        call.forward();
        if call.succeeded() || (was_alive.is_none() && walk(&self.walks_after) == Some(true)) {
            // SAFETY: the driver holds it, or the heap has it.
            unsafe { note_surface(call, address) };
        }
    }
}

/// # Safety
/// As for [`Unknown::at`].
unsafe fn note_surface(call: &Call<'_>, address: usize) -> Option<()> {
    // SAFETY: passed on.
    let object = unsafe { Unknown::at(address) }?;
    let surface = Surface9::of(&object).map(|surface| surface.describe());
    let surface = surface.or_else(|| Some(resource_of(call, &object)?.describe()))?;
    call.note(&Note::Direct3dSurface(Box::new(surface)));
    Some(())
}
