//! Drivers of `cl_khr_icd` 2.0, whose dispatch table need hold nothing but two tags.
//!
//! A loader that knows the tags asks the driver for each function by name, builds a table of its own,
//! and has the driver put that table's address in the second word of every object.

use std::ffi::{CStr, CString, c_char};

use cltap_api::builtin;
use cltap_api::cl::CL_INVALID_PLATFORM;
use cltap_core::call::log;
use cltap_core::sys;

use super::icd::vendors;
use super::{entry, hooks};

/// In a table's first slot: "OPENCL31", or "CL31" in 32 bits.
pub const TAG: usize = 0x4F50_454E_434C_3331_u64 as usize;
pub const GET_FUNCTION: &CStr = c"clIcdGetFunctionAddressForPlatformKHR";
pub const SET_DATA: &CStr = c"clIcdSetPlatformDispatchDataKHR";

type GetFunction = unsafe extern "system" fn(usize, *const c_char) -> usize;
type SetData = unsafe extern "system" fn(usize, usize) -> i32;

/// What such a driver offers for one platform.
pub struct Dispatch {
    get_function: GetFunction,
    set_data: SetData,
    /// The driver's own, by id; 0 where it has none.
    pub functions: Vec<usize>,
}

impl Dispatch {
    /// `None` for a platform without the tag. `look_up` gives the driver's functions.
    ///
    /// # Safety
    /// `platform` must be that driver's, and have a table.
    pub unsafe fn of(
        platform: usize,
        look_up: impl Fn(&CStr) -> Option<usize>,
    ) -> Option<Dispatch> {
        // SAFETY: the table has its first slot, and the signatures are the specification's.
        unsafe {
            if **(platform as *const *const usize) != TAG {
                return None;
            }
            let get_function = std::mem::transmute::<usize, GetFunction>(look_up(GET_FUNCTION)?);
            let set_data = std::mem::transmute::<usize, SetData>(look_up(SET_DATA)?);
            let ask = |function: &cltap_api::Function| {
                let name = function.slot.and(CString::new(function.name.as_str()).ok());
                name.map_or(0, |name| get_function(platform, name.as_ptr()))
            };
            let functions = builtin().functions.iter().map(ask).collect();
            Some(Dispatch { get_function, set_data, functions })
        }
    }

    /// For a driver that the loader has opened itself, as from `OCL_ICD_FILENAMES`. The layout of the
    /// loader's table is its own affair, so only a slot that holds the expected function changes.
    ///
    /// # Safety
    /// `platform` must be the one that this was made for.
    pub unsafe fn patch_loaders_table(&self, platform: usize) {
        // SAFETY: an object with the tag has two words.
        let table = unsafe { *(platform as *const *mut usize).add(1) };
        for function in builtin().functions.iter().filter(|_| !table.is_null()) {
            let real = self.functions[function.id];
            let Some(slot) = function.slot.map(|slot| table.wrapping_add(slot)) else { continue };
            let mut found = [0; size_of::<usize>()];
            let is_read = sys::gather([(slot as u64, found.len())], &mut found);
            if real != 0 && is_read && usize::from_ne_bytes(found) == real {
                // SAFETY: the loader has written this slot, in memory that it allocated.
                unsafe { *slot = stand_in(function.id, real) };
            }
        }
    }
}

fn stand_in(id: usize, real: usize) -> usize {
    match real {
        0 => entry::wrap(id, hooks::absent_if_provided(id).unwrap_or(0)),
        _ if super::stays_out() => real,
        _ => entry::wrap(id, real),
    }
}

fn dispatch_of(platform: usize) -> Option<&'static Dispatch> {
    let mut platforms = vendors().iter().flat_map(|vendor| &vendor.platforms);
    platforms.find(|known| known.handle() == platform)?.dispatch.as_ref()
}

/// This library's [`GET_FUNCTION`].
pub unsafe extern "system" fn get_function(platform: usize, name: *const c_char) -> usize {
    let answer = || {
        let dispatch = dispatch_of(platform).filter(|_| !name.is_null())?;
        // SAFETY: the loader's arguments, for the driver's own function.
        let (real, name) =
            unsafe { ((dispatch.get_function)(platform, name), CStr::from_ptr(name)) };
        let known = builtin().functions.iter().find(|f| f.name.as_bytes() == name.to_bytes());
        Some(known.map_or(real, |function| stand_in(function.id, real)))
    };
    log::guard(answer).flatten().unwrap_or(0)
}

/// This library's [`SET_DATA`].
pub unsafe extern "system" fn set_data(platform: usize, data: usize) -> i32 {
    // SAFETY: the loader's arguments, for the driver's own function.
    let pass_on = |dispatch: &Dispatch| unsafe { (dispatch.set_data)(platform, data) };
    dispatch_of(platform).map_or(CL_INVALID_PLATFORM, pass_on)
}
