//! `clGet*Info`, and the functions that list platforms, devices and formats.

use cltap_trace::answers::Question;

use super::Ground;
use super::prelude::*;
use super::{arguments, programs};

pub const OF_QUERIES: Conditions = Conditions {
    applies_to: |function| function.name.starts_with("clGet"),
    checks: &[room_in_list, name_and_room, subject, timestamps],
};

fn room_in_list(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let function = refused.call.function;
    let Some(room) = refused.number("num_entries") else { return Some(()) };
    let (list, number) = function.counted_output?;
    let [list, number] = [list, number].map(|param| function.params[param].name.as_str());
    if room == 0 && !refused.lacks_output(list)? {
        audit.rule(CL_INVALID_VALUE, format!("num_entries is 0, though {list} is not null"));
    } else if refused.lacks_output(list)? && refused.lacks_output(number)? {
        audit.rule(CL_INVALID_VALUE, format!("both {list} and {number} are null"));
    }
    Some(())
}

fn name_and_room(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    let Some(name) = refused.number("param_name").map(token_name) else { return Some(()) };
    let (subject, room) = (refused.call.at(0).number()?, refused.number("param_value_size")?);
    let unknown = match name.as_str() {
        "CL_KERNEL_GLOBAL_WORK_SIZE" => {
            format!("only a built-in kernel or a custom device has a {name}")
        }
        _ if name.starts_with("0x") => {
            format!("param_name is {name}, which the driver does not know")
        }
        _ => format!("the driver has no answer to {name} in {}", refused.name()),
    };
    let (ground, text) = match refused.numbers_of(subject, Question::SizeOfAnswer) {
        Some(&[needed]) if needed > room => (
            Ground::Rule,
            format!("param_value_size is {room}, and {name} takes {}", bytes(needed)),
        ),
        Some([_]) => return None,
        Some(_) => (Ground::Limit, unknown),
        None if name.starts_with("0x") || refused.lacks_output("param_value") == Some(true) => {
            (Ground::Limit, unknown)
        }
        None => (Ground::Circumstance, format!("{unknown}, or it takes more than {}", bytes(room))),
    };
    audit.suspect(ground, CL_INVALID_VALUE, text);
    Some(())
}

/// What particular queries need of their object.
fn subject(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    match refused.name() {
        "clGetKernelArgInfo" => {
            let text = "the program was not built from source with -cl-kernel-arg-info";
            audit.suspect(Ground::Rule, CL_KERNEL_ARG_INFO_NOT_AVAILABLE, text);
            arguments::index(refused, audit)
        }
        "clGetProgramInfo" if refused.call.status == CL_INVALID_PROGRAM_EXECUTABLE => {
            programs::is_built(refused, audit)
        }
        "clGetCommandQueueInfo" if refused.number("param_name")? == u64::from(CL_QUEUE_SIZE) => {
            audit.suspect(
                Ground::Rule,
                CL_INVALID_COMMAND_QUEUE,
                "only a queue on the device has a CL_QUEUE_SIZE",
            );
            Some(())
        }
        "clGetImageInfo" | "clGetPipeInfo" => {
            let object = refused.object_at(0)?;
            let maker = &object.created?.function.name;
            let is_buffer = maker.starts_with("clCreateBuffer") || maker == "clCreateSubBuffer";
            if is_buffer {
                audit.rule(CL_INVALID_MEM_OBJECT, format!("{} is a buffer", object.id));
            }
            Some(())
        }
        _ => Some(()),
    }
}

fn timestamps(refused: &Refused<'_>, audit: &mut Audit) -> Option<()> {
    if refused.has("host_timestamp") {
        let text =
            "the platform does not synchronise its timers (CL_PLATFORM_HOST_TIMER_RESOLUTION)";
        audit.suspect(Ground::Limit, CL_INVALID_OPERATION, text);
    }
    for name in ["device_timestamp", "host_timestamp"] {
        if refused.has(name) && refused.lacks_output(name)? {
            audit.rule(CL_INVALID_VALUE, format!("{name} is null"));
        }
    }
    Some(())
}
