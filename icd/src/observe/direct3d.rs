//! Notes what Direct3D knows of a context's device, and of a surface that a call wraps.
//!
//! Asking a freed object could crash a program whose driver would have refused it without a look.
//! So a surface is asked once the driver has accepted it, or else if the heap shows that it is alive.

use std::sync::atomic::{AtomicU32, Ordering};

use cltap_api::cl::cl_d3d10::CL_CONTEXT_D3D10_DEVICE_KHR;
use cltap_api::cl::cl_d3d11::CL_CONTEXT_D3D11_DEVICE_KHR;
use cltap_api::cl::cl_dx9_media_sharing::*;
use cltap_api::cl::*;
use cltap_api::{Function, Role};
use cltap_core::call::direct3d::{resource_of, wrapped_by};
use cltap_core::call::{Call, Hook, Object};
use cltap_core::sys::direct3d::{self, Surface9, Unknown};
use cltap_trace::Note;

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
pub fn note_device(call: &Call<'_>, context: Object<'_>) -> Option<()> {
    let named = |&(key, api): &(u32, _)| {
        Some((call.property(key.into()).filter(|&address| address != 0)? as usize, api))
    };
    let (address, api) = DEVICES.iter().find_map(named)?;
    // A driver may accept a property that it has no use for.
    if direct3d::is_allocated(address) == Some(false) {
        return None;
    }
    // SAFETY: the driver has accepted it, and the heap does not know better.
    let mut device = direct3d::describe_device(&unsafe { Unknown::at(address) }?)?;
    let devices = context.devices();
    device.adapter.api = api.into();
    device.adapter.devices = devices.iter().map(|device| device.handle()).collect();
    device.opencl_luids = devices.into_iter().map(luid_of).collect();
    call.note(&Note::Direct3dDevice(Box::new(device)));
    Some(())
}

fn luid_of(device: Object<'_>) -> Option<u64> {
    let ask = |name| device.info(name);
    ask(CL_DEVICE_EXTENSIONS).text().filter(|listed| listed.contains("cl_khr_device_uuid"))?;
    ask(CL_DEVICE_LUID_VALID_KHR).value::<u32>().filter(|&is_valid| is_valid != 0)?;
    ask(CL_DEVICE_LUID_KHR).value()
}

#[derive(Default)]
pub struct Surfaces {
    walks_before: AtomicU32,
    walks_after: AtomicU32,
}

impl Hook for Surfaces {
    /// Whether a walk of the heap before the call found the surface, if there was one.
    type Kept = Option<bool>;

    fn wants(&self, function: &Function) -> bool {
        let is_direct3d = |api| DEVICES.iter().any(|device| device.1 == api);
        function.role == Role::Wrap && function.sharing.as_deref().is_some_and(is_direct3d)
    }

    fn before(&self, call: &mut Call<'_>) -> Option<bool> {
        let address = wrapped_by(call)?;
        let is_alive = walk(&self.walks_before, address)?;
        if is_alive {
            // SAFETY: the heap has it.
            unsafe { note_surface(call, address) };
        }
        Some(is_alive)
    }

    fn after(&self, call: &mut Call<'_>, was_alive: Option<bool>) {
        let Some(address) = wrapped_by(call).filter(|_| was_alive != Some(true)) else { return };
        if call.succeeded()
            || (was_alive.is_none() && walk(&self.walks_after, address) == Some(true))
        {
            // SAFETY: the driver holds it, or the heap has it.
            unsafe { note_surface(call, address) };
        }
    }
}

/// Whether the heap has this address. `None` once `walks` has reached its limit.
fn walk(walks: &AtomicU32, address: usize) -> Option<bool> {
    let one_more = |done| (done < MAX_WALKS).then_some(done + 1);
    walks.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
    Some(direct3d::is_allocated(address) == Some(true))
}

/// # Safety
/// As for [`Unknown::at`].
unsafe fn note_surface(call: &Call<'_>, address: usize) -> Option<()> {
    // SAFETY: the caller vouches for the address.
    let object = unsafe { Unknown::at(address) }?;
    let surface = Surface9::of(&object).map(|surface| surface.describe());
    let surface = surface.or_else(|| Some(resource_of(call, &object)?.describe()))?;
    call.note(&Note::Direct3dSurface(Box::new(surface)));
    Some(())
}
