use cltap_api::cl::CL_DEVICE_NOT_FOUND;
use cltap_api::names::describe_error;
use cltap_model::show::printable;

use super::prelude::*;
use crate::culprit::culprit;

pub static HAZARD: Hazard = Hazard {
    id: "call-failed",
    summary: "A call returned an error",
    explanation: "\
A note, because programs probe: they ask for devices, formats and queries that may not exist, and go
on. It names the offending argument where the trace shows it: a range past an object's end, a dead
or null handle, a kernel argument that was never set, a local size that does not divide the global
one. For a failed build it quotes the log's first error.

The note describes the first failure that does not look like a probe, and counts all of them.
`cltap dump` shows each one, and `cltap explain CODE` says what a code means.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::<CallFailed>::default(),
};

/// Places of failed queries that are told apart.
const MAX_PROBES: usize = 100;

#[derive(Default)]
struct CallFailed {
    /// The latest build that logged an error, and that line.
    build_error: Option<(u64, String)>,
    /// Failed queries and their counts, held back so that any other failure heads the note.
    probes: Vec<(CallRef, u64, Failure)>,
}

struct Failure {
    message: String,
    shown: String,
}

impl Failure {
    fn new(view: View<'_>, call: &Call, build_error: Option<&str>) -> Failure {
        let result = if call.status == 0 { "null".into() } else { describe_error(call.status) };
        let reason = build_error.map(Into::into).or_else(|| culprit(view, call));
        let reason = reason.map(|reason: String| format!(": {reason}")).unwrap_or_default();
        Failure {
            message: format!("{} returned {result}{reason}", call.function.name),
            shown: view.show(call),
        }
    }

    fn describe(self, finding: &mut Finding, call: CallRef) {
        finding
            .says(self.message)
            .call(call, self.shown)
            .cause("nobody, if the program expects the error and handles it");
    }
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
            Change::Exit(call)
                if call.status == CL_DEVICE_NOT_FOUND
                    || call.function.name.starts_with("clGet") =>
            {
                let known = self.probes.iter().position(|probe| probe.0.caller == call.caller);
                match known.or((self.probes.len() == MAX_PROBES).then_some(0)) {
                    Some(index) => self.probes[index].1 += u64::from(call.repeat),
                    None => self.probes.push((
                        call.into(),
                        call.repeat.into(),
                        Failure::new(cx.view, call, None),
                    )),
                }
            }
            Change::Exit(call) => {
                let log = self.build_error.as_ref().filter(|error| error.0 == call.seq);
                let site = Site::from(call).with_kernel(cx.model.frame().first(Kind::Kernel));
                cx.report_times(call.repeat.into(), Note, site, |finding, view| {
                    Failure::new(view, call, log.map(|log| &*log.1)).describe(finding, call.into());
                });
            }
            _ => {}
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        for (call, times, failure) in self.probes.drain(..) {
            cx.report_times(times, Note, call, |finding, _| failure.describe(finding, call));
        }
    }
}
