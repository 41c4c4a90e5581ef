//! Naming devices as `cltap.toml` does.

use cltap_api::cl::*;
use cltap_core::call::Object;

/// Whether `pattern` is the device's type, or part of its name, its vendor's or its platform's.
pub fn device_matches(device: Object<'_>, pattern: &str) -> bool {
    let has_type = |wanted| {
        device.info(CL_DEVICE_TYPE).value::<u64>().is_some_and(|found| found & wanted != 0)
    };
    match pattern.to_lowercase().as_str() {
        "cpu" => has_type(CL_DEVICE_TYPE_CPU),
        "gpu" => has_type(CL_DEVICE_TYPE_GPU),
        "accelerator" => has_type(CL_DEVICE_TYPE_ACCELERATOR),
        part => {
            let names = [
                device.info(CL_DEVICE_NAME).text(),
                device.info(CL_DEVICE_VENDOR).text(),
                device.platform().and_then(|platform| platform.info(CL_PLATFORM_NAME).text()),
            ];
            names.iter().flatten().any(|name| name.to_lowercase().contains(part))
        }
    }
}
