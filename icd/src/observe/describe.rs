//! Notes what calls do not show: platforms, devices, build logs, kernels' names and surfaces' sizes.

use cltap_api::cl::*;
use cltap_api::{Function, Role, id};
use cltap_trace::{Note, note};
use dashmap::DashSet;

use crate::driver::Alive;
use crate::fixes::support::makes_mem;
use crate::hook::{Call, Watch};

#[derive(Default)]
pub struct Describer {
    described: DashSet<Alive>,
}

impl Watch for Describer {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        matches!(function.role, Role::Build | Role::Wrap)
            || creates_image(function)
            || [
                clGetPlatformIDs,
                clGetDeviceIDs,
                clCreateContext,
                clCreateContextFromType,
                clCreateKernelsInProgram,
                program_built,
            ]
            .contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        // The callback may release the program, so this is the last safe moment.
        if call.function.id == id::program_built && call.args[0] != 0 {
            // SAFETY: the driver has just passed it.
            build_logs(call, unsafe { Alive::new(call.args[0]) });
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        // SAFETY: each is an object that the call has just given, or has built.
        let alive = |handle| unsafe { Alive::new(handle) };
        let outputs = |name| {
            call.function.param(name).into_iter().flat_map(|param| call.items(param)).map(alive)
        };
        match (call.function.role, call.function.id) {
            (Role::Build, _) if call.get("pfn_notify") == 0 => {
                let program = if call.function.id == id::clLinkProgram {
                    call.returned
                } else {
                    call.args[0]
                };
                let built = [
                    CL_SUCCESS,
                    CL_BUILD_PROGRAM_FAILURE,
                    CL_COMPILE_PROGRAM_FAILURE,
                    CL_LINK_PROGRAM_FAILURE,
                ];
                if program != 0 && built.contains(&call.status()) {
                    build_logs(call, alive(program));
                }
            }
            (Role::Build | Role::Callback, _) => {}
            _ if !call.succeeded() => {}
            (role, _) if role == Role::Wrap || creates_image(call.function) => {
                if role == Role::Wrap || call.driver_sizes_pixels() {
                    let (mem, images) = (call.returned, call.thread.process.images);
                    images.get(mem).inspect(|&image| call.note(&Note::Image { mem, image }));
                }
            }
            (_, id::clGetPlatformIDs) => {
                outputs("platforms").for_each(|platform| self.platform(call, platform))
            }
            (_, id::clGetDeviceIDs) => {
                outputs("devices").for_each(|device| self.device(call, device))
            }
            (_, id::clCreateKernelsInProgram) => outputs("kernels").for_each(|kernel| {
                let name = kernel.ask(id::clGetKernelInfo, CL_KERNEL_FUNCTION_NAME).text();
                name.into_iter().for_each(|name| {
                    call.note(&Note::KernelName { kernel: kernel.handle(), name })
                });
            }),
            _ => {
                let devices = alive(call.returned).devices_of_context();
                devices.into_iter().for_each(|device| self.device(call, device));
            }
        }
    }
}

impl Describer {
    fn platform(&self, call: &Call<'_>, platform: Alive) {
        let text = |name| platform.ask(id::clGetPlatformInfo, name).text().unwrap_or_default();
        if self.described.insert(platform) {
            call.note(&Note::Platform(Box::new(note::Platform {
                handle: platform.handle(),
                name: text(CL_PLATFORM_NAME),
                vendor: text(CL_PLATFORM_VENDOR),
                version: text(CL_PLATFORM_VERSION),
                extensions: text(CL_PLATFORM_EXTENSIONS),
            })));
        }
    }

    fn device(&self, call: &Call<'_>, device: Alive) {
        if !self.described.insert(device) {
            return;
        }
        let platform = device.platform_of_device();
        platform.into_iter().for_each(|platform| self.platform(call, platform));
        let ask = |name| device.ask(id::clGetDeviceInfo, name);
        let text = |name| ask(name).text().unwrap_or_default();
        let extensions = text(CL_DEVICE_EXTENSIONS);
        let uuids = || {
            let [driver, device] =
                [CL_DRIVER_UUID_KHR, CL_DEVICE_UUID_KHR].map(|name| ask(name).value());
            Some(note::Uuids { driver: driver?, device: device? })
        };
        call.note(&Note::Device(Box::new(note::Device {
            handle: device.handle(),
            platform: platform.map_or(0, Alive::handle),
            name: text(CL_DEVICE_NAME),
            vendor: text(CL_DEVICE_VENDOR),
            vendor_id: ask(CL_DEVICE_VENDOR_ID).value().unwrap_or(0),
            device_type: ask(CL_DEVICE_TYPE).value().unwrap_or(0),
            version: text(CL_DEVICE_VERSION),
            driver_version: text(CL_DRIVER_VERSION),
            uuids: extensions.contains("cl_khr_device_uuid").then(uuids).flatten(),
            extensions,
        })));
    }
}

fn creates_image(function: &Function) -> bool {
    makes_mem(function) && function.param("image_format").is_some()
}

fn build_logs(call: &Call<'_>, program: Alive) {
    for device in program.ask(id::clGetProgramInfo, CL_PROGRAM_DEVICES).objects() {
        let log =
            program.query(id::clGetProgramBuildInfo, Some(device), CL_PROGRAM_BUILD_LOG).text();
        if let Some(log) = log.filter(|log| !log.trim().is_empty()) {
            call.note(&Note::BuildLog { program: program.handle(), device: device.handle(), log });
        }
    }
}
