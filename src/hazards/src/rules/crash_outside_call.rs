use super::prelude::*;
use crate::words::{plural, signal_name};

pub static HAZARD: Hazard = Hazard {
    id: "crash-outside-call",
    summary: "The process died while it was waiting, or between OpenCL calls",
    explanation: "\
An error when a fault signal killed the process with only waits unfinished, or no call at all. The
finding lists the commands that were in flight. On a CPU device a kernel runs in the process, so its
stray access is a crash on one of the driver's threads. So is a transfer from freed host memory.

`cltap run` adds the signal to the trace. Without it, a crash looks like a kill, `_exit` or `exec`:
the finding says that the process ended abruptly, as an error if it was in a wait and as a note if
it only had commands in flight.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::new(CrashOutsideCall),
};

struct CrashOutsideCall;

impl Rule for CrashOutsideCall {
    fn end(&mut self, cx: &mut Context<'_>) {
        let View { model, reader } = cx.view;
        let open: Vec<_> = reader.open_calls().filter(|call| !call.by_cltap()).collect();
        let in_flight: Vec<_> = model.commands.pending().filter(|c| !c.is_user_event()).collect();
        let wait = open.iter().find(|call| call.blocks());
        let (severity, death) = match cx.fate() {
            _ if !cx.fatal_calls().is_empty() || cx.unfinished_driver_start().is_some() => return,
            Fate::Crashed(signal) => (Error, format!("{} killed the process", signal_name(signal))),
            Fate::Abrupt if wait.is_some() => (Error, "the process ended abruptly".into()),
            Fate::Abrupt if !in_flight.is_empty() => (Note, "the process ended abruptly".into()),
            _ => return,
        };
        let oldest = in_flight.iter().min_by_key(|command| (command.kernel.is_none(), command.id));
        let site = oldest.map_or(Site::NOWHERE, |&command| command.into());
        cx.report(severity, site, |finding, view| {
            let callback = open.iter().any(|call| call.is_callback());
            let when = match wait {
                Some(wait) => format!("during {}", wait.function.name),
                None if callback => "during a callback".into(),
                None if model.program.exiting.is_some() => "while it was exiting".into(),
                None => "outside any OpenCL call".into(),
            };
            let commands = match in_flight.len() {
                0 => "no command".into(),
                number => plural(number as u64, "command"),
            };
            finding.says(format!("{death} {when}, with {commands} in flight"));
            view.list(finding, in_flight.iter().copied(), "was in flight");
            for &call in open.iter().take(8) {
                finding.call(call, view.show(call));
            }
            match oldest {
                _ if callback => finding.cause(
                    Fault::ProgramsCode.in_words("likely the program, whose callback was running"),
                ),
                Some(command) if command.kernel.is_some() => finding
                    .cause(Fault::Unknown.in_words(
                        "the trace cannot tell; a kernel's stray access, a driver's thread, \
                         or the program's own code",
                    ))
                    .advise(
                        "check the kernels' indices with `cltap run --sanitize`, \
                         and get a backtrace from a debugger",
                    ),
                Some(_) => finding
                    .cause(Fault::Unknown.in_words(
                        "the trace cannot tell; a transfer's host memory may have been \
                         freed or be too small",
                    ))
                    .advise(
                        "keep host memory until its transfer completes, \
                         and get a backtrace from a debugger",
                    ),
                None => finding
                    .cause(Fault::ProgramsCode.in_words(
                        "likely the program's own code; on a CPU device, an earlier kernel \
                         may also have damaged its memory",
                    ))
                    .advise("get a backtrace from a debugger"),
            };
        });
    }
}
