use cltap_api::Function;
use cltap_api::cl::{CL_CONTEXT_PLATFORM, CL_DEVICE_NOT_FOUND, CL_DEVICE_TYPE_GPU};
use cltap_model::show::printable;
use cltap_trace::Note as Seen;
use cltap_trace::note::{Adapter, Device, Direct3dDevice};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "interop-device-mismatch",
    summary: "The graphics device and the OpenCL device are different adapters",
    explanation: "\
A warning when a context shares with a graphics API that runs on another adapter than the context's
GPU, or when the platform's query for that API's device gave none and the program made a sharing
context all the same. Every call may succeed, and the window stay black.

    clGetGLContextInfoKHR(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof device, &device, &size);
    clCreateContext(properties, 1, &device, ...);    // size was 0

Adapters are told apart by vendor. Two of one vendor are told apart by LUID for Direct3D, and by UUID
for GL, where the OpenCL device has `cl_khr_device_uuid`. The GL context must be current when the
OpenCL context is made. A CPU device shares by copying, and fits any adapter.",
    fixes: &["interop-copy", "device-filter"],
    is_symptom: false,
    rule: || Box::<InteropDeviceMismatch>::default(),
};

const CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR: i32 = -1000;

/// Each API's context properties.
const SHARING: [(&str, &[u64]); 4] = [
    ("GL", &[0x2008]),
    ("D3D10", &[0x4014]),
    ("D3D11", &[0x401D]),
    ("DX9", &[0x2025, 0x2026, 0x2027]),
];

/// PCI vendors, and the words that their adapters' names have.
const VENDORS: [(u32, &[&str]); 5] = [
    (0x10de, &["nvidia", "nouveau"]),
    (0x1002, &["amd", "ati", "radeon"]),
    (0x8086, &["intel"]),
    (0x13b5, &["mali"]),
    (0x5143, &["adreno", "qualcomm", "freedreno"]),
];
const SOFTWARE: &[&str] = &["llvmpipe", "softpipe", "swiftshader"];

#[derive(Default)]
struct InteropDeviceMismatch {
    /// By platform and API: the query that gave no device, or `None` once one has given some.
    answers: FxHashMap<(u64, &'static str), Option<CallRef>>,
    /// Noted in the context creation with this number.
    adapter: Option<(u64, Graphics)>,
}

struct Graphics {
    adapter: Adapter,
    /// Where the API runs, in words.
    text: String,
    /// By OpenCL device, whether it has the adapter's LUID, where both have one.
    same_luid: FxHashMap<u64, bool>,
}

impl From<&Adapter> for Graphics {
    fn from(adapter: &Adapter) -> Graphics {
        let text = format!("{} runs on {} ({})", adapter.api, adapter.name, adapter.vendor);
        Graphics { adapter: adapter.clone(), text, same_luid: FxHashMap::default() }
    }
}

impl From<&Direct3dDevice> for Graphics {
    fn from(device: &Direct3dDevice) -> Graphics {
        let luids = device.adapter.devices.iter().zip(&device.opencl_luids);
        let same_luid = luids.filter_map(|(&handle, &luid)| Some((handle, luid? == device.luid?)));
        let adapter = device.adapter.clone();
        let text = device.to_string();
        Graphics { adapter, text, same_luid: same_luid.collect() }
    }
}

impl Graphics {
    fn is_apart_from(&self, device: &Device) -> bool {
        match self.same_luid.get(&device.handle) {
            Some(&same) => !same && device.device_type & CL_DEVICE_TYPE_GPU != 0,
            None => differ(&self.adapter, device),
        }
    }
}

fn has_word(text: &str, words: &[&str]) -> bool {
    let mut parts = text.split(|letter: char| !letter.is_ascii_alphabetic());
    parts.any(|part| words.iter().any(|word| part.eq_ignore_ascii_case(word)))
}

/// Whether they are known to be two pieces of hardware.
fn differ(adapter: &Adapter, device: &Device) -> bool {
    let name = format!("{} {}", adapter.vendor, adapter.name);
    let named = || VENDORS.iter().find(|vendor| has_word(&name, vendor.1)).map(|vendor| vendor.0);
    match (adapter.uuids, device.uuids) {
        _ if device.device_type & CL_DEVICE_TYPE_GPU == 0 => false,
        _ if !VENDORS.iter().any(|vendor| vendor.0 == device.vendor_id) => false,
        _ if has_word(&name, SOFTWARE) => !has_word(&device.name, SOFTWARE),
        // Two drivers may give one device two UUIDs.
        (Some(ours), Some(theirs)) if ours.driver == theirs.driver => ours.device != theirs.device,
        _ => adapter.vendor_id.or_else(named).is_some_and(|vendor| vendor != device.vendor_id),
    }
}

fn asks_for_devices(function: &Function) -> bool {
    function.name == "clGetGLContextInfoKHR" || function.name.starts_with("clGetDeviceIDsFrom")
}

/// Whether such a query gave a device; `None` if it failed for another reason.
fn gave_a_device(call: &Call) -> Option<bool> {
    if call.failed() {
        let none = [CL_DEVICE_NOT_FOUND, CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR];
        return none.contains(&call.status).then_some(false);
    }
    let count = ["param_value_size_ret", "num_devices"].map(|name| call.arg(name).item(0).number());
    let is_blank =
        call.arg("param_value").bytes().is_some_and(|bytes| bytes.iter().all(|&b| b == 0));
    Some(!count.contains(&Some(0)) && !is_blank)
}

impl InteropDeviceMismatch {
    fn answered(&mut self, call: &Call) -> Option<()> {
        let platform = call.arg("platform").number();
        let platform =
            platform.or_else(|| call.arg("properties").property(CL_CONTEXT_PLATFORM as u64));
        let key = (platform.unwrap_or(0), call.function.sharing.as_deref()?);
        if gave_a_device(call)? {
            self.answers.insert(key, None);
        } else {
            self.answers.entry(key).or_insert(Some(call.into()));
        }
        Some(())
    }

