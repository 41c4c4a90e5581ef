//! On Windows, the registry lists drivers: under a key of Khronos's, and under each device's own.

use std::ffi::OsString;
use std::os::windows::ffi::OsStringExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use windows_registry::{Key, LOCAL_MACHINE};
use windows_sys::Win32::Devices::DeviceAndDriverInstallation::*;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::Registry::KEY_QUERY_VALUE;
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
        [GUID_DEVCLASS_DISPLAY, GUID_DEVCLASS_SOFTWARECOMPONENT].iter().flat_map(of_devices);
    let mut names: Vec<String> = Vec::new();
    for name in of_devices.chain(listed().into_iter().flatten()) {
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
fn of_devices(class: &GUID) -> Vec<String> {
    let is_narrow = cfg!(target_pointer_width = "32") && std::env::var_os("ProgramW6432").is_some();
    let value = if is_narrow { "OpenCLDriverNameWow" } else { "OpenCLDriverName" };
    let mut device =
        SP_DEVINFO_DATA { cbSize: size_of::<SP_DEVINFO_DATA>() as u32, ..Default::default() };
    let mut names = Vec::new();
    // SAFETY: the pointers are to locals, and each handle is closed once.
    unsafe {
        let all = SetupDiGetClassDevsW(class, null(), null_mut(), DIGCF_PRESENT);
        for index in 0.. {
            if SetupDiEnumDeviceInfo(all, index, &mut device) == 0 {
                break;
            }
            let key =
                SetupDiOpenDevRegKey(all, &device, DICS_FLAG_GLOBAL, 0, DIREG_DRV, KEY_QUERY_VALUE);
            if key != INVALID_HANDLE_VALUE {
                let key = Key::from_raw(key);
                let several = || key.get_multi_string(value).ok()?.into_iter().next();
                names.extend(key.get_string(value).ok().or_else(several));
            }
        }
        SetupDiDestroyDeviceInfoList(all);
    }
    names
}
