//! Which adapter a Direct3D device runs on.

use std::mem::transmute;

use cltap_trace::note::{Adapter, Direct3dDevice};

use super::api::*;
use super::com::{Status, Unknown, output};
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
            DeviceKind::D3d9 => self.query(DEVICE_9).is_some(),
            DeviceKind::D3d9Ex => self.query(DEVICE_9_EX).is_some(),
            DeviceKind::D3d10 => self.query(DEVICE_10).is_some(),
            DeviceKind::D3d11 => self.query(DEVICE_11).is_some(),
        }
    }
}

/// All but what OpenCL knows: the API's name, and the context's devices.
pub fn describe_device(device: &Unknown) -> Option<Direct3dDevice> {
    if let Some(device) = device.query(DEVICE_9) {
        let direct3d = output(|out| device.GetDirect3D(out))??;
        let index = output(|out| device.GetCreationParameters(out))?.adapter;
        let identifier = output(|out| direct3d.GetAdapterIdentifier(index, 0, out))?;
        let name = String::from_utf8_lossy(identifier.description.units()).into();
        let ids = [identifier.vendor_id, identifier.device_id];
        let luid = direct3d.query(DIRECT3D_9_EX).or_else(new_direct3d_ex).and_then(|direct3d| {
            let same = output(|out| direct3d.GetAdapterIdentifier(index, 0, out))?;
            let luid = output(|out| direct3d.GetAdapterLUID(index, out));
            luid.filter(|_| [same.vendor_id, same.device_id] == ids)
        });
        let is_ex = Some(device.is_device(DeviceKind::D3d9Ex));
        return Some(Direct3dDevice { is_ex, ..on_adapter(name, ids, luid) });
    }
    let device = device.query(DXGI_DEVICE)?;
    let adapter = output(|out| device.GetAdapter(out))??;
    let desc = output(|out| adapter.GetDesc(out))?;
    let name = String::from_utf16_lossy(desc.description.units());
    Some(on_adapter(name, [desc.vendor_id, desc.device_id], Some(desc.luid)))
}

fn on_adapter(name: String, [vendor, device_id]: [u32; 2], luid: Option<Luid>) -> Direct3dDevice {
    let (vendor_id, vendor) = (Some(vendor), format!("vendor {vendor:#06x}"));
    let luid = luid.map(|[low, high]| u64::from(high) << 32 | u64::from(low));
    let adapter = Adapter { name, vendor, vendor_id, ..Adapter::default() };
    Direct3dDevice { adapter, device_id, luid, ..Direct3dDevice::default() }
}

/// Plain Direct3D 9 knows no LUIDs, but numbers its adapters as D3D9Ex does.
fn new_direct3d_ex() -> Option<Direct3d9Ex> {
    const SDK_VERSION: u32 = 32;
    type Create = extern "system" fn(u32, &mut Option<Direct3d9Ex>) -> Status;
    let create = symbol(open_library("d3d9.dll".as_ref(), false)?, "Direct3DCreate9Ex")?;
    // SAFETY: it is that function's signature.
    let create = unsafe { transmute::<usize, Create>(create) };
    output(|out| create(SDK_VERSION, out))?
}
