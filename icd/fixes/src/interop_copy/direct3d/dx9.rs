//! `cl_khr_dx9_media_sharing`.

use cltap_api::cl::cl_dx9_media_sharing::*;
use cltap_api::cl::*;
use cltap_api::{arg, id};
use cltap_core::call::Call;
use cltap_core::call::direct3d::wrapped_by;
use cltap_core::sys::Way;
use cltap_core::sys::direct3d::{DeviceKind, Surface9, Unknown};

use super::{Content, Wrapped, list_all_devices};
use crate::interop_copy::backend::{Backend, Hold, Names, Properties, Refusal, Shape, Surface};

/// Each `cl_dx9_media_adapter_type_khr`, and the context properties in the same order.
const TYPES: [u32; 3] = [CL_ADAPTER_D3D9_KHR, CL_ADAPTER_D3D9EX_KHR, CL_ADAPTER_DXVA_KHR];
const PROPERTIES: [isize; 3] = [
    CL_CONTEXT_ADAPTER_D3D9_KHR as isize,
    CL_CONTEXT_ADAPTER_D3D9EX_KHR as isize,
    CL_CONTEXT_ADAPTER_DXVA_KHR as isize,
];
const BAD_SURFACE: i32 = CL_INVALID_DX9_MEDIA_SURFACE_KHR;

pub struct Dx9;

/// `None` unless the object is an adapter of this type.
///
/// # Safety
/// As for [`Unknown::at`].
unsafe fn adapter_at(adapter_type: u32, address: usize) -> Option<Unknown> {
    // SAFETY: if it looks like an object, it is one.
    let adapter = unsafe { Unknown::at(address) }?;
    let is_of_the_type = match adapter_type {
        CL_ADAPTER_D3D9_KHR => adapter.is_device(DeviceKind::D3d9),
        CL_ADAPTER_D3D9EX_KHR => adapter.is_device(DeviceKind::D3d9Ex),
        // A DXVA device is never called: its surfaces are those of Direct3D 9.
        CL_ADAPTER_DXVA_KHR => true,
        _ => false,
    };
    is_of_the_type.then_some(adapter)
}

impl Backend for Dx9 {
    fn names(&self) -> &Names {
        &Names {
            extension: "cl_khr_dx9_media_sharing",
            displaced_extensions: &[],
            properties: &PROPERTIES,
            command_types: [
                CL_COMMAND_ACQUIRE_DX9_MEDIA_SURFACES_KHR,
                CL_COMMAND_RELEASE_DX9_MEDIA_SURFACES_KHR,
            ],
            foreign_object_error: CL_INVALID_MEM_OBJECT,
            state_errors: Some([
                CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR,
                CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR,
            ]),
        }
    }

    fn object_query_error(&self, function: usize, name: u32) -> Option<i32> {
        let names: &[u32] = match function {
            id::clGetImageInfo => &[CL_IMAGE_DX9_MEDIA_PLANE_KHR],
            _ => &[CL_MEM_DX9_MEDIA_ADAPTER_TYPE_KHR, CL_MEM_DX9_MEDIA_SURFACE_INFO_KHR],
        };
        names.contains(&name).then_some(BAD_SURFACE)
    }

    fn accept(&self, properties: &Properties) -> Result<Hold, Refusal> {
        let mut adapters = Vec::new();
        for (adapter_type, key) in TYPES.into_iter().zip(PROPERTIES) {
            let address = properties.get(key);
            if address != 0 {
                // SAFETY: the extension requires the property to be a live adapter.
                let adapter = unsafe { adapter_at(adapter_type, address) };
                adapters.push(adapter.ok_or(CL_INVALID_DX9_MEDIA_ADAPTER_KHR)?);
            }
        }
        Ok(Box::new(adapters))
    }

    fn list_devices(&self, call: &mut Call<'_>) -> Result<(), Refusal> {
        let count = call.get(arg::num_media_adapters) as usize;
        let named = call.items(arg::media_adapter_type).zip(call.items(arg::media_adapters));
        let adapters = named.filter_map(|(adapter_type, address)| {
            // SAFETY: the extension requires each entry to be a live adapter.
            unsafe { adapter_at(adapter_type as u32, address as usize) }
        });
        let valid = adapters.count();
        let sets = [
            CL_PREFERRED_DEVICES_FOR_DX9_MEDIA_ADAPTER_KHR,
            CL_ALL_DEVICES_FOR_DX9_MEDIA_ADAPTER_KHR,
        ];
        if count == 0 || valid != count || !sets.contains(&call.get(arg::media_adapter_set)) {
            return Err(CL_INVALID_VALUE.into());
        }
        list_all_devices(call)
    }

    fn open(&self, call: &Call<'_>, _: &Properties) -> Result<Box<dyn Surface>, Refusal> {
        let adapter_type = call.get(arg::adapter_type);
        let plane = call.get(arg::plane);
        if !TYPES.contains(&adapter_type) {
            return Err(CL_INVALID_OPERATION.into());
        }
        let mut info = vec![0; size_of::<[usize; 2]>()];
        let is_readable =
            call.copy_from_host([(call.get(arg::surface_info), info.len())], &mut info);
        if !is_readable {
            return Err(BAD_SURFACE.into());
        }
        let address = wrapped_by(call).ok_or(BAD_SURFACE)?;
        // SAFETY: the extension requires it to be a live surface.
        let object = unsafe { Unknown::at(address) }.ok_or(BAD_SURFACE)?;
        let surface = Surface9::of(&object).ok_or(BAD_SURFACE)?;
        let lacks_ex =
            adapter_type == CL_ADAPTER_D3D9EX_KHR && surface.describe().is_ex != Some(true);
        if lacks_ex || !surface.can_be_shared() {
            return Err(BAD_SURFACE.into());
        }
        let shape = Shape::Image(surface.plane(plane)?);
        let answers = vec![
            (CL_MEM_DX9_MEDIA_ADAPTER_TYPE_KHR, adapter_type.to_ne_bytes().into()),
            (CL_MEM_DX9_MEDIA_SURFACE_INFO_KHR, info),
            (CL_IMAGE_DX9_MEDIA_PLANE_KHR, plane.to_ne_bytes().into()),
        ];
        Ok(Wrapped::boxed(Plane { surface, plane }, shape, answers))
    }
}

struct Plane {
    surface: Surface9,
    plane: u32,
}

impl Content for Plane {
    unsafe fn copy(&self, way: Way, bytes: *mut u8) -> Option<()> {
        // SAFETY: `bytes` is of this plane's size, and writable for a copy outwards.
        unsafe { self.surface.copy(self.plane, way, bytes) }
    }
}
