use super::prelude::*;
use crate::words::signal_name;

pub static HAZARD: Hazard = Hazard {
    id: "crash-in-call",
    summary: "The process died inside an OpenCL call",
    explanation: "\
An error when a fault signal killed the process while a call that does not wait was unfinished.
`cltap run` adds the signal to the trace. Without it, the finding can only say that the process
ended abruptly, which a kill does too.

A driver must answer bad arguments with an error, but cannot check dead handles and wild pointers.
Look first at the findings listed before this one. With none, and with arguments that look right,
suspect the driver. With several threads, the fault may have been on any of them.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::new(CrashInCall),
};

struct CrashInCall;

impl Rule for CrashInCall {
    fn end(&mut self, cx: &mut Context<'_>) {
        let calls = cx.fatal_calls();
        let Some(&latest) = calls.last() else { return };
        cx.report(Error, latest, |finding, view| {
            let function = &latest.function.name;
            finding.says(match view.fate() {
                Fate::Crashed(signal) => format!("{} killed the process inside {function}", signal_name(signal)),
                _ => format!("the process ended abruptly inside {function}"),
            });
            calls.iter().rev().take(8).for_each(|&call| _ = finding.call(call, view.show(call)));
            let handles = view.model.frame_of(latest).into_iter().flat_map(|frame| &frame.all);
            let unknown = handles.clone().find(|handle| handle.object.is_none() && handle.kind != Kind::Svm);
            let dead = handles.filter_map(|handle| view.model.objects.get(handle.object?)).find(|object| object.is_dead());
            let wild = (latest.function.params.iter().enumerate()).find(|&(index, _)| latest.at(index).unread().is_some());
            finding.cause(match (dead, unknown, wild) {
                (Some(object), ..) => format!("the program; {} had been released", object.id),
                (_, _, Some((_, param))) => format!("likely the program; {} points to memory that cannot be read", param.name),
                (_, Some(handle), _) => {
                    format!("likely the program; no call in the trace made the {} {:#x}", handle.kind.name(), handle.address)
                }
                _ if calls.len() > 1 => "the trace cannot tell which of these threads faulted".into(),
                _ => "likely the driver, unless a finding above explains it; the call's handles were valid".into(),
            });
        });
    }
}
