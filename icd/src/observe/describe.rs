//! Notes what calls do not show: platforms, devices, build logs, kernels' names and
//! arguments' types, and surfaces' sizes.

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, arg, id};
use cltap_core::call::{Call, Hook, Object};
use cltap_core::state::{objects, value_arguments};
use cltap_trace::{Note, note};
use dashmap::DashSet;

use super::{build_errors, refusals};

#[derive(Default)]
pub struct Describer {
    /// Platforms and devices.
    described: DashSet<u64>,
    /// The addresses whose latest note of a kernel lists any argument.
    have_value_arguments: DashSet<u64>,
}

impl Hook for Describer {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Build | Role::Wrap)
            || (function.makes(Kind::Mem) && function.has(arg::image_format))
            || function.makes(Kind::Context)
            || function.makes(Kind::Kernel)
            || [id::clGetPlatformIDs, id::clGetDeviceIDs, id::program_built].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        call.clear_no_device();
        // The callback may release the program, so this is the last safe moment.
        if let Some(program) = call.subject().filter(|_| call.id() == id::program_built) {
            build_logs(call, program);
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if call.role() == Role::Build {
            return built(call);
        }
        let listed = call.listed_objects(arg::platforms).chain(call.listed_objects(arg::devices));
        for object in listed.chain(call.made_objects()) {
            match object.kind() {
                Kind::Platform => self.platform(call, object),
                Kind::Mem => image(call, object.handle()),
                Kind::Kernel => self.kernel(call, object),
                _ => object.devices().into_iter().for_each(|device| self.device(call, device)),
            }
        }
    }
}

impl Describer {
    fn platform(&self, call: &Call<'_>, platform: Object<'_>) {
        let text = |name| platform.info(name).text().unwrap_or_default();
        if self.described.insert(platform.handle()) {
            refusals::learn_driver(call, platform);
            call.note(&Note::Platform(Box::new(note::Platform {
                handle: platform.handle(),
                name: text(CL_PLATFORM_NAME),
                vendor: text(CL_PLATFORM_VENDOR),
                version: text(CL_PLATFORM_VERSION),
                extensions: text(CL_PLATFORM_EXTENSIONS),
            })));
        }
    }

    fn device(&self, call: &Call<'_>, device: Object<'_>) {
        if !self.described.insert(device.handle()) {
            return;
        }
        refusals::learn_driver(call, device);
        let platform = device.platform();
        if let Some(platform) = platform {
            self.platform(call, platform);
        }
        let text = |name| device.info(name).text().unwrap_or_default();
        let extensions = text(CL_DEVICE_EXTENSIONS);
        let uuids = || {
            let driver = device.info(CL_DRIVER_UUID_KHR).value()?;
            Some(note::Uuids { driver, device: device.info(CL_DEVICE_UUID_KHR).value()? })
        };
        call.note(&Note::Device(Box::new(note::Device {
            handle: device.handle(),
            platform: platform.map_or(0, Object::handle),
            name: text(CL_DEVICE_NAME),
            vendor: text(CL_DEVICE_VENDOR),
            vendor_id: device.info(CL_DEVICE_VENDOR_ID).value().unwrap_or(0),
            device_type: device.info(CL_DEVICE_TYPE).value().unwrap_or(0),
            version: text(CL_DEVICE_VERSION),
            driver_version: text(CL_DRIVER_VERSION),
            uuids: extensions.contains("cl_khr_device_uuid").then(uuids).flatten(),
            extensions,
        })));
    }

    fn kernel(&self, call: &Call<'_>, object: Object<'_>) {
        let kernel = object.handle();
        let arguments = value_arguments(object);
        let replaces_a_note = self.have_value_arguments.remove(&kernel).is_some();
        if !arguments.is_empty() {
            self.have_value_arguments.insert(kernel);
        }
        if replaces_a_note || !arguments.is_empty() {
            call.note(&Note::ValueArguments { kernel, arguments });
        }
        if call.id() == id::clCreateKernelsInProgram
            && let Some(name) = object.info(CL_KERNEL_FUNCTION_NAME).text()
        {
            call.note(&Note::KernelName { kernel, name });
        }
    }
}

/// Other images are described by the call's own arguments.
fn image(call: &Call<'_>, mem: u64) {
    if (call.role() == Role::Wrap || call.driver_sizes_pixels())
        && let Some(image) = objects::image(mem)
    {
        call.note(&Note::Image { mem, image });
    }
}

/// With a callback, the logs are noted there.
fn built(call: &Call<'_>) {
    let have_logs =
        [CL_SUCCESS, CL_BUILD_PROGRAM_FAILURE, CL_COMPILE_PROGRAM_FAILURE, CL_LINK_PROGRAM_FAILURE];
    if call.get(arg::pfn_notify) == 0
        && have_logs.contains(&call.status())
        && let Some(program) = call.object(arg::program).or_else(|| call.made())
    {
        build_logs(call, program);
    }
}

fn build_logs(call: &Call<'_>, program: Object<'_>) {
    for device in program.devices() {
        let log = program.build_info(device, CL_PROGRAM_BUILD_LOG).text();
        if let Some(log) = log.filter(|log| !log.trim().is_empty()) {
            let status = program.build_info(device, CL_PROGRAM_BUILD_STATUS).value();
            let errors = (status != Some(CL_BUILD_SUCCESS))
                .then(|| build_errors::find(&log, &source_of(program), &given_headers(call)));
            call.note(&Note::BuildLog { program: program.handle(), device: device.handle(), log });
            errors.into_iter().for_each(|errors| call.note(&Note::BuildErrors(errors)));
        }
    }
}

fn source_of(program: Object<'_>) -> String {
    program.info(CL_PROGRAM_SOURCE).text().unwrap_or_default()
}

/// The names and texts of the headers of a `clCompileProgram`.
fn given_headers(call: &Call<'_>) -> Vec<(String, String)> {
    let header = |(index, handle)| {
        let name = call.field(arg::header_include_names, index, size_of::<usize>())?;
        // SAFETY: the driver has just compiled with it.
        let program = unsafe { Object::new(Kind::Program, handle) }?;
        Some((String::from_utf8_lossy(call.long_text(name)?).into(), source_of(program)))
    };
    call.items(arg::input_headers).enumerate().filter_map(header).collect()
}
