use cltap_api::Function;
use cltap_api::cl::CL_CONTEXT_PLATFORM;
use cltap_model::{Detail, Program};
use cltap_trace::note::Platform;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "extension-not-advertised",
    summary: "A function is called that the platform does not claim to have",
    explanation: "\
An error when the program calls a function of an extension that neither the platform nor any of its
devices lists, or a core function that is newer than the platform's version. A pointer from
`clGetExtensionFunctionAddressForPlatform` proves nothing: loaders and drivers hand out pointers to
functions that then fail or crash. A loader likewise exports every core function to every platform.

Look for the extension in `CL_DEVICE_EXTENSIONS`, or check `CL_PLATFORM_VERSION`, before the call.
Where several extensions define a function, any of them will do.
It is a note when the trace knows no device of the platform yet. The sharing extensions that
`interop-copy` provides count as advertised while it is on.",
    fixes: &["hide-unadvertised"],
    is_symptom: false,
    rule: || Box::<ExtensionNotAdvertised>::default(),
};

#[derive(Default)]
struct ExtensionNotAdvertised {
    /// By function: the platforms that lack it, as of this many described platforms and devices.
    lacking: Vec<(usize, Vec<u64>)>,
}

fn is_copied(function: &Function) -> bool {
    matches!(function.sharing.as_deref(), Some("GL" | "DX9" | "D3D10" | "D3D11"))
}

fn version(platform: &Platform) -> Option<(u32, u32)> {
    let (major, minor) = platform.version.split(' ').nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn supports(program: &Program, platform: &Platform, function: &Function) -> bool {
    if let Some(needed) = function.version() {
        return version(platform).is_none_or(|version| version >= needed);
    }
    let devices = program.devices.values().filter(|device| device.platform == platform.handle);
    let lists = devices.map(|device| &device.extensions).chain([&platform.extensions]);
    (is_copied(function) && program.has_fix("interop-copy"))
        || function.is_offered_by(lists.flat_map(|list| list.split(' ')))
}

/// The platform that the current call goes to.
fn platform_of(view: View<'_>, call: &Call) -> Option<u64> {
    let objects = &view.model.objects;
    let program = &view.model.program;
    let of_device = |address| program.devices.get(&address).map(|device| device.platform);
    let of_handle = view.model.frame().all.iter().find_map(|handle| match handle.kind {
        Kind::Platform => Some(handle.address),
        Kind::Device => of_device(handle.address),
        _ => {
            let object = objects.get(handle.object?)?;
            let device = match &objects.get(object.context.unwrap_or(object.id))?.detail {
                _ if handle.kind == Kind::Queue => object.parent?,
                Detail::Context { devices } => *devices.first()?,
                _ => return None,
            };
            of_device(objects.get(device)?.address)
        }
    });
    of_handle.or_else(|| call.arg("properties").property(CL_CONTEXT_PLATFORM as u64))
}

fn describe(finding: &mut Finding, view: View<'_>, call: &Call, platform: &Platform) {
    let Function { name, origin, .. } = call.function;
    let driver = &platform.name;
    finding.call(call, view.show_entry(call));
    if call.function.version().is_some() {
        let (major, minor) = version(platform).unwrap_or_default();
        finding
            .says(format!("{name} needs OpenCL {origin}, and {driver} is OpenCL {major}.{minor}"))
            .cause(
                Fault::Program.in_words(
                    "the program; the loader exports functions that a platform may not have",
                ),
            )
            .advise("check CL_PLATFORM_VERSION, and use an older function where it is too low")
            .fixes(&[]);
        return;
    }
    finding
        .says(format!("{name} is called, but {driver} does not advertise {origin}"))
        .cause(
            Fault::Program.in_words("the program; a function's address is no sign that it works"),
        )
        .advise(format!("look for {origin} in CL_DEVICE_EXTENSIONS before using it"));
    match (is_copied(call.function), call.function.export.is_some()) {
        (true, true) => finding.fixes(&["interop-copy"]),
        (true, false) => finding.fixes(&["hide-unadvertised", "interop-copy"]),
        _ => finding,
    };
}

impl Rule for ExtensionNotAdvertised {
    fn wants(&self, topic: Topic<'_>) -> bool {
        let may_lack = |f: &Function| f.needs_extension() || f.version() > Some((1, 0));
        matches!(topic, Topic::Enter(f) if f.role != Role::Lookup && may_lack(f))
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let Change::Enter(call) = change else { return };
        let function = call.function;
        let program = &cx.view.model.program;
        if function.id >= self.lacking.len() {
            self.lacking.resize_with(function.id + 1, Default::default);
        }
        let (described, lacking) = &mut self.lacking[function.id];
        if *described != program.platforms.len() + program.devices.len() {
            *described = program.platforms.len() + program.devices.len();
            let lacks = |platform: &&Platform| !supports(program, platform, function);
            *lacking = program.platforms.values().filter(lacks).map(|p| p.handle).collect();
        }
        if lacking.is_empty() {
            return;
        }
        let handle = match platform_of(cx.view, call) {
            Some(handle) => lacking.binary_search(&handle).ok().map(|_| handle),
            None => (lacking.len() == program.platforms.len()).then(|| lacking[0]),
        };
        if let Some(platform) = handle.and_then(|handle| program.platforms.get(&handle)) {
            let is_sure = function.version().is_some()
                || program.devices.values().any(|device| device.platform == platform.handle);
            let severity = if is_sure { Error } else { Note };
            cx.report(severity, call, |finding, view| describe(finding, view, call, platform));
        }
    }
}
