//! Why a driver has refused a call: the specification's error conditions, one file a subject.
//!
//! Drivers often give another error than the specification's, so every condition of the function is
//! tried, whatever the error. A check gives `None` where the trace lacks what it needs.

mod aftermath;
mod arguments;
mod audit;
mod buffers;
mod contexts;
mod events;
mod handles;
mod images;
mod launches;
mod maps;
mod pitches;
mod programs;
mod queries;
mod queues;
mod refused;
mod resources;
mod transfers;

/// What a file of conditions needs.
mod prelude {
    pub use cltap_api::cl::*;
    pub use cltap_api::{Kind, Role};
    pub use cltap_model::{Mem, Object, ObjectId};

    pub use super::Conditions;
    pub use super::audit::Audit;
    pub use super::refused::{Device, Refused, bytes, flag_names, token_name, tuple};
    pub use crate::{count, plural};
}

pub use aftermath::Aftermath;
use audit::Audit;
pub use audit::{Ground, Reason};
use cltap_api::Function;
use cltap_api::names::describe_error;
pub use handles::unreadable;
pub use refused::{Noted, Refused};

type Check = fn(&Refused<'_>, &mut Audit) -> Option<()>;

/// The conditions on one subject.
pub struct Conditions {
    applies_to: fn(&Function) -> bool,
    /// Of those that are broken and have the same error, the first is given.
    checks: &'static [Check],
}

const ALL: [&Conditions; 20] = [
    &handles::OF_ANY_CALL,
    &arguments::OF_SETTING,
    &launches::OF_LAUNCHES,
    &buffers::OF_FLAGS,
    &buffers::OF_BUFFERS,
    &buffers::OF_SUB_BUFFERS,
    &images::OF_IMAGES,
    &images::OF_SAMPLERS,
    &transfers::OF_TRANSFERS,
    &maps::OF_MAPS,
    &maps::OF_UNMAPS,
    &queues::OF_QUEUES,
    &contexts::OF_DEVICE_LISTS,
    &contexts::OF_CONTEXTS,
    &contexts::OF_SUB_DEVICES,
    &contexts::OF_OPTIONAL_FEATURES,
    &programs::OF_PROGRAMS,
    &programs::OF_KERNELS,
    &events::OF_EVENTS,
    &queries::OF_QUERIES,
];

/// The functions whose every condition is checked, so that a refusal can be put down to the driver.
fn is_covered(function: &Function) -> bool {
    const BEGINNINGS: [&str; 20] = [
        "clCreateBuffer",
        "clCreateCommandQueue",
        "clCreateContext",
        "clCreateImage",
        "clCreateProgramWithSource",
        "clCreateSubBuffer",
        "clCreateUserEvent",
        "clEnqueueBarrier",
        "clEnqueueCopy",
        "clEnqueueFill",
        "clEnqueueMap",
        "clEnqueueMarker",
        "clEnqueueNDRangeKernel",
        "clEnqueueRead",
        "clEnqueueTask",
        "clEnqueueUnmap",
        "clEnqueueWrite",
        "clFinish",
        "clFlush",
        "clWaitForEvents",
    ];
    let name = function.name.as_str();
    let is_listed = BEGINNINGS.iter().any(|beginning| name.starts_with(beginning));
    (is_listed && function.version().is_some())
        || ["clCreateKernel", "clSetKernelArg"].contains(&name)
}

/// `None` if the trace cannot tell.
pub fn reason(refused: &Refused<'_>) -> Option<Reason> {
    let call = refused.call;
    let mut audit = Audit::new(call.status);
    for conditions in ALL.iter().filter(|conditions| (conditions.applies_to)(call.function)) {
        for check in conditions.checks {
            if check(refused, &mut audit).is_none() {
                audit.doubt();
            }
        }
    }
    let program = &refused.view.model.program;
    // Each of these can refuse a call for what the trace does not show.
    let is_unseen = !program.process.fixes.is_empty()
        || program.process.forked_from.is_some()
        || program.has_unknown_function
        || program.exiting.is_some();
    let meets_all = audit.is_certain() && is_covered(call.function) && !is_unseen;
    let mut reason = audit.into_best().or_else(|| resources::reason(refused)).or_else(|| {
        let text = "the call meets every condition of the specification";
        meets_all.then(|| Reason::new(Ground::NoneBroken, call.status, text.into()))
    })?;
    if reason.error != call.status && call.status != 0 {
        let expected = describe_error(reason.error);
        reason.remarks.push(format!("the specification's error for that is {expected}"));
    }
    reason.remarks.extend(refused.devices_named_in(&reason.text));
    Some(reason)
}
