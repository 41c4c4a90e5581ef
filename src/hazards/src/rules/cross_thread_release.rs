use super::crash_in_call::cause_of_crash;
use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "cross-thread-release",
    summary: "An object's last release is on another thread than its creation",
    explanation: "\
OpenCL allows this, and garbage collectors do it all the time, so it is a note. It is a warning for
a memory object that wraps a graphics surface, because some drivers then tear down graphics state on
a thread that does not own it. It is an error when that release crashed or failed.

The fault is the driver's. To avoid it, release the object on the thread that created it.",
    fixes: &["owner-thread-release"],
    is_symptom: false,
    rule: || Box::<CrossThreadRelease>::default(),
};

#[derive(Default)]
struct CrossThreadRelease {
    /// By the release that is in progress: the object, its creation, and its surface's API.
    releasing: FxHashMap<u64, (ObjectId, CallRef, Option<&'static str>)>,
}

impl Rule for CrossThreadRelease {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Released(_))
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        if let Change::Released { call, object } = change
            && let Some(created) = object.created.filter(|created| created.thread != call.thread)
        {
            let api = object.mem().and_then(|mem| Some(mem.surface.as_ref()?.api));
            self.releasing.insert(call.seq, (object.id, created, api));
            cx.await_outcome(call);
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let Some((object, created, api)) = self.releasing.remove(&call.seq) else { return };
        let (severity, result) = match api {
            _ if cx.crashed_in(call) => (Error, ", and the process died in that release"),
            _ if call.failed() => (Error, ", and that release failed"),
            Some(_) if cx.model.program.has_fix("owner-thread-release") => {
                (Note, ", so owner-thread-release held that release")
            }
            Some(_) => (Warning, ", which crashes some drivers"),
            None => (Note, ""),
        };
        cx.report(severity, call, |finding, view| {
            let what = api.map_or_else(
                || object.to_string(),
                |api| format!("{object}, a shared {api} surface,"),
            );
            let maker = created.thread;
            let releaser = call.thread;
            finding
                .says(format!(
                    "{what} was created on thread {maker} and released on thread {releaser}{result}"
                ))
                .call(call, view.show(call))
                .call(created, format!("{} made {object}", created.function.name))
                .cause(Fault::Driver.in_words(
                    "the driver, if it breaks; the specification lets any thread \
                         release an object",
                ))
                .advise("release it on the thread that created it");
            if api.is_none() {
                finding.fixes(&[]);
                // Drivers are known to break over surfaces. For the rest, a crash is all there is.
                if view.crashed_in(call) {
                    finding.cause(cause_of_crash(view, call));
                }
            }
        });
    }
}
