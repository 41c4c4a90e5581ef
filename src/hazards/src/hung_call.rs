//! What a finding says of a call that does not return, and is no wait.

use cltap_api::{Kind, Role};
use cltap_model::show::{duration, printable};
use cltap_model::{CallRef, Command, Detail, Object};
use cltap_trace::{Activity, Call, Sighting};

use crate::context::View;
use crate::hang::{Hang, Place, may_compile};
use crate::{Cause, Fault, Finding, some_of};

const OTHER_CALLS_SHOWN: usize = 4;
const OPTIONS_SHOWN: usize = 500;

pub fn describe(finding: &mut Finding, view: View<'_>, hang: &Hang<'_>, sighting: Sighting) {
    let function = &hang.call.function.name;
    let lasted = duration(sighting.seen_ns.saturating_sub(hang.since));
    finding.says(format!("thread {} has been in {function} for {lasted}", hang.call.thread));
    finding.fixes(&[]);
    let cause = match hang.place {
        Place::Call { call, own } => describe_call(finding, view, call, own, sighting.activity),
        Place::DriverStart { driver } => {
            cite_driver_start(finding, hang.call, driver);
            Fault::Driver.in_words("likely the driver; this is the process's first call")
        }
    };
    match sighting.activity {
        Activity::Busy => _ = finding.remark("the process is busy"),
        Activity::Idle => _ = finding.remark("the process is idle"),
        Activity::Unknown => {}
    }
    finding.cause(cause);
}

pub fn cite_driver_start(finding: &mut Finding, call: CallRef, driver: &str) {
    finding
        .call(call, format!("{} has the loader start the driver {driver}", call.function.name))
        .advise("see what `cltap doctor` says of it; OCL_ICD_VENDORS can name another driver");
}

fn describe_call(
    finding: &mut Finding,
    view: View<'_>,
    call: &Call,
    own: Option<&Call>,
    activity: Activity,
) -> Cause {
    finding.call(call, view.show(call));
    let handles = view.model.frame_of(call).map_or(&[][..], |frame| &frame.all);
    let objects: Vec<_> =
        handles.iter().filter_map(|handle| view.model.objects.get(handle.object?)).collect();
    if may_compile(call.function) {
        describe_build(finding, view, call, &objects);
    }
    let pending = pending_for(view, call, &objects);
    view.list(finding, pending.iter().copied(), "is pending");
    let gate = pending.iter().find_map(|command| view.model.commands.gate(command));
    if let Some(gate) = gate {
        finding.call(gate.call, format!("{} was created here and never set", view.command(gate)));
    }
    let others = innermost_calls_beside(view, call);
    for &other in others.iter().take(OTHER_CALLS_SHOWN) {
        finding.call(other, view.show(other));
    }
    let is_release = matches!(call.function.role, Role::Release | Role::Free);
    if is_release && !pending.is_empty() {
        finding.fixes(&["defer-release"]);
    } else if others.iter().any(|other| !other.is_callback() && !other.blocks()) {
        finding.fixes(&["serialize-calls"]);
    }

    let process = &view.model.program.process;
    let runs_checks = process.verify || process.capture || view.model.checked.coverage.is_some();
    if let Some(own) = own {
        finding.call(own, view.show(own));
        let function = &own.function.name;
        Fault::Unknown.in_words(format!("the trace cannot tell; a workaround is in {function}"))
    } else if process.forked_from.is_some() {
        Fault::LikelyProgram
            .in_words("likely the program; a driver's threads do not survive a fork")
    } else if let Some(dead) = objects.iter().find(|object| object.is_dead()) {
        Fault::LikelyProgram.in_words(format!("likely the program; {} had been released", dead.id))
    } else if is_release && gate.is_some() {
        finding.advise("set the event before releasing anything");
        Fault::LikelyProgram.in_words(
            "likely the program; a release may wait for commands, and these await a user event",
        )
    } else if others.iter().any(|other| other.is_callback()) {
        Fault::Unknown.in_words(
            "the trace cannot tell; the call may be waiting for the program's callback to return",
        )
    } else if call.function.enqueues && runs_checks {
        Fault::Unknown.in_words(
            "the trace cannot tell; --verify, --capture and --sanitize add work to this call",
        )
    } else if may_compile(call.function) && !call.function.enqueues {
        cause_of_build(finding, activity)
    } else if !pending.is_empty() {
        Fault::Unknown.in_words("the trace cannot tell; a driver may wait here for commands")
    } else if call.function.enqueues {
        Fault::Unknown.in_words(
            "the trace cannot tell; a driver may compile a kernel here, or run the command",
        )
    } else if !others.is_empty() {
        Fault::Unknown
            .in_words("the trace cannot tell; it may be waiting for another thread's call")
    } else if view.model.commands.count() > 0 {
        Fault::Unknown.in_words("the trace cannot tell; commands on other objects are pending")
    } else {
        Fault::Driver.in_words("likely the driver; no command or other call is in its way")
    }
}

