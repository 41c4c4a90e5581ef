//! Hides devices from the program, or changes their order.

use cltap_api::cl::*;
use cltap_api::{Arg, Flow, Function, Kind, arg, calls, id, nulls};
use cltap_config::{Description, Pattern, Section, SectionReader, Settings};
use cltap_core::call::{Call, Link, Object, Wrapper, address_of, dispatch, output_to};
use serde::Deserialize;

use crate::Fix;
use crate::support::{device_matches, did, note_match};

const NAME: &str = "device-filter";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Hides devices from the program, or changes their order.",
        explanation: "\
For a program that takes the first device, or the first GPU, when that is the wrong one. Each
entry is `cpu`, `gpu`, `accelerator`, or part of the name of a device, its vendor or its
platform, in any case.

```toml
[device-filter]
only = [\"gpu\", \"cpu\"]
hide = [\"llvmpipe\"]
first = [\"Radeon\"]
```

Platforms follow their devices: one with none left is hidden too. A device keeps its type, so a
program that asks for a GPU gets no CPU. `clGetGLContextInfoKHR` is not filtered. With `--via icd`
alone the loader may sort the platforms again; `OCL_ICD_PLATFORM_SORT=none` stops ocl-icd.",
        changes_code: false,
        section: Some(SectionReader::of::<DeviceFilter>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(DeviceFilter::new(settings)),
};

/// The `[device-filter]` table. Each pattern is a device type, or part of a device's, vendor's or
/// platform's name.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct DeviceFilter {
    only: Vec<Pattern>,
    hide: Vec<Pattern>,
    first: Vec<Pattern>,
}

impl Section for DeviceFilter {
    const REPEATS: bool = false;
    const IS_REQUIRED: bool = true;

    fn check(&self) -> Result<(), &'static str> {
        if self.patterns().is_empty() {
            return Err("the section needs \"only\", \"hide\" or \"first\"");
        }
        Ok(())
    }

    fn patterns(&self) -> Vec<(&Pattern, &'static str)> {
        let all = self.only.iter().chain(&self.hide).chain(&self.first);
        all.map(|pattern| (pattern, "device")).collect()
    }
}

/// Applies the workaround, if it is on, to platforms that a loader is about to learn of.
pub fn filter_platforms(platforms: &mut Vec<Object<'static>>) {
    if let Some(settings) = crate::early_settings(NAME) {
        *platforms = DeviceFilter::new(&settings).platforms(platforms);
    }
}

const MAX_LISTED: usize = 256;

/// The outputs of a function that lists platforms or root devices.
#[derive(Clone, Copy)]
struct Listing {
    kind: Kind,
    list: Arg<u64>,
    count: Arg<u64>,
}

impl Listing {
    fn of(function: &Function) -> Option<Listing> {
        let listing = if function.has(arg::platforms) {
            Listing { kind: Kind::Platform, list: arg::platforms, count: arg::num_platforms }
        } else {
            Listing { kind: Kind::Device, list: arg::devices, count: arg::num_devices }
        };
        let flow = function.params[listing.list.position_in(function)?].shape.flow;
        matches!(flow, Flow::Out(Some(_))).then_some(listing)
    }
}

impl Wrapper for DeviceFilter {
    fn wants(&self, function: &Function) -> bool {
        Listing::of(function).is_some() || function.id == id::clCreateContextFromType
    }

    fn around(&self, call: &mut Call<'_>) {
        match Listing::of(call.function()) {
            Some(listing) => self.list(call, listing),
            None => self.create_context(call),
        }
    }
}

impl DeviceFilter {
    fn new(settings: &Settings) -> DeviceFilter {
        settings.section().pop().unwrap_or_default()
    }

    /// Lower comes first; `None` is hidden.
    fn rank(&self, device: Object<'_>) -> Option<usize> {
        let only = first_match(&self.only, device);
        let hide = first_match(&self.hide, device);
        let first = first_match(&self.first, device);
        let is_shown = (self.only.is_empty() || only.is_some()) && hide.is_none();
        is_shown.then_some(first.unwrap_or(usize::MAX))
    }

