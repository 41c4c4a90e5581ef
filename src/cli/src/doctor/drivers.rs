//! The registered drivers, each loaded as a loader would, which says why when that fails.

use std::ffi::{CString, OsStr};
use std::path::Path;

use cltap_api::cl::*;
use cltap_api::names::describe_error;
use cltap_api::{builtin, id, invoke};
use cltap_config::vendors;

use super::child::{Children, Failure, Task};
use super::report::{DeviceReport, DriverReport, PlatformReport};
use crate::{parallel, sys};

const MAX_LISTED: usize = 64;

pub fn examine(children: &Children) -> Vec<DriverReport> {
    let (mut all, _) = vendors::in_effect();
    all.retain(|driver| !is_cltap(driver.library.as_ref()));
    all.sort_by(|a, b| a.file.cmp(&b.file));
    parallel::map(all, |driver| {
        let platforms = children.run(Task::Load(driver.library.clone()), Vec::new());
        let problem = platforms.as_ref().err().map(|failure| match failure {
            Failure::Said(words) => words.clone(),
            _ => format!("a program that loads it {failure}"),
        });
        DriverReport {
            file: driver.file.map(|file| file.display().to_string()),
            library: driver.library.to_string_lossy().into(),
            exact_library: driver.library,
            problem,
            platforms: platforms.unwrap_or_default(),
        }
    })
}

/// By the names that `run` and `install` give the library.
fn is_cltap(library: &Path) -> bool {
    [sys::LIBRARY_NAME, "cltap.dll"].iter().any(|name| library.ends_with(name))
}

/// An object of a driver's, reached through its own dispatch table.
#[derive(Clone, Copy)]
pub struct Direct(pub usize);

impl Direct {
    /// # Safety
    /// The object must be alive, its driver have the function, and the arguments after it be valid.
    pub unsafe fn call(self, id: usize, args: &[u64]) -> u64 {
        let slot = builtin().functions[id].slot.unwrap_or(0);
        // SAFETY: the object is alive, and an ICD's object begins with the address of its table.
        // The caller knows that the driver has the function, so the table has this slot.
        let function = unsafe { *(*(self.0 as *const *const usize)).add(slot) };
        // SAFETY: the slot holds the function `id`, and the caller's arguments are valid for it.
        unsafe { invoke(id, function, &[&[self.0 as u64], args].concat()) }
    }
}

/// The handles that `list` gives for a count, an array and a place for their number.
fn listed(list: impl Fn([u64; 3]) -> u64) -> Result<Vec<Direct>, i32> {
    let mut handles = [0_usize; MAX_LISTED];
    let mut count = 0_u32;
    let status = match list([0, 0, (&raw mut count) as u64]) as i32 {
        0 if count != 0 => {
            list([count.min(MAX_LISTED as u32).into(), handles.as_mut_ptr() as u64, 0]) as i32
        }
        status => status,
    };
    let handles = handles.into_iter().take_while(|&handle| handle != 0).map(Direct);
    if status == 0 { Ok(handles.collect()) } else { Err(status) }
}

/// In the child.
pub fn load(name: &OsStr) -> Result<Vec<PlatformReport>, String> {
    const LIST: &str = "clIcdGetPlatformIDsKHR";
    // SAFETY: any OpenCL program here runs these initialisers, and this child does nothing else.
    let library = unsafe { libloading::Library::new(name) };
    let library = library.map_err(|error| {
        format!("it cannot be loaded: {:#}", anyhow::Error::from(error).root_cause())
    })?;
    let library = &*Box::leak(Box::new(library));
    // SAFETY: only the address is taken.
    let symbol = |name: &str| unsafe { library.get::<usize>(name) }.ok().map(|symbol| *symbol);
    let look_up = symbol("clGetExtensionFunctionAddress")
        .ok_or("it is no ICD: it lacks clGetExtensionFunctionAddress")?;
    let find = |name: &str| {
        let text = CString::new(name).ok()?;
        // SAFETY: the driver's own function, with a C string.
        let found =
            unsafe { invoke(id::clGetExtensionFunctionAddress, look_up, &[text.as_ptr() as u64]) };
        Some(found as usize).filter(|&address| address != 0).or_else(|| symbol(name))
    };
    let list = find(LIST).ok_or_else(|| format!("it is no ICD: it lacks {LIST}"))?;
    // SAFETY: it has the signature of `clGetPlatformIDs`.
    let platforms = listed(|args| unsafe { invoke(id::clGetPlatformIDs, list, &args) })
        .map_err(|status| format!("it has no platform: {LIST} gave {}", describe_error(status)))?;
    // With `cl_khr_icd` 2.0, the table has a tag in the place of this function.
    let info = find("clGetPlatformInfo");
    let describe = |platform: Direct| {
        let of_platform = |name| {
            // SAFETY: platforms and devices live for good, and every driver has these functions.
            text(name, |args| unsafe {
                match info {
                    Some(info) => {
                        invoke(id::clGetPlatformInfo, info, &[&[platform.0 as u64], args].concat())
                    }
                    None => platform.call(id::clGetPlatformInfo, args),
                }
            })
        };
        let describe_device = |device: Direct| {
            // SAFETY: a root device lives for good, and every driver has `clGetDeviceInfo`.
            let of_device =
                |name| text(name, |args| unsafe { device.call(id::clGetDeviceInfo, args) });
            DeviceReport {
                name: of_device(CL_DEVICE_NAME),
                driver_version: of_device(CL_DRIVER_VERSION),
                probes: Vec::new(),
            }
        };
        // SAFETY: a platform lives for good, and every driver has `clGetDeviceIDs`.
        let devices = listed(|args| unsafe {
            platform.call(id::clGetDeviceIDs, &[&[CL_DEVICE_TYPE_ALL], &args[..]].concat())
        });
        PlatformReport {
            name: of_platform(CL_PLATFORM_NAME),
            version: of_platform(CL_PLATFORM_VERSION),
            devices: devices.unwrap_or_default().into_iter().map(describe_device).collect(),
        }
    };
    if platforms.is_empty() {
        return Err("it has no platform".into());
    }
    Ok(platforms.into_iter().map(describe).collect())
}

fn text(name: u32, query: impl FnOnce(&[u64]) -> u64) -> String {
    let mut bytes = vec![0_u8; 4096];
    query(&[name.into(), bytes.len() as u64, bytes.as_mut_ptr() as u64, 0]);
    String::from_utf8_lossy(&bytes).split('\0').next().unwrap_or_default().trim().into()
}
