//! Changes what platforms, devices and kernels answer to queries.
//!
//! For a driver that reports a limit or a feature wrongly, or a program that picks a broken path by
//! one. Keys are the specification's names of platform, device and kernel work-group queries. With
//! `device`, an entry applies only to devices that match it, as in `device-filter`, and to their
//! platforms. Later entries win.
//!
//! ```toml
//! [[override-info]]
//! device = "gpu"
//! CL_DEVICE_MAX_WORK_GROUP_SIZE = 64
//! CL_DEVICE_VERSION = "OpenCL 1.2"
//! remove-extensions = ["cl_khr_fp64"]
//! ```
//!
//! `add-extensions` and `remove-extensions` change both forms of both extension lists. Only answers
//! change: the driver and its compiler behave as before.

use cltap_api::cl::*;
use cltap_api::{Function, id};
use cltap_config::sections;

use super::support::{self, queries};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

/// A `cl_name_version` is a version and this many bytes of name.
const NAME_SIZE: usize = 64;
const VERSION_1_0: u32 = 1 << 22;

pub struct OverrideInfo(pub Vec<sections::OverrideInfo>);

impl Hook for OverrideInfo {
    fn wants(&self, function: &Function) -> bool {
        [id::clGetPlatformInfo, id::clGetDeviceInfo, id::clGetKernelWorkGroupInfo]
            .contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        let (name, mut answer) = (call.get("param_name") as u32, None);
        let is_versioned = [CL_PLATFORM_EXTENSIONS_WITH_VERSION, CL_DEVICE_EXTENSIONS_WITH_VERSION]
            .contains(&name);
        let lists_extensions =
            is_versioned || [CL_PLATFORM_EXTENSIONS, CL_DEVICE_EXTENSIONS].contains(&name);
        for entry in &self.0 {
            let given = entry.answers.iter().find(|answer| answer.0 == name);
            let edits = lists_extensions
                && !(entry.add_extensions.is_empty() && entry.remove_extensions.is_empty());
            if (given.is_none() && !edits) || !applies(entry, call, name) {
                continue;
            }
            answer = given.map(|given| given.1.clone()).or(answer);
            if edits {
                let list = answer.or_else(|| queries::full_answer(call));
                answer = list.map(|list| edit_extensions(&list, is_versioned, entry));
            }
        }
        match answer {
            Some(answer) => {
                support::did(call, "override-info", "answered in the driver's place");
                queries::answer_query(call, &answer);
            }
            None => call.forward(),
        }
    }
}

fn applies(entry: &sections::OverrideInfo, call: &Call<'_>, name: u32) -> bool {
    let function = match name {
        ..CL_DEVICE_TYPE => id::clGetPlatformInfo,
        CL_KERNEL_WORK_GROUP_SIZE..CL_EVENT_COMMAND_QUEUE => id::clGetKernelWorkGroupInfo,
        _ => id::clGetDeviceInfo,
    };
    if call.function.id != function || call.args[0] == 0 {
        return false;
    }
    let Some(pattern) = &entry.device else { return true };
    // SAFETY: the program vouches for its handles.
    let alive = |handle| unsafe { Alive::new(handle) };
    let devices = match call.get("device") {
        _ if function == id::clGetPlatformInfo => queries::devices_of(alive(call.args[0])),
        // A kernel with only one device need not name it.
        0 => {
            let context = alive(call.args[0]).ask(id::clGetKernelInfo, CL_KERNEL_CONTEXT).object();
            context.map(Alive::devices_of_context).unwrap_or_default()
        }
        device => vec![alive(device)],
    };
    let matches = devices.into_iter().any(|device| queries::device_matches(device, pattern));
    support::note_match("override-info", pattern, matches)
}

fn edit_extensions(list: &[u8], is_versioned: bool, entry: &sections::OverrideInfo) -> Vec<u8> {
    let new_version = VERSION_1_0.to_ne_bytes();
    let mut all: Vec<(&[u8], &[u8])> = if is_versioned {
        let split = list.chunks_exact(4 + NAME_SIZE).map(|item| item.split_at(4));
        split
            .filter_map(|(version, name)| Some((version, name.split(|&b| b == 0).next()?)))
            .collect()
    } else {
        let names = list.split(|byte| b" \0".contains(byte)).filter(|name| !name.is_empty());
        names.map(|name| (&new_version[..], name)).collect()
    };
    all.retain(|(_, name)| !entry.remove_extensions.iter().any(|gone| gone.as_bytes() == *name));
    for added in entry.add_extensions.iter().map(String::as_bytes) {
        if all.iter().all(|&(_, name)| name != added) {
            all.push((&new_version, added));
        }
    }
    if !is_versioned {
        return [&all.iter().map(|item| item.1).collect::<Vec<_>>().join(&b' '), &b"\0"[..]]
            .concat();
    }
    let item = |(version, name): (&[u8], &[u8])| {
        let mut item = [version, &name[..name.len().min(NAME_SIZE - 1)]].concat();
        item.resize(4 + NAME_SIZE, 0);
        item
    };
    all.into_iter().flat_map(item).collect()
}