fn cause_of_build(finding: &mut Finding, activity: Activity) -> Cause {
    if activity == Activity::Idle {
        return Fault::Unknown.in_words(
            "the trace cannot tell; the compiler waits for something, such as an included file, \
             its cache or another process",
        );
    }
    finding.advise("raise --stall if builds take this long; -cl-opt-disable may shorten them");
    Fault::Unknown.in_words("a long build, or a compiler that loops")
}

/// The program that is being compiled, with its options and devices.
fn describe_build(finding: &mut Finding, view: View<'_>, call: &Call, objects: &[&Object]) {
    let model = view.model;
    let parents = objects.iter().filter_map(|object| model.objects.get(object.parent?));
    let mut named = objects.iter().copied().chain(parents);
    if let Some(program) = named.find(|object| object.id.kind == Kind::Program)
        && let Some(created) = program.created
    {
        finding.call(created, format!("{} made {}", created.function.name, program.id));
    }
    if call.function.role != Role::Build {
        return;
    }
    let options = call.arg("options").text().unwrap_or_default();
    let options = printable(&options.chars().take(OPTIONS_SHOWN).collect::<String>());
    finding.remark(format!("options: {}", if options.is_empty() { "none" } else { &options }));

    let given = objects.iter().filter(|object| object.id.kind == Kind::Device);
    let mut devices: Vec<_> = given.map(|device| device.id).collect();
    let context =
        objects.first().and_then(|first| model.objects.get(first.context.unwrap_or(first.id)));
    if let Some(Detail::Context { devices: all }) = context.map(|context| &context.detail)
        && devices.is_empty()
    {
        devices.clone_from(all);
    }
    let known = |&id| model.program.devices.get(&model.objects.get(id)?.address);
    let mut devices: Vec<_> = devices.iter().filter_map(known).collect();
    // A context that was made from a type has no list.
    if devices.is_empty() && model.program.devices.len() == 1 {
        devices.extend(model.program.devices.values());
    }
    if !devices.is_empty() {
        finding.remark(format!("for: {}", some_of(devices.iter().map(|device| &device.name))));
    }
}

/// The commands that use one of the call's objects, or are on a queue of its context.
fn pending_for<'a>(view: View<'a>, call: &Call, objects: &[&Object]) -> Vec<&'a Command> {
    let named: rustc_hash::FxHashSet<_> = objects.iter().map(|object| object.id).collect();
    let bears_on_call = |command: &&Command| {
        let context = command.queue.and_then(|queue| view.model.objects.get(queue)?.context);
        let mut used = command.held.iter().copied().chain(command.event).chain(context);
        command.id.seq != call.seq && !command.is_user_event() && used.any(|id| named.contains(&id))
    };
    view.pending().filter(bears_on_call).collect()
}

/// What each other thread is in.
fn innermost_calls_beside<'a>(view: View<'a>, call: &Call) -> Vec<&'a Call> {
    let is_beside = |other: &&Call| other.thread != call.thread && !other.by_cltap();
    let mut calls: Vec<_> = view.reader.open_calls().filter(is_beside).collect();
    calls.reverse();
    calls.dedup_by_key(|other| other.thread);
    calls.sort_unstable_by_key(|other| other.seq);
    calls
}
