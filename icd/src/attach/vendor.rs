//! A real driver, whose dispatch tables are patched in place.
//!
//! The program keeps the driver's own handles. Wrapping them would mean translating queries,
//! property lists, callbacks, untyped kernel arguments and functions that we do not know.

use std::ffi::CStr;
use std::ops::Range;

use cltap_api::cl::{CL_PLATFORM_EXTENSIONS, CL_PLATFORM_VERSION};
use cltap_api::{Kind, SLOTS, builtin, id, invoke};
use cltap_core::call::{Object, parse_version};
use cltap_core::sys::{self, Library, Module};

use super::icd2::{self, Dispatch};
use super::{entry, hooks};

const WORD: usize = size_of::<usize>();

pub struct Vendor {
    /// The file name of its library, as it is registered.
    pub name: String,
    pub platforms: Vec<Platform>,
    pub range: Range<usize>,
    /// The loader learns of its platforms from us.
    pub reported: bool,
    lookup: usize,
}

pub struct Platform {
    pub object: Object<'static>,
    /// The driver's own `clGetPlatformInfo`.
    info: usize,
    /// Its table holds functions, and not only the tags of `cl_khr_icd` 2.0.
    pub has_table: bool,
    pub dispatch: Option<Dispatch>,
}

impl Vendor {
    /// `None` if the library is no ICD, has no platform, or is among `known`.
    pub fn open(library: &Library, name: &str, reported: bool, known: &[Vendor]) -> Option<Vendor> {
        let lookup = sys::symbol(library, "clGetExtensionFunctionAddress")?;
        if known.iter().any(|vendor| vendor.lookup == lookup) {
            return None;
        }
        let mut vendor = Vendor {
            name: name.into(),
            platforms: Vec::new(),
            range: Module::at(lookup)?.range,
            reported,
            lookup,
        };
        let look_up = |name: &CStr| {
            vendor.look_up(name).or_else(|| sys::symbol(library, name.to_str().ok()?))
        };
        let list = look_up(c"clIcdGetPlatformIDsKHR")?;
        let mut handles = [0_usize; 64];
        let mut count = 0_u32;
        // SAFETY: the function has the signature of `clGetPlatformIDs`; this is how loaders call it.
        let ask = |args: [u64; 3]| unsafe { invoke(id::clGetPlatformIDs, list, &args) } == 0;
        if !ask([0, 0, (&raw mut count) as u64])
            || count == 0
            || !ask([count.min(64).into(), handles.as_mut_ptr() as u64, 0])
        {
            return None;
        }
        // SAFETY: these are the driver's platforms.
        let open = |handle| unsafe { Platform::open(handle, look_up, reported) };
        let platforms =
            handles.into_iter().filter(|&handle| handle != 0).filter_map(open).collect();
        vendor.platforms = platforms;
        Some(vendor)
    }

    pub fn look_up(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the driver's own function, with a C string.
        let address = unsafe {
            invoke(id::clGetExtensionFunctionAddress, self.lookup, &[name.as_ptr() as u64])
        };
        Some(address as usize).filter(|&address| address != 0)
    }
}

impl Platform {
    /// # Safety
    /// `handle` must be a platform of the ICD whose functions `look_up` gives.
    unsafe fn open(
        handle: usize,
        look_up: impl Fn(&CStr) -> Option<usize>,
        reported: bool,
    ) -> Option<Platform> {
        let info_slot = builtin().functions[id::clGetPlatformInfo].slot?;
        // SAFETY: a platform begins with the address of its table, and every table has its first slots.
        unsafe {
            let table = Some(*(handle as *const *mut usize)).filter(|table| !table.is_null())?;
            let (in_table, dispatch) = (*table.add(info_slot), Dispatch::of(handle, look_up));
            let by_name =
                dispatch.as_ref().map(|dispatch| dispatch.functions[id::clGetPlatformInfo]);
            let info = by_name.into_iter().chain([in_table]).find(|&info| info != 0)?;
            let object = Object::new(Kind::Platform, handle as u64)?;
            let platform = Platform { object, info, has_table: in_table != 0, dispatch };
            match &platform.dispatch {
                _ if platform.has_table => patch(&platform, table, reported),
                Some(dispatch) if !reported => dispatch.patch_loaders_table(handle),
                _ => {}
            }
            Some(platform)
        }
    }

    pub fn handle(&self) -> usize {
        self.object.handle() as usize
    }

    /// # Safety
    /// The arguments must be valid for `clGetPlatformInfo`.
    pub unsafe fn info(&self, name: u32, room: usize, value: usize, size: usize) -> i32 {
        let args = [self.handle(), name as usize, room, value, size].map(|arg| arg as u64);
        // SAFETY: this is the driver's own function, and the caller vouches for the arguments.
        unsafe { invoke(id::clGetPlatformInfo, self.info, &args) as i32 }
    }

    fn text(&self, name: u32) -> String {
        let mut text = vec![0_u8; 1 << 14];
        // SAFETY: the buffer is ours, and keeps a terminator.
        unsafe { self.info(name, text.len() - 1, text.as_mut_ptr() as usize, 0) };
        CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into()
    }

    /// Nothing gives a table's length. It reaches at least to the last function of the platform's
    /// version, and of the extensions that it lists or that a workaround provides.
    fn table_length(&self) -> usize {
        let version = parse_version(&self.text(CL_PLATFORM_VERSION)).unwrap_or((1, 0));
        let extensions = self.text(CL_PLATFORM_EXTENSIONS);
        let present = builtin().functions.iter().filter(|function| match function.version() {
            Some(since) => since <= version,
            None => {
                // Tables have had a slot for each since loaders began to export it, and for all of
                // Direct3D's since OpenCL 1.2.
                let since = function.export.as_deref().unwrap_or("1.2");
                let since = parse_version(&format!("OpenCL {since}"));
                extensions.split(' ').any(|extension| extension == function.origin)
                    || (since.is_some_and(|since| since <= version) && hooks::provides(function))
            }
        });
        present.filter_map(|function| function.slot).max().map_or(0, |last| SLOTS.min(last + 1))
    }
}

/// # Safety
/// `table` must be the platform's.
unsafe fn patch(platform: &Platform, table: *mut usize, reported: bool) {
    let length = platform.table_length();
    let modules = sys::modules();
    let records = !super::stays_out();
    let rewrite = || {
        for function in &builtin().functions {
            let Some(slot) = function.slot.filter(|&slot| slot < length) else { continue };
            // SAFETY: the slot is within the table, which is writable now.
            let slot = unsafe { &mut *table.add(slot) };
            if *slot == icd2::TAG {
                // A loader that opens the driver itself gets no stand-ins from us by name. It looks
                // for the tag at each call, and without it uses this table.
                if !reported {
                    *slot = 0;
                }
            } else if records && modules.iter().any(|module| module.range.contains(slot)) {
                *slot = entry::wrap(function.id, *slot);
            } else if *slot == 0 {
                // Loaders offer sharing functions whatever the driver has, and jump through these.
                *slot =
                    entry::wrap(function.id, hooks::absent_if_provided(function.id).unwrap_or(0));
            }
        }
    };
    if let Err(error) = sys::with_writable(table as usize..table as usize + length * WORD, rewrite)
    {
        tracing::warn!(
            "cltap: cannot patch a driver's dispatch table ({error}); use --via layer to reach it"
        );
    }
}
