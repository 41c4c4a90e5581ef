//! Which adapter a Direct3D device runs on.

use std::mem::transmute;

use cltap_trace::note::{Adapter, Direct3dDevice};
use windows::Win32::Foundation::LUID;
use windows::Win32::Graphics::Direct3D9::*;
use windows::Win32::Graphics::Direct3D10::ID3D10Device;
use windows::Win32::Graphics::Direct3D11::ID3D11Device;
use windows::Win32::Graphics::Dxgi::IDXGIDevice;
use windows::core::{HRESULT, Interface};

use super::com::{Unknown, output};
use crate::sys::{open_library, symbol};

#[derive(Clone, Copy)]
pub enum DeviceKind {
    D3d9,
    D3d9Ex,
    D3d10,
    D3d11,
}

impl Unknown {
    pub fn is_device(&self, kind: DeviceKind) -> bool {
        match kind {
            DeviceKind::D3d9 => self.cast::<IDirect3DDevice9>().is_some(),
            DeviceKind::D3d9Ex => self.cast::<IDirect3DDevice9Ex>().is_some(),
            DeviceKind::D3d10 => self.cast::<ID3D10Device>().is_some(),
            DeviceKind::D3d11 => self.cast::<ID3D11Device>().is_some(),
        }
    }
}

/// All but what OpenCL knows: the API's name, and the context's devices.
pub fn describe_device(device: &Unknown) -> Option<Direct3dDevice> {
    match device.cast::<IDirect3DDevice9>() {
        Some(device) => describe_device_9(&device),
        None => describe_dxgi_device(&device.cast()?),
    }
}

fn describe_dxgi_device(device: &IDXGIDevice) -> Option<Direct3dDevice> {
    // SAFETY: our references keep the device and its adapter alive.
    let desc = unsafe { device.GetAdapter().ok()?.GetDesc().ok()? };
    let name = String::from_utf16_lossy(before_zero(&desc.Description));
    Some(on_adapter(name, desc.VendorId, desc.DeviceId, Some(desc.AdapterLuid)))
}

fn describe_device_9(device: &IDirect3DDevice9) -> Option<Direct3dDevice> {
    // SAFETY: our reference keeps the device alive.
    let direct3d = unsafe { device.GetDirect3D() }.ok()?;
    // SAFETY: the output is a local.
    let index = output(|out| unsafe { device.GetCreationParameters(out) })?.AdapterOrdinal;
    let identifier = identify(&direct3d, index)?;
    let text = identifier.Description.map(i8::cast_unsigned);
    let name = String::from_utf8_lossy(before_zero(&text)).into();
    let luid = luid_of(&direct3d, index, &identifier);
    let mut described = on_adapter(name, identifier.VendorId, identifier.DeviceId, luid);
    described.is_ex = Some(device.cast::<IDirect3DDevice9Ex>().is_ok());
    Some(described)
}

fn identify(direct3d: &IDirect3D9, index: u32) -> Option<D3DADAPTER_IDENTIFIER9> {
    // SAFETY: the output is a local, and Direct3D checks the index.
    output(|out| unsafe { direct3d.GetAdapterIdentifier(index, 0, out) })
}

/// Plain Direct3D 9 knows no LUIDs, but numbers its adapters as D3D9Ex does.
fn luid_of(direct3d: &IDirect3D9, index: u32, expected: &D3DADAPTER_IDENTIFIER9) -> Option<LUID> {
    let extended = direct3d.cast().ok().or_else(new_direct3d_ex)?;
    let found = identify(&extended, index)?;
    if found.VendorId != expected.VendorId || found.DeviceId != expected.DeviceId {
        return None;
    }
    // SAFETY: the output is a local, and Direct3D checks the index.
    output(|out| unsafe { extended.GetAdapterLUID(index, out) })
}

/// Through the program's own `d3d9.dll`, which the library must not import.
fn new_direct3d_ex() -> Option<IDirect3D9Ex> {
    type Create = extern "system" fn(u32, &mut Option<IDirect3D9Ex>) -> HRESULT;
    let library = open_library("d3d9.dll".as_ref(), false)?;
    // SAFETY: `d3d9.h` gives the function this signature.
    let create = unsafe { transmute::<usize, Create>(symbol(library, "Direct3DCreate9Ex")?) };
    let mut direct3d = None;
    create(D3D_SDK_VERSION, &mut direct3d).ok().ok()?;
    direct3d
}

fn on_adapter(name: String, vendor_id: u32, device_id: u32, luid: Option<LUID>) -> Direct3dDevice {
    let vendor = format!("vendor {vendor_id:#06x}");
    let adapter = Adapter { name, vendor, vendor_id: Some(vendor_id), ..Adapter::default() };
    let luid = luid.map(|luid| u64::from(luid.HighPart as u32) << 32 | u64::from(luid.LowPart));
    Direct3dDevice { adapter, device_id, luid, ..Direct3dDevice::default() }
}

fn before_zero<T: Default + PartialEq>(text: &[T]) -> &[T] {
    let length = text.iter().position(|unit| *unit == T::default());
    &text[..length.unwrap_or(text.len())]
}
