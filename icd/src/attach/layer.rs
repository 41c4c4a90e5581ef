//! The `cl_loader_layers` entry points.

use std::ffi::c_void;

use cltap_api::cl::{CL_INVALID_VALUE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS};
use cltap_api::{SLOTS, builtin};
use cltap_core::call::{answer_query, dispatch, log};
use cltap_core::sys::{self, Module};

use super::entry;

const CL_LAYER_API_VERSION: u32 = 0x4240;
const CL_LAYER_NAME: u32 = 0x4241;
const CL_LAYER_API_VERSION_100: u32 = 100;

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(
    name: u32,
    room: usize,
    value: *mut u8,
    size: *mut usize,
) -> i32 {
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
        CL_LAYER_NAME => b"cltap\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the loader passes valid outputs.
    unsafe { answer_query(answer, room, value, size) }
}

#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    entries: u32,
    next: *const usize,
    our_entries: *mut u32,
    ours: *mut *const usize,
) -> i32 {
    if next.is_null() || our_entries.is_null() || ours.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader's table has `entries` slots, and its outputs are valid.
    unsafe {
        let next = std::slice::from_raw_parts(next, SLOTS.min(entries as usize));
        let Some(table) = log::guard_rare(|| stand_ins_for(next)) else {
            return CL_OUT_OF_HOST_MEMORY;
        };
        (*our_entries, *ours) = (table.len() as u32, table.as_ptr());
    }
    CL_SUCCESS
}

/// The Khronos loader silently drops a layer that lacks this.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    entries: u32,
    next: *const usize,
    our_entries: *mut u32,
    ours: *mut *const usize,
    _properties: *const c_void,
) -> i32 {
    // SAFETY: the loader gives these four the same meaning in both functions.
    unsafe { clInitLayer(entries, next, our_entries, ours) }
}

#[unsafe(no_mangle)]
extern "system" fn clDeinitLayer() -> i32 {
    CL_SUCCESS
}

/// # Safety
/// `next` must be a dispatch table.
unsafe fn stand_ins_for(next: &[usize]) -> &'static [usize] {
    log::init();
    // A loader that came back at another address each time would use up the stand-ins.
    if let Some(loader) = next.first().and_then(|&function| Module::at(function)) {
        sys::open_library(loader.path.as_os_str(), false);
    }
    let mut table = next.to_vec();
    for function in &builtin().functions {
        if let Some(slot) = function.slot.and_then(|slot| table.get_mut(slot)) {
            // SAFETY: this is the function's slot in the next layer's table.
            unsafe { dispatch::NEXT_LAYER.offer(function.id, *slot) };
            *slot = entry::wrap(function.id, *slot);
        }
    }
    sys::keep_for_good(table)
}
