use cltap_api::Type;
use cltap_api::cl::CL_DEVICE_TYPE_CPU;

use super::prelude::*;
use crate::refusal::unreadable;
use crate::words::signal_name;
use crate::{hang, hung_call};

pub static HAZARD: Hazard = Hazard {
    id: "crash-in-call",
    summary: "The process died inside an OpenCL call",
    explanation: "\
An error when a fault signal killed the process while a call that does not wait was unfinished.
`cltap run` adds the signal to the trace. Without it, the finding can only say that the process
ended abruptly, which a kill does too.

A driver must answer bad arguments with an error, but cannot check dead handles, wild pointers and the
length of host memory, and it shares the heap with the program. So the finding names the driver only
when the handles were valid, the call took no host memory for data and has no output such as `event`
or `errcode_ret`, no other finding bears on it, and nothing else is known to have run: no other call,
no transfer, and no kernel on a CPU device.

The loading of a driver is part of the process's first call. A crash there is an error that names the
driver, and an exit there is a warning.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::new(CrashInCall),
};

struct CrashInCall;

/// How the C library of Linux, and Windows, end a process whose heap is damaged.
const ABORTS: [i32; 3] = [6, 0xC000_0374_u32 as i32, 0xC000_0409_u32 as i32];

/// A call that has one of these and not 0 takes host memory. The trace lacks the outputs of an
/// unfinished call, so the room for a query's answer shows only by its size.
const HOST_MEMORY: [&str; 6] = ["host_ptr", "ptr", "src_ptr", "dst_ptr", "il", "param_value_size"];

/// Whether the driver may write through a pointer of the program's. The trace does not hold such a
/// pointer, or even whether it was null, until the call returns.
fn has_outputs(call: &Call) -> bool {
    let mut shapes = call.function.params.iter().map(|param| param.shape);
    shapes.any(|shape| !shape.is_input() || shape.ty == Type::Errcode)
}

/// What the call's own arguments show against the program.
fn bad_argument(view: View<'_>, call: &Call) -> Option<Cause> {
    let handles = &view.model.frame_of(call)?.all;
    let mut objects = handles.iter().filter_map(|handle| view.model.objects.get(handle.object?));
    if let Some(dead) = objects.find(|object| object.is_dead()) {
        return Some(
            Fault::Program.in_words(format!("the program; {} had been released", dead.id)),
        );
    }
    if let Some(pointer) = unreadable(call) {
        return Some(Fault::LikelyProgram.in_words(format!("likely the program; {pointer}")));
    }
    let unknown =
        handles.iter().find(|handle| handle.object.is_none() && handle.kind != Kind::Svm)?;
    let program = &view.model.program;
    let may_be_unseen = program.dropped_through != 0 || program.has_unknown_function;
    let what =
        format!("no call in the trace made the {} {:#x}", unknown.kind.name(), unknown.address);
    if may_be_unseen {
        Some(Fault::Unknown.in_words(format!("the trace cannot tell; {what}")))
    } else {
        Some(Fault::LikelyProgram.in_words(format!("likely the program; {what}")))
    }
}

/// Whether a kernel may have run in the process's own memory.
fn may_have_run_on_cpu(view: View<'_>) -> bool {
    let objects = &view.model.objects;
    let devices = &view.model.program.devices;
    let queues = objects.iter().filter(|object| object.id.kind == Kind::Queue);
    let mut used = queues.filter_map(|queue| devices.get(&objects.get(queue.parent?)?.address));
    objects.has_had(Kind::Kernel) && used.any(|device| device.device_type & CL_DEVICE_TYPE_CPU != 0)
}

/// Why valid handles do not yet show that the program kept the rules.
fn doubt(view: View<'_>, call: &Call) -> Option<&'static str> {
    let is_given = |name: &&str| call.arg(name).number().is_some_and(|value| value != 0);
    let on_host = |command: &Command| {
        command.id.seq != call.seq && command.accesses.iter().any(|access| access.storage.is_none())
    };
    let is_kernel_pending = || view.pending().any(|command| command.kernel.is_some());
    Some(match view.fate() {
        _ if view.fatal_calls().len() > 1 => "any of these threads may have faulted",
        Fate::Abrupt => "a kill looks the same, and `cltap run` records which it was",
        _ if HOST_MEMORY.iter().any(is_given) => {
            "the host memory that the call was given may be too short, or freed"
        }
        _ if view.pending().any(on_host) => {
            "a transfer was in flight, whose host memory may be too short, or freed"
        }
        _ if may_have_run_on_cpu(view)
            && (!view.model.program.process.verify || is_kernel_pending()) =>
        {
            "on a CPU device, a kernel's stray access does this too; `--verify` finds overruns"
        }
        Fate::Crashed(signal) if ABORTS.contains(&signal) => {
            "a driver's assertion aborts, and so does a heap that the program has damaged"
        }
        _ if has_outputs(call) => "a bad pointer for one of the call's outputs does this too",
        _ => return None,
    })
}

/// Whose fault it is that the process died in this call.
pub fn cause_of_crash(view: View<'_>, call: &Call) -> Cause {
    bad_argument(view, call).unwrap_or_else(|| match doubt(view, call) {
        Some(doubt) => Fault::Unknown.in_words(format!("the trace cannot tell; {doubt}")),
        None => Fault::Driver.in_words("likely the driver; the call's handles were valid"),
    })
}

/// For a process that has ended while its loader was starting a driver.
fn report_start_up(cx: &mut Context<'_>) -> Option<()> {
    let start = cx.view.unfinished_driver_start()?;
    let has_hung = !hang::overdue(cx.view).is_empty();
    let exiter = cx.model.program.exiting.map(|(thread, _)| thread);
    let (severity, death, cause) = match cx.fate() {
        Fate::Crashed(signal) => (
            Error,
            format!("{} killed the process", signal_name(signal)),
            Fault::Driver.in_words("likely the driver, unless another thread has crashed"),
        ),
        // Someone has ended the hang.
        _ if has_hung => return None,
        Fate::Abrupt => (
            Error,
            "the process ended abruptly".into(),
            Fault::Unknown.in_words(
                "the trace cannot tell; a kill looks the same, and `cltap run` records which it was",
            ),
        ),
        Fate::Exited if exiter == Some(start.call.thread) => (
            Warning,
            "the process exited".into(),
            Fault::Driver.in_words("likely the driver, unless a signal handler has called exit"),
        ),
        Fate::Exited if exiter.is_none() => (
            Warning,
            "the process ended".into(),
            Fault::Unknown.in_words("the trace cannot tell; any thread may call _exit or exec"),
        ),
        _ => return None,
    };
    cx.report(severity, start.call, |finding, _| {
        finding.says(format!("{death} while the driver {} was starting", start.driver));
        hung_call::cite_driver_start(finding, start.call, &start.driver);
        finding.cause(cause);
    });
    Some(())
}

impl Rule for CrashInCall {
    fn end(&mut self, cx: &mut Context<'_>) {
        let calls = cx.fatal_calls();
        let Some(&latest) = calls.last() else {
            report_start_up(cx);
            return;
        };
        cx.report(Error, latest, |finding, view| {
            let function = &latest.function.name;
            finding.says(match view.fate() {
                Fate::Crashed(signal) => {
                    format!("{} killed the process inside {function}", signal_name(signal))
                }
                _ => format!("the process ended abruptly inside {function}"),
            });
            for &call in calls.iter().rev().take(8) {
                finding.call(call, view.show(call));
            }
            finding.cause(cause_of_crash(view, latest));
        });
    }
}
