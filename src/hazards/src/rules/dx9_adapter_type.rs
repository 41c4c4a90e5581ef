use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "dx9-adapter-type",
    summary: "A DX9 surface is wrapped as one of a plain D3D9 device",
    explanation: "\
`cl_khr_dx9_media_sharing` allows `CL_ADAPTER_D3D9_KHR`, so this is a note. But some drivers can only
share the surfaces of a D3D9Ex device, and refuse or crash on others. It is a warning when the call
did fail or crash.

The same goes for a surface that is passed as `CL_ADAPTER_D3D9EX_KHR` although Direct3D says that its
device is a plain one. That is the program's fault.

Create the device with `Direct3DCreate9Ex`, and pass `CL_CONTEXT_ADAPTER_D3D9EX_KHR` for the context
and `CL_ADAPTER_D3D9EX_KHR` for its surfaces.",
    fixes: &["interop-copy"],
    is_symptom: false,
    rule: || Box::new(Dx9AdapterType),
};

const CL_ADAPTER_D3D9_KHR: u64 = 0x2020;
const CL_ADAPTER_D3D9EX_KHR: u64 = 0x2021;

struct Dx9AdapterType;

impl Rule for Dx9AdapterType {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if f.role == Role::Wrap && f.param("adapter_type").is_some())
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        if let Change::Enter(call) = change {
            cx.await_outcome(call);
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let is_ex = cx.model.program.surface_in(call.seq).and_then(|surface| surface.is_ex);
        let is_mislabelled = match call.arg("adapter_type").number() {
            _ if cx.is_rightly_refused(call) || cx.model.program.is_copied(call.seq) => return,
            Some(CL_ADAPTER_D3D9_KHR) => false,
            Some(CL_ADAPTER_D3D9EX_KHR) if is_ex == Some(false) => true,
            _ => return,
        };
        let device = match is_ex {
            _ if is_mislabelled => "a plain D3D9 device, passed as D3D9Ex",
            Some(true) => "a D3D9Ex device, passed as plain D3D9",
            _ => "a plain D3D9 device",
        };
        let what = format!("a {SURFACE} of {device}");
        let (severity, message) = if call.failed() {
            (Warning, format!("the driver refused {what}; it may need D3D9Ex"))
        } else if cx.crashed_in(call) {
            (Warning, format!("the driver crashed on {what}; it may need D3D9Ex"))
        } else {
            (Note, format!("the program wraps {what}; some drivers need D3D9Ex"))
        };
        cx.report(severity, call, |finding, view| {
            view.wrapping(finding.says(message), call);
            finding.cause(if is_mislabelled {
                Fault::Program
                    .in_words("the program; CL_ADAPTER_D3D9EX_KHR is for an IDirect3DDevice9Ex")
            } else {
                Fault::Driver.in_words(
                    "the driver, if it advertises the extension, which allows \
                     CL_ADAPTER_D3D9_KHR",
                )
            });
            finding.advise(match is_ex {
                Some(true) => "pass CL_CONTEXT_ADAPTER_D3D9EX_KHR and CL_ADAPTER_D3D9EX_KHR",
                _ => "create the device with Direct3DCreate9Ex, and pass CL_ADAPTER_D3D9EX_KHR",
            });
            if is_mislabelled {
                finding.fixes(&[]);
            }
        });
    }
}
