//! The library as an ICD.
//!
//! It has no platform of its own. It opens the real drivers, patches their dispatch tables, and
//! reports the platforms of those that the loader cannot see itself. A driver that stays registered
//! is only patched, or it would be listed twice.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::{CL_INVALID_PLATFORM, CL_PLATFORM_NOT_FOUND_KHR, CL_SUCCESS};
use cltap_core::call::{dispatch, log};
use cltap_core::sys;

use super::start_up::{CallingLoader, Starting};
use super::vendor::{Platform, Vendor};
use super::{hooks, icd2};

static VENDORS: OnceLock<Vec<Vendor>> = OnceLock::new();
/// The Khronos loader asks for those functions before it lists platforms, and ocl-icd only after.
static LOADER_KNOWS_ICD2: AtomicBool = AtomicBool::new(false);

pub fn vendors() -> &'static [Vendor] {
    VENDORS.get().map_or(&[], Vec::as_slice)
}

thread_local!(static LOOKING_UP: Cell<bool> = const { Cell::new(false) });

/// While it lasts, the real loader is answering a lookup, which it may pass on to this ICD.
pub struct InsideLookup {
    was_inside: bool,
}

impl InsideLookup {
    pub fn enter() -> InsideLookup {
        InsideLookup { was_inside: LOOKING_UP.replace(true) }
    }
}

impl Drop for InsideLookup {
    fn drop(&mut self) {
        LOOKING_UP.set(self.was_inside);
    }
}

/// `clGetExtensionFunctionAddress` is both a loader's way into an ICD and a program's way into a
/// loader. Gives the answer where the question is a loader's.
///
/// # Safety
/// `name` must be null or a C string.
pub unsafe fn answer_loader(name: *const c_char) -> Option<usize> {
    // SAFETY: the caller vouches for a name that is not null.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    match name.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => {
            let loader = CallingLoader::find();
            let functions = loader.iter().flat_map(|loader| loader.functions.iter().copied());
            // The exported one is the program's first call, which goes on after the start-up.
            for function in functions.filter(|&f| !sys::is_exported(f)) {
                dispatch::START_UP_FUNCTIONS.insert(function);
            }
            let knows = loader
                .as_ref()
                .is_some_and(|loader| sys::asks_drivers_for(&loader.module, icd2::GET_FUNCTION));
            LOADER_KNOWS_ICD2.store(knows, Ordering::Relaxed);
            VENDORS.get_or_init(|| open_vendors(loader.as_ref()));
            tell_of_platforms();
            Some(platform_ids as *const () as usize)
        }
        _ if VENDORS.get().is_none() => None,
        b"clGetPlatformInfo" => Some(platform_info as *const () as usize),
        _ if name == icd2::GET_FUNCTION => {
            LOADER_KNOWS_ICD2.store(true, Ordering::Relaxed);
            Some(icd2::get_function as *const () as usize)
        }
        _ if name == icd2::SET_DATA => Some(icd2::set_data as *const () as usize),
        [b'c', b'l', b'I', b'c', b'd', ..] => Some(0),
        // A loader that passes a lookup on by a tail call leaves no frame. The lookup then goes
        // to the real loader once more, and comes back inside that one.
        _ if !LOOKING_UP.get() && CallingLoader::find().is_none() => None,
        _ => Some(
            vendors()
                .iter()
                .filter(|vendor| vendor.reported)
                .find_map(|vendor| vendor.look_up(name))
                .unwrap_or(0),
        ),
    }
}

fn open_vendors(loader: Option<&CallingLoader>) -> Vec<Vendor> {
    let mut all: Vec<Vendor> = Vec::new();
    sys::open_drivers(loader.map(|loader| &loader.module), |registrations, load, reported| {
        let before = all.len();
        for registration in registrations {
            let name = Path::new(&registration.library).file_name().unwrap_or_default();
            let name = name.to_string_lossy();
            let mut starting = Starting::driver(&name, loader);
            let library = sys::open_library(&registration.library, load)
                .filter(|library| !super::is_cltap(library));
            let vendor = library.and_then(|library| Vendor::open(library, &name, reported, &all));
            if let Some(starting) = &mut starting {
                starting.has_platform = vendor.is_some();
            }
            all.extend(vendor);
        }
        all.len() - before
    });
    all
}

fn tell_of_platforms() {
    let mut opened = Vec::new();
    for vendor in vendors() {
        opened.extend(vendor.platforms.iter().map(|platform| dispatch::Platform {
            object: platform.object,
            driver: vendor.range.clone(),
            functions: platform.dispatch.as_ref().map(|dispatch| &dispatch.functions[..]),
        }));
    }
    // SAFETY: the functions are those that each platform's driver has given for it.
    unsafe { dispatch::set_opened(opened) };
}

unsafe extern "system" fn platform_ids(room: u32, platforms: *mut usize, count: *mut u32) -> i32 {
    let reported = vendors().iter().filter(|vendor| vendor.reported);
    // An older loader skips a driver whose table holds only the tags.
    let platforms_of_all = reported.flat_map(|vendor| &vendor.platforms);
    let usable = platforms_of_all
        .filter(|platform| platform.has_table || LOADER_KNOWS_ICD2.load(Ordering::Relaxed));
    let mut reported: Vec<_> = usable.map(|platform| platform.object).collect();
    // A loader answers `clGetPlatformIDs` itself, so an ICD alone gets no later say.
    if dispatch::loader_function(cltap_api::id::clGetPlatformIDs).is_none() {
        log::guard_rare(|| hooks::filter_platforms(&mut reported));
    }
    // SAFETY: the loader passes valid outputs.
    unsafe {
        let room = if platforms.is_null() { 0 } else { room as usize };
        for (index, platform) in reported.iter().take(room).enumerate() {
            *platforms.add(index) = platform.handle() as usize;
        }
        if !count.is_null() {
            *count = reported.len() as u32;
        }
    }
    if reported.is_empty() { CL_PLATFORM_NOT_FOUND_KHR } else { CL_SUCCESS }
}

unsafe extern "system" fn platform_info(
    handle: usize,
    name: u32,
    room: usize,
    value: usize,
    size: usize,
) -> i32 {
    let platform = vendors()
        .iter()
        .flat_map(|vendor| &vendor.platforms)
        .find(|platform| platform.handle() == handle);
    // SAFETY: the loader's arguments, for the platform's own function.
    let ask = |platform: &Platform| unsafe { platform.info(name, room, value, size) };
    log::guard(|| platform.map(ask)).flatten().unwrap_or(CL_INVALID_PLATFORM)
}