    fn context_made(&mut self, cx: &mut Context<'_>, call: &Call) -> Option<()> {
        let program = &cx.view.model.program;
        let properties = call.arg("properties");
        let adapter = self.adapter.take_if(|noted| noted.0 == call.seq).map(|noted| noted.1);
        let shares = |keys: &[u64]| keys.iter().any(|&key| properties.property(key) > Some(0));
        let api = SHARING.iter().find(|sharing| shares(sharing.1))?.0;
        if program.has_fix("interop-copy") {
            return None;
        }
        let given = call.arg("devices").items().filter_map(|device| device.number());
        let handles: Vec<_> =
            adapter.as_ref().map_or_else(|| given.collect(), |a| a.adapter.devices.clone());
        let devices: Vec<_> =
            handles.iter().filter_map(|handle| program.devices.get(handle)).collect();
        let platform = properties.property(CL_CONTEXT_PLATFORM as u64);
        let platform = platform.or(devices.first().map(|device| device.platform)).unwrap_or(0);
        let empty_query = self.answers.get(&(platform, api)).copied().flatten();
        let is_elsewhere = |adapter: &Graphics| {
            !devices.is_empty() && devices.iter().all(|device| adapter.is_apart_from(device))
        };
        if empty_query.is_none() && !adapter.as_ref().is_some_and(is_elsewhere) {
            return None;
        }
        cx.report(Warning, call, |finding, view| {
            let theirs = adapter.map(|adapter| printable(&adapter.text));
            let ours = devices.first().map(|d| format!("OpenCL on {} ({})", d.name, d.vendor));
            let both = theirs.zip(ours).map(|(theirs, ours)| format!("{theirs}, and {ours}"));
            finding.call(call, view.show(call));
            if let Some(query) = empty_query {
                finding.says(format!(
                    "the platform has no device for this {api} context, \
                     and the program went on to share with it"
                ));
                finding.call(query, format!("{} returned no device", query.function.name));
                if let Some(both) = both {
                    finding.remark(both);
                }
                finding.cause(
                    Fault::Program
                        .in_words("the program; only a device that the query returns can share"),
                );
            } else {
                finding.says(both.unwrap_or_default() + ": two different adapters");
                finding.cause(Fault::Unknown.in_words(
                    "the trace cannot tell; a driver may refuse to share across adapters, \
                     and this one did not",
                ));
            }
            finding.advise(format!(
                "use the platform of the adapter that {api} runs on, or a CPU device"
            ));
        });
        Some(())
    }
}

impl Rule for InteropDeviceMismatch {
    fn wants(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Exit(function) => {
                asks_for_devices(function) || function.name.starts_with("clCreateContext")
            }
            _ => matches!(topic, Topic::Note),
        }
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(Seen::Adapter(adapter), Some(call)) => {
                self.adapter = Some((call.seq, (&**adapter).into()))
            }
            Change::Note(Seen::Direct3dDevice(device), Some(call)) => {
                self.adapter = Some((call.seq, (&**device).into()))
            }
            Change::Exit(call) if asks_for_devices(call.function) => _ = self.answered(call),
            Change::Exit(call) if call.succeeded() => _ = self.context_made(cx, call),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use cltap_trace::note::Uuids;

    use super::*;

    #[test]
    fn tells_adapters_apart_only_on_evidence() {
        let uuids = |driver, device| Some(Uuids { driver: [driver; 16], device: [device; 16] });
        let radeon = Device {
            device_type: CL_DEVICE_TYPE_GPU,
            vendor_id: 0x1002,
            uuids: uuids(1, 1),
            ..Device::default()
        };
        for (vendor, name, uuids, expected) in [
            ("Intel", "Mesa Intel(R) UHD Graphics 630", None, true),
            ("NVIDIA Corporation", "GeForce GTX 1080/PCIe/SSE2", None, true),
            ("Mesa", "llvmpipe (LLVM 15.0.6, 256 bits)", None, true),
            ("ATI Technologies Inc.", "Radeon HD 5700", None, false),
            ("AMD", "Radeon 680M", uuids(1, 2), true),
            ("AMD", "Radeon RX 6800", uuids(1, 1), false),
            ("AMD", "Radeon RX 6800", uuids(2, 2), false),
            ("VMware, Inc.", "SVGA3D", None, false),
        ] {
            let adapter =
                Adapter { vendor: vendor.into(), name: name.into(), uuids, ..Adapter::default() };
            assert_eq!(differ(&adapter, &radeon), expected, "{name}");
            assert!(!differ(&adapter, &Device { device_type: 2, ..radeon.clone() }));
        }
    }

    #[test]
    fn luids_have_the_last_word() {
        let gpu =
            Device { device_type: CL_DEVICE_TYPE_GPU, vendor_id: 0x1002, ..Device::default() };
        for (vendor_id, luid, opencl_luid, expected) in [
            (0x1002, Some(1), Some(2), true),
            (0x1002, Some(1), None, false),
            (0x1002, None, Some(2), false),
            (0x8086, Some(1), None, true),
            (0x1414, Some(1), Some(1), false),
        ] {
            let vendor_id = Some(vendor_id);
            let devices = vec![gpu.handle];
            let adapter = Adapter { vendor_id, devices, ..Adapter::default() };
            let opencl_luids = vec![opencl_luid];
            let device = Direct3dDevice { adapter, luid, opencl_luids, ..Default::default() };
            assert_eq!(Graphics::from(&device).is_apart_from(&gpu), expected, "{device:?}");
        }
    }
}
