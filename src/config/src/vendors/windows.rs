//! On Windows, the registry lists drivers: under a key of Khronos's, and under each device's own.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;

use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
use windows_registry::{Key, LOCAL_MACHINE};
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::*;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Registry::{HKEY, KEY_QUERY_VALUE};
use windows_sys::Win32::System::SystemInformation::GetSystemDirectoryW;
use windows_sys::core::GUID;

use super::Registration;

pub const LOADER_NAME: &str = "OpenCL.dll";
/// Under `HKEY_LOCAL_MACHINE`. Each value is named after a library.
pub const VENDORS_KEY: &str = r"SOFTWARE\Khronos\OpenCL\Vendors";
pub const LAYERS_KEY: &str = r"SOFTWARE\Khronos\OpenCL\Layers";

/// Where the real loader may be: the system's folder, then `PATH`.
pub fn loader_folders() -> Vec<PathBuf> {
    let mut name = [0; 260];
    // SAFETY: the name has that much room.
    let length = unsafe { GetSystemDirectoryW(name.as_mut_ptr(), 260) } as usize;
    let system = name.get(..length).map(|name| OsString::from_wide(name).into());
    let path = std::env::var_os("PATH").unwrap_or_default();
    system
        .into_iter()
        .chain(std::env::split_paths(&path).filter(|path| path.is_absolute()))
        .collect()
}

/// The drivers that a loader of this process's width finds.
pub fn registered() -> Vec<Registration> {
    let of_devices =
        [GUID_DEVCLASS_DISPLAY, GUID_DEVCLASS_SOFTWARECOMPONENT].iter().filter_map(of_devices);
    let mut names: Vec<String> = Vec::new();
    for name in of_devices.chain(listed()).flatten() {
        if !names.iter().any(|known| known.eq_ignore_ascii_case(&name)) {
            names.push(name);
        }
    }
    names.into_iter().map(Registration::direct).collect()
}

/// The drivers that a program would get here, and words for where they are registered.
pub fn in_effect() -> (Vec<Registration>, String) {
    ([super::added(), registered()].concat(), "the registry".into())
}

/// A value other than 0 switches a driver off.
fn listed() -> Option<Vec<String>> {
    let key = LOCAL_MACHINE.open(VENDORS_KEY).ok()?;
    let is_on = |name: &String| key.get_u32(name).is_ok_and(|value| value == 0);
    Some(key.values().ok()?.map(|(name, _)| name).filter(is_on).collect())
}

/// The drivers of a class's devices that are present. Those of removed ones stay in the registry.
fn of_devices(class: &GUID) -> Option<Vec<String>> {
    type Devices = extern "system" fn(&GUID, usize, usize, u32) -> HDEVINFO;
    type Nth = extern "system" fn(HDEVINFO, u32, &mut SP_DEVINFO_DATA) -> i32;
    type KeyOf = extern "system" fn(HDEVINFO, &SP_DEVINFO_DATA, u32, u32, u32, u32) -> HKEY;
    let is_narrow = cfg!(target_pointer_width = "32") && std::env::var_os("ProgramW6432").is_some();
    let value = if is_narrow { "OpenCLDriverNameWow" } else { "OpenCLDriverName" };
    let size = size_of::<SP_DEVINFO_DATA>() as u32;
    let (mut device, mut names) =
        (SP_DEVINFO_DATA { cbSize: size, ..Default::default() }, Vec::new());
    // SAFETY: the signatures are SetupAPI's, and each handle is closed once.
    unsafe {
        // Linked, it would bring a dozen more DLLs into every traced program.
        let api = Library::load_with_flags("setupapi.dll", LOAD_LIBRARY_SEARCH_SYSTEM32).ok()?;
        let nth = api.get::<Nth>("SetupDiEnumDeviceInfo").ok()?;
        let key_of = api.get::<KeyOf>("SetupDiOpenDevRegKey").ok()?;
        let close = api.get::<extern "system" fn(HDEVINFO)>("SetupDiDestroyDeviceInfoList").ok()?;
        let all = api.get::<Devices>("SetupDiGetClassDevsW").ok()?(class, 0, 0, DIGCF_PRESENT);
        for index in 0.. {
            if nth(all, index, &mut device) == 0 {
                break;
            }
            let key = key_of(all, &device, DICS_FLAG_GLOBAL, 0, DIREG_DRV, KEY_QUERY_VALUE);
            if key != INVALID_HANDLE_VALUE {
                let key = Key::from_raw(key);
                let several = || key.get_multi_string(value).ok()?.into_iter().next();
                names.extend(key.get_string(value).ok().or_else(several));
            }
        }
        close(all);
    }
    Some(names)
}

/// No variable of the loader's leads to cltap's here.
pub(crate) fn handed_down(_: &str) -> Option<std::ffi::OsString> {
    None
}