    fn devices<'a>(&self, devices: &[Object<'a>]) -> Vec<Object<'a>> {
        arrange(devices, |device| self.rank(device))
    }

    fn platforms<'a>(&self, platforms: &[Object<'a>]) -> Vec<Object<'a>> {
        arrange(platforms, |platform| match &platform.devices()[..] {
            [] => self.only.is_empty().then_some(usize::MAX),
            devices => devices.iter().filter_map(|&device| self.rank(device)).min(),
        })
    }

    /// The default is the driver's, unless that is hidden or another is to come first.
    fn default_device<'a>(&self, platform: Object<'a>, drivers: &[Object<'a>]) -> Vec<Object<'a>> {
        let mut devices = self.devices(&[drivers, &platform.devices()].concat());
        devices.truncate(1);
        devices
    }

    fn list(&self, call: &mut Call<'_>, listing: Listing) {
        let is_valid = match call.get(listing.list) {
            0 => call.get(listing.count) != 0,
            _ => call.get(arg::num_entries) != 0,
        };
        if !is_valid {
            return call.forward();
        }
        let all = forward_for_whole_list(call, listing);
        let wants_default = call.get(arg::device_type) == CL_DEVICE_TYPE_DEFAULT;
        let shown = if listing.kind == Kind::Platform {
            self.platforms(&all)
        } else if wants_default && let Some(platform) = all.first().and_then(|one| one.platform()) {
            self.default_device(platform, &all)
        } else {
            self.devices(&all)
        };
        if shown != all {
            did(call, NAME, format_args!("shows {} of {}", shown.len(), all.len()));
        }
        let handles: Vec<_> = shown.iter().map(|object| object.handle()).collect();
        // SAFETY: they are the driver's own platforms or root devices.
        unsafe {
            call.fill_output(listing.list, &handles);
            call.fill_output(listing.count, &[handles.len() as u64]);
        }
        if call.succeeded() && shown.is_empty() {
            call.answer(Err(match listing.kind {
                Kind::Platform => CL_PLATFORM_NOT_FOUND_KHR,
                _ => CL_DEVICE_NOT_FOUND,
            }));
        }
    }

    fn create_context(&self, call: &mut Call<'_>) {
        let mut candidates = dispatch::platforms();
        if let Some(named) = call.property(CL_CONTEXT_PLATFORM as u64) {
            candidates.retain(|platform| platform.handle() == named);
        }
        let Some(&usual) = candidates.first() else { return call.forward() };
        let platform = self.platforms(&candidates).first().copied().unwrap_or(usual);
        let device_type = call.get(arg::device_type);
        let all = platform.devices_of_type(device_type);
        let shown = match device_type {
            CL_DEVICE_TYPE_DEFAULT => self.default_device(platform, &all),
            _ => self.devices(&all),
        };
        if platform == usual && shown == all {
            return call.forward();
        }
        if shown.is_empty() {
            return call.answer(Err(CL_DEVICE_NOT_FOUND));
        }
        let devices: Vec<_> = shown.iter().map(|device| device.handle() as usize).collect();
        let create = calls::clCreateContext {
            properties: call.get(arg::properties),
            num_devices: devices.len() as u32,
            devices: address_of(&devices[..]),
            pfn_notify: call.get(arg::pfn_notify),
            user_data: call.get(arg::user_data),
            ..nulls()
        };
        // SAFETY: the devices are alive, the other arguments are the program's own, and both
        // functions give a new context.
        unsafe {
            let context = call.route().call(create);
            call.answer_with(context);
        }
    }
}

/// All that the call could list, whatever room the program has. Empty if it fails.
fn forward_for_whole_list<'a>(call: &mut Call<'a>, listing: Listing) -> Vec<Object<'a>> {
    let mut handles = vec![0_usize; MAX_LISTED];
    let mut count = 0_u32;
    // SAFETY: the outputs have that much room, and outlive the change.
    unsafe {
        call.set(arg::num_entries, MAX_LISTED as u32);
        call.set(listing.list, output_to(&mut handles[..]));
        call.set(listing.count, output_to(&mut count));
    }
    call.forward();
    let listed = call.listed_objects(listing.list).take(count as usize).collect();
    call.undo_changes();
    listed
}

/// The position of the first pattern that the device matches. Every one is tried, so that none is
/// said to match nothing because another came first.
fn first_match(patterns: &[Pattern], device: Object<'_>) -> Option<usize> {
    let mut first = None;
    for (position, pattern) in patterns.iter().enumerate() {
        if device_matches(device, pattern) {
            note_match(NAME, pattern);
            first = first.or(Some(position));
        }
    }
    first
}

/// Those that have a rank, in the order of their ranks.
fn arrange<'a>(
    objects: &[Object<'a>],
    rank: impl Fn(Object<'a>) -> Option<usize>,
) -> Vec<Object<'a>> {
    let mut ranked: Vec<_> =
        objects.iter().filter_map(|&object| Some((rank(object)?, object))).collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, object)| object).collect()
}
