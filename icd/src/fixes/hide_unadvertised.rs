//! Makes address lookups give null for extensions that are not advertised.
//!
//! Loaders and drivers hand out addresses for functions that they do not support. A program that
//! takes an address as proof then calls it and fails; with this it takes its other path. An
//! extension counts as advertised if the platform or one of its devices lists it, after other
//! workarounds have had their say.
//!
//! It cannot hide a function that cltap does not know, or one that the program links directly.
//! Loaders answer for GL, EGL and Direct3D functions themselves, so those need an attach mode
//! other than `icd`.

use std::collections::BTreeSet;

use cltap_api::cl::{CL_DEVICE_EXTENSIONS, CL_PLATFORM_EXTENSIONS};
use cltap_api::{Function, Role, builtin, id};
use cltap_trace::Memory;
use dashmap::DashMap;

use super::support::{self, cannot_apply, queries};
use crate::attach;
use crate::below::Below;
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const NAME: &str = "hide-unadvertised";

#[derive(Default)]
pub struct HideUnadvertised {
    advertised: DashMap<Alive, BTreeSet<String>>,
}

impl Hook for HideUnadvertised {
    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Lookup
    }

    fn around(&self, call: &mut Call<'_>) {
        call.forward();
        let name = call.thread.memory.text(call.get("func_name")).filter(|_| call.returned != 0);
        let Some(name) = name.map(String::from_utf8_lossy) else { return };
        let Some(function) = builtin().function(&name) else {
            if !name.starts_with("clIcd") {
                cannot_apply(call, NAME, &format!("cltap does not know {name}"));
            }
            return;
        };
        let platforms = match call.get("platform") {
            0 => attach::platforms(),
            // SAFETY: the driver has just accepted it.
            platform => vec![unsafe { Alive::new(platform) }],
        };
        let is_offered = |&platform: &Alive| {
            if !self.advertised.contains_key(&platform) {
                self.advertised.insert(platform, extensions(call.below(), platform));
            }
            let listed = self.advertised.get(&platform);
            listed.is_some_and(|listed| function.is_offered_by(listed.iter().map(String::as_str)))
        };
        if !platforms.is_empty() && !platforms.iter().any(is_offered) {
            support::did(call, NAME, format_args!("{} is not advertised", function.origin));
            call.returned = 0;
        }
    }
}

fn extensions(below: Below, platform: Alive) -> BTreeSet<String> {
    let text = |(query, object, name): (usize, Alive, u32)| {
        let (object, name, mut size) = (object.handle(), name.into(), 0_usize);
        // SAFETY: the object is alive, and the outputs are ours.
        unsafe {
            below.call(query, &[object, name, 0, 0, (&raw mut size) as u64]).ok()?;
            let mut text = vec![0_u8; size];
            below.call(query, &[object, name, size as u64, text.as_mut_ptr() as u64]).ok()?;
            String::from_utf8(text).ok()
        }
    };
    let devices = queries::devices_of(platform).into_iter();
    let lists = devices.map(|device| (id::clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS));
    let lists = lists.chain([(id::clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS)]);
    let all = lists.filter_map(text).collect::<Vec<_>>().join(" ");
    all.split([' ', '\0']).map(String::from).collect()
}
