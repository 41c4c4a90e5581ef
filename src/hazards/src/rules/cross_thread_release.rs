use cltap_model::Object;

use super::crash_in_call::cause_of_crash;
use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "cross-thread-release",
    summary: "An object's last release is on another thread than its creation",
    explanation: "\
OpenCL allows this, and garbage collectors do it all the time, so it is a note. It is a warning for
a memory object that wraps a graphics surface, because some drivers then tear down graphics state on
a thread that does not own it. It is an error when that release crashed or failed. The note is
printed when that object takes part in a failure, a crash or a use after release, or a crash follows at once.

The fault is the driver's. To avoid it, release the object on the thread that created it.",
    fixes: &["owner-thread-release"],
    is_symptom: false,
    rule: || Box::<CrossThreadRelease>::default(),
};

#[derive(Default)]
struct CrossThreadRelease {
    /// By the call that is in progress.
    releasing: FxHashMap<u64, Release>,
}

/// An object's creation and its last release, on two threads.
struct Release {
    object: ObjectId,
    created: CallRef,
    released: CallRef,
    /// Of its surface.
    api: Option<&'static str>,
}

impl Release {
    /// `result` ends the headline, and `shown` is the release as text.
    fn describe(&self, finding: &mut Finding, result: &str, shown: String) {
        let Release { object, created, released, api } = *self;
        let what = api.map_or_else(
            || object.to_string(),
            |api| format!("{object}, a shared {api} {SURFACE},"),
        );
        let maker = created.thread;
        let releaser = released.thread;
        finding
            .says(format!(
                "{what} was created on thread {maker} and released on thread {releaser}{result}"
            ))
            .call(released, shown)
            .call(created, format!("{} made {object}", created.function.name))
            .cause(Fault::Driver.in_words(
                "the driver, if it breaks; the specification lets any thread release an object",
            ))
            .advise("release it on the thread that created it");
        if api.is_none() {
            finding.fixes(&[]);
        }
    }
}

/// The note for an object that is no surface, once the arguments of its release are gone.
pub fn describe_later(finding: &mut Finding, object: &Object) {
    if let Some((created, released)) = object.created.zip(object.released) {
        let shown = format!("{} released {}", released.function.name, object.id);
        Release { object: object.id, created, released, api: None }.describe(finding, "", shown);
    }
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
            let release = Release { object: object.id, created, released: call.into(), api };
            self.releasing.insert(call.seq, release);
            cx.await_outcome(call);
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        let Some(release) = self.releasing.remove(&call.seq) else { return };
        let (severity, result) = match release.api {
            _ if cx.crashed_in(call) => (Error, ", and the process died in that release"),
            _ if call.failed() => (Error, ", and that release failed"),
            Some(_) if cx.model.program.has_fix("owner-thread-release") => {
                (Note, ", so owner-thread-release held that release")
            }
            Some(_) => (Warning, ", which crashes some drivers"),
            None => (Note, ""),
        };
        let occurrence = cx.report(severity, call, |finding, view| {
            release.describe(finding, result, view.show(call));
            // Drivers are known to break over surfaces. For the rest, a crash is all there is.
            if release.api.is_none() && view.crashed_in(call) {
                finding.cause(cause_of_crash(view, call));
            }
        });
        if severity == Note && release.api.is_none() {
            cx.findings.histories.entry(release.object).released_elsewhere = Some(occurrence);
        }
    }
}
