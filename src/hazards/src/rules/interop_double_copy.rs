use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "interop-double-copy",
    summary: "A DX9 surface is wrapped without a shared handle",
    explanation: "\
A note. The handle may be null, but some drivers then cannot reach the surface's memory. They keep a
staging surface, and copy the whole picture at each acquire and again at each release.

Create the surface on a D3D9Ex device with a `pSharedHandle`, and pass that handle with it.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(InteropDoubleCopy),
};

struct InteropDoubleCopy;

impl Rule for InteropDoubleCopy {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if f.role == Role::Wrap && f.sharing.as_deref() == Some("DX9"))
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let Change::Enter(call) = change else { return };
        let handle = call.arg("surface_info").item(0).item(1).number();
        if handle.or(call.arg("sharedHandle").number()) == Some(0) {
            cx.await_outcome(call);
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        if cx.model.program.is_copied(call.seq) {
            return;
        }
        cx.report(Note, call, |finding, view| {
            finding
                .says(format!("a DX9 {SURFACE} has no shared handle, which can cost a copy at each acquire and each release"))
                .cause(Fault::Unknown.in_words("nobody; it is legal, and slow on some drivers"))
                .advise("create the surface with a shared handle on a D3D9Ex device, and pass it");
            view.wrapping(finding, call);
        });
    }
}
