//! Hides devices from the program, or changes their order.
//!
//! For a program that takes the first device, or the first GPU, when that is the wrong one. Each
//! entry is `cpu`, `gpu`, `accelerator`, or part of the name of a device, its vendor or its
//! platform, in any case.
//!
//! ```toml
//! [device-filter]
//! only = ["gpu", "cpu"]
//! hide = ["llvmpipe"]
//! first = ["Radeon"]
//! ```
//!
//! Platforms follow their devices: one with none left is hidden too. A device keeps its type, so a
//! program that asks for a GPU gets no CPU. `clGetGLContextInfoKHR` is not filtered. With `--via icd`
//! alone the loader may sort the platforms again; `OCL_ICD_PLATFORM_SORT=none` stops ocl-icd.

use cltap_api::cl::*;
use cltap_api::{Flow, Function, id, properties};
use cltap_config::sections;
use cltap_trace::Memory;

use super::support::{self, queries};
use crate::attach;
use crate::driver::{self, Alive};
use crate::hook::{Call, Hook};

const NAME: &str = "device-filter";
const MAX_LISTED: usize = 256;

pub struct DeviceFilter(pub sections::DeviceFilter);

/// The parameters of a function that lists platforms or root devices: the list, and its count.
fn listing(function: &Function) -> Option<(usize, usize)> {
    let list = function.param("platforms").or(function.param("devices"))?;
    let Flow::Out(Some(count)) = function.params[list].shape.flow else { return None };
    Some((list, count.into()))
}

impl Hook for DeviceFilter {
    fn wants(&self, function: &Function) -> bool {
        listing(function).is_some() || function.id == id::clCreateContextFromType
    }

    fn around(&self, call: &mut Call<'_>) {
        match listing(call.function) {
            Some((list, count)) => self.list(call, list, count),
            None => self.create_context(call),
        }
    }
}

impl DeviceFilter {
    /// Lower comes first; `None` is hidden.
    fn rank(&self, device: Alive) -> Option<usize> {
        // Every pattern is tried, so that none is said to match nothing because another came first.
        let [only, hide, first] = [&self.0.only, &self.0.hide, &self.0.first].map(|list| {
            let matches =
                |text| support::note_match(NAME, text, queries::device_matches(device, text));
            (0..list.len()).filter(|&index| matches(&list[index])).min()
        });
        let is_shown = (self.0.only.is_empty() || only.is_some()) && hide.is_none();
        is_shown.then(|| first.unwrap_or(usize::MAX))
    }

    fn devices(&self, devices: Vec<Alive>) -> Vec<Alive> {
        arrange(devices, |device| self.rank(device))
    }

    pub fn platforms(&self, platforms: Vec<Alive>) -> Vec<Alive> {
        arrange(platforms, |platform| match &queries::devices_of(platform)[..] {
            [] => self.0.only.is_empty().then_some(usize::MAX),
            devices => devices.iter().filter_map(|&device| self.rank(device)).min(),
        })
    }

    /// The default is the driver's, unless that is hidden or another is to come first.
    fn default_device(&self, platform: Alive, drivers: &[Alive]) -> Vec<Alive> {
        let mut devices = self.devices([drivers, &queries::devices_of(platform)].concat());
        devices.truncate(1);
        devices
    }

    fn list(&self, call: &mut Call<'_>, list: usize, count: usize) {
        let (room, output, total) = (call.get("num_entries"), call.args[list], call.args[count]);
        if if output == 0 { total == 0 } else { room == 0 } {
            return call.forward();
        }
        let (mut handles, mut found) = ([0_usize; MAX_LISTED], 0_u32);
        call.set("num_entries", MAX_LISTED as u64);
        (call.args[list], call.args[count]) =
            (handles.as_mut_ptr() as u64, (&raw mut found) as u64);
        call.forward();
        // SAFETY: platforms and root devices live for good.
        let alive = |&handle: &usize| unsafe { Alive::new(handle as u64) };
        let all: Vec<_> = handles.iter().take(found as usize).map(alive).collect();
        let wants_default = call.get("device_type") == CL_DEVICE_TYPE_DEFAULT;
        let (shown, none_left) = match all
            .first()
            .and_then(|first| wants_default.then(|| first.platform_of_device())?)
        {
            _ if !call.succeeded() => (Vec::new(), call.status()),
            _ if call.function.id == id::clGetPlatformIDs => {
                (self.platforms(all.clone()), CL_PLATFORM_NOT_FOUND_KHR)
            }
            Some(platform) => (self.default_device(platform, &all), CL_DEVICE_NOT_FOUND),
            None => (self.devices(all.clone()), CL_DEVICE_NOT_FOUND),
        };
        if shown != all {
            support::did(call, NAME, format_args!("shows {} of {}", shown.len(), all.len()));
        }
        // SAFETY: the outputs are the program's own.
        unsafe {
            for (index, object) in
                shown.iter().enumerate().take(if output == 0 { 0 } else { room as usize })
            {
                (output as *mut usize).add(index).write_unaligned(object.handle() as usize);
            }
            if total != 0 {
                (total as *mut u32).write_unaligned(shown.len() as u32);
            }
        }
        call.answer(if shown.is_empty() { Err(none_left) } else { Ok(0) });
    }

    fn create_context(&self, call: &mut Call<'_>) {
        let [list, device_type, notify, user_data] = [0, 1, 2, 3].map(|param| call.args[param]);
        let entry = |index| call.thread.memory.item(list, index, size_of::<usize>());
        let known = attach::platforms();
        let candidates = match properties::find(entry, CL_CONTEXT_PLATFORM as u64) {
            Some(named) => {
                known.iter().copied().filter(|platform| platform.handle() == named).collect()
            }
            None => known,
        };
        let choose = |platform: Alive| {
            let all = queries::devices_of_type(platform, device_type);
            let shown = match device_type {
                CL_DEVICE_TYPE_DEFAULT => self.default_device(platform, &all),
                _ => self.devices(all.clone()),
            };
            (shown, all)
        };
        let Some(&usual) = candidates.first() else { return call.forward() };
        let platform = self.platforms(candidates).first().copied().unwrap_or(usual);
        let (shown, all) = choose(platform);
        if platform == usual && shown == all {
            return call.forward();
        }
        let devices: Vec<_> = shown.iter().map(|device| device.handle() as usize).collect();
        let args = [list, devices.len() as u64, devices.as_ptr() as u64, notify, user_data];
        // SAFETY: the devices are alive, and the other arguments are the program's own.
        let context = shown.first().ok_or(CL_DEVICE_NOT_FOUND).and_then(|first| unsafe {
            let create =
                driver::target(id::clCreateContext, first.handle()).ok_or(CL_INVALID_OPERATION)?;
            call.below().call_at(create, id::clCreateContext, &args)
        });
        call.answer(context);
    }
}

fn arrange(objects: Vec<Alive>, rank: impl Fn(Alive) -> Option<usize>) -> Vec<Alive> {
    let mut ranked: Vec<_> =
        objects.into_iter().filter_map(|object| Some((rank(object)?, object))).collect();
    ranked.sort_by_key(|entry| entry.0);
    ranked.into_iter().map(|entry| entry.1).collect()
}
