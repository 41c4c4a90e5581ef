//! The `cl_loader_layers` entry points.

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::cl::{CL_INVALID_VALUE, CL_OUT_OF_HOST_MEMORY, CL_SUCCESS};
use cltap_api::{FUNCTIONS, SLOTS, builtin};

use crate::sys::{self, Module};
use crate::{entry, log};

const CL_LAYER_API_VERSION: u32 = 0x4240;
const CL_LAYER_NAME: u32 = 0x4241;
const CL_LAYER_API_VERSION_100: u32 = 100;

static NEXT: [AtomicUsize; FUNCTIONS] = [const { AtomicUsize::new(0) }; FUNCTIONS];

pub fn next_function(id: usize) -> Option<usize> {
    Some(NEXT[id].load(Ordering::Acquire)).filter(|&function| function != 0)
}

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
    unsafe { crate::driver::answer_query(answer, room, value, size) }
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
        let Some(table) = log::guard(|| stand_ins_for(next)) else { return CL_OUT_OF_HOST_MEMORY };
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
    // SAFETY: the same contract.
    unsafe { clInitLayer(entries, next, our_entries, ours) }
}

#[unsafe(no_mangle)]
extern "system" fn clDeinitLayer() -> i32 {
    CL_SUCCESS
}

fn stand_ins_for(next: &[usize]) -> &'static [usize] {
    log::init();
    // A loader that came back at another address each time would use up the lanes.
    if let Some(loader) = next.first().and_then(|&function| Module::at(function)) {
        sys::open_library(loader.path.as_os_str(), false);
    }
    let mut table = next.to_vec();
    for function in &builtin().functions {
        if let Some(slot) = function.slot.and_then(|slot| table.get_mut(slot)) {
            _ = NEXT[function.id].compare_exchange(0, *slot, Ordering::Release, Ordering::Relaxed);
            *slot = entry::wrap(function.id, *slot);
        }
    }
    table.leak()
}
