use cltap_api::names::describe_error;
use cltap_model::show::printable;

use super::prelude::*;
use crate::culprit::culprit;
use crate::findings::is_query;

pub static HAZARD: Hazard = Hazard {
    id: "call-failed",
    summary: "A call returned an error",
    explanation: "\
A note, because programs ask for devices, formats and queries that may not exist, and go on.
It names the offending argument where the trace shows it: a range past an object's end, a dead
or null handle, a kernel argument that was never set, a local size that does not divide the global
one. For a failed build it quotes the log's first error.

Each kind of failure has its own note, with a count of its repeats; failed queries come last.
`cltap dump` shows each one, and `cltap explain CODE` says what a code means.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::<CallFailed>::default(),
};

#[derive(Default)]
struct CallFailed {
    /// The latest build that logged an error, and that line.
    build_error: Option<(u64, String)>,
}

/// What tells failures at one call site apart: the error, and what was built or asked for.
fn detail(view: View<'_>, call: &Call, is_build: bool) -> u64 {
    let subject = if is_build {
        view.model.frame().first(Kind::Program).map_or(call.seq, ObjectId::number)
    } else if is_query(&call.function.name) {
        call.arg("param_name").number().unwrap_or(0)
    } else {
        0
    };
    subject << 32 | u64::from(call.status.unsigned_abs())
}

fn describe(finding: &mut Finding, view: View<'_>, call: &Call, build_error: Option<&str>) {
    let result = if call.status == 0 { "null".into() } else { describe_error(call.status) };
    let reason = build_error.map(Into::into).or_else(|| culprit(view, call));
    let reason = reason.map(|reason: String| format!(": {reason}")).unwrap_or_default();
    finding
        .says(format!("{} returned {result}{reason}", call.function.name))
        .call(call, view.show(call))
        .cause(Fault::Unknown.in_words("nobody, if the program expects the error and handles it"));
}

impl Rule for CallFailed {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Failure | Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(cltap_trace::Note::BuildLog { log, .. }, Some(call)) => {
                let line = log.lines().find(|line| line.contains("error"));
                self.build_error = line.map(|line| (call.seq, format!("{:.200}", printable(line))));
            }
            Change::Exit(call) => {
                let log = self.build_error.as_ref().filter(|error| error.0 == call.seq);
                let site = Site::from(call)
                    .with_kernel(cx.model.frame().first(Kind::Kernel))
                    .with_detail(detail(cx.view, call, log.is_some()));
                cx.report_times(call.repeat.into(), Note, site, |finding, view| {
                    describe(finding, view, call, log.map(|log| &*log.1));
                });
            }
            _ => {}
        }
    }
}
