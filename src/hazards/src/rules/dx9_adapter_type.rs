use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "dx9-adapter-type",
    summary: "A DX9 surface is wrapped as one of a plain D3D9 device",
    explanation: "\
`cl_khr_dx9_media_sharing` allows `CL_ADAPTER_D3D9_KHR`, so this is a note. But some drivers can only
share the surfaces of a D3D9Ex device, and refuse or crash on others. It is a warning when the call
did fail or crash.

Create the device with `Direct3DCreate9Ex`, and pass `CL_CONTEXT_ADAPTER_D3D9EX_KHR` for the context
and `CL_ADAPTER_D3D9EX_KHR` for its surfaces.",
    fixes: &["interop-copy"],
    is_symptom: false,
    rule: || Box::new(Dx9AdapterType),
};

const CL_ADAPTER_D3D9_KHR: u64 = 0x2020;

struct Dx9AdapterType;

impl Rule for Dx9AdapterType {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if f.role == Role::Wrap)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        if let Change::Enter(call) = change
            && call.arg("adapter_type").number() == Some(CL_ADAPTER_D3D9_KHR)
        {
            cx.await_outcome(call);
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let (severity, message) = match call.failed() {
            true => {
                (Warning, "the driver refused a surface of a plain D3D9 device; it may need D3D9Ex")
            }
            _ if cx.crashed_in(call) => (
                Warning,
                "the driver crashed on a surface of a plain D3D9 device; it may need D3D9Ex",
            ),
            _ => (Note, "a surface of a plain D3D9 device is wrapped; some drivers need D3D9Ex"),
        };
        cx.report(severity, call, |finding, view| {
            finding
                .says(message)
                .call(call, view.show(call))
                .cause(
                    "the driver, if it advertises the extension, which allows CL_ADAPTER_D3D9_KHR",
                )
                .advise("create the device with Direct3DCreate9Ex, and pass CL_ADAPTER_D3D9EX_KHR");
        });
    }
}
