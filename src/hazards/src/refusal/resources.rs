//! Errors that are about no argument: memory has run out, or earlier work has gone wrong.

use cltap_model::{CallRef, new_image};
use rustc_hash::FxHashMap;

use super::prelude::*;
use super::{Ground, Reason};

const OUT_OF_MEMORY: [i32; 4] =
    [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY, CL_MAP_FAILURE];

/// After a kernel's fault, NVIDIA's driver gives one of these to whatever call comes next.
const AFTER_A_FAULT: [i32; 4] = [
    CL_OUT_OF_RESOURCES,
    CL_INVALID_COMMAND_QUEUE,
    CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    -9999,
];

/// For a call that breaks no condition, as far as the trace shows.
pub fn reason(refused: &Refused<'_>) -> Option<Reason> {
    let (status, function) = (refused.call.status, refused.call.function);
    let allocates = function.makes(Kind::Mem) || function.role == Role::Allocate;
    let is_out_of_memory =
        OUT_OF_MEMORY.contains(&status) || (status == 0 && allocates && refused.device().is_some());
    let is_valid = refused.object_at(0).is_some_and(|subject| subject.references > 0);
    let may_follow_fault = AFTER_A_FAULT.contains(&status)
        && is_valid
        && !allocates
        && refused.view.model.objects.has_had(Kind::Kernel);
    if let Some(reason) = may_follow_fault.then(|| earlier_launch(refused)).flatten() {
        return Some(reason);
    } else if is_out_of_memory {
        return Some(holders(refused));
    }
    let text = match status {
        CL_DEVICE_NOT_AVAILABLE => {
            "the device is busy or switched off, or another process has it alone"
        }
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => "a command that it waits for has failed",
        _ if may_follow_fault => {
            "its handles are valid; some drivers give this for every call after a kernel's fault"
        }
        _ => return None,
    };
    Some(Reason::new(Ground::Circumstance, status, text.into()))
}

fn earlier_launch(refused: &Refused<'_>) -> Option<Reason> {
    let launches =
        refused.view.pending().filter(|command| command.call.function.role == Role::Launch);
    let latest = launches.max_by_key(|command| command.id)?;
    let text = "no argument is wrong that the trace shows, so an earlier kernel may have faulted";
    let mut reason = Reason::new(Ground::Circumstance, refused.call.status, text.into());
    let which =
        format!("{} is the latest that was not known to be complete", refused.view.command(latest));
    reason
        .call(Some(latest.call), which)
        .remark("`cltap run --sanitize` finds a kernel's bad accesses");
    Some(reason)
}

/// The objects that one call site has made, and that are still alive.
struct Holder {
    first: CallRef,
    kind: Kind,
    objects: u64,
    bytes: u64,
}

/// Of the memory object or the allocation that the call is to make.
fn asked_bytes(refused: &Refused<'_>) -> Option<u64> {
    let call = refused.call;
    let image = || new_image::description(call)?.image(new_image::format(call)?).whole();
    refused.number("size").filter(|_| !call.function.enqueues).or_else(|| Some(image()?.bytes()))
}

fn holders(refused: &Refused<'_>) -> Reason {
    const SHOWN: usize = 3;
    let mut by_site = FxHashMap::<_, Holder>::default();
    let makes = |kind| refused.call.function.makes(kind) && kind != Kind::Event;
    for object in refused.all_objects().filter(|object| !object.is_dead()) {
        // A sub-buffer or an image of a buffer has no memory of its own.
        let size = object.mem().filter(|_| object.parent.is_none()).and_then(|mem| mem.size);
        let kind = object.id.kind;
        let Some(first) = object.created.filter(|_| size.is_some() || makes(kind)) else {
            continue;
        };
        let new = Holder { first, kind, objects: 0, bytes: 0 };
        let holder = by_site.entry((first.caller, first.function.id)).or_insert(new);
        holder.objects += 1;
        holder.bytes = holder.bytes.saturating_add(size.unwrap_or(0));
        holder.first = std::cmp::min_by_key(holder.first, first, |call| call.seq);
    }
    let mut holders: Vec<_> = by_site.into_values().collect();
    let is_memory = |holder: &Holder| matches!(holder.kind, Kind::Mem | Kind::Svm);
    holders.sort_by_key(|holder| {
        (is_memory(holder), std::cmp::Reverse((holder.bytes, holder.objects)), holder.first.seq)
    });
    let total = holders.iter().fold(0, |all: u64, holder| all.saturating_add(holder.bytes));

    let asked = asked_bytes(refused);
    let room = refused.highest(CL_DEVICE_GLOBAL_MEM_SIZE);
    let mut text = asked.map_or(String::new(), |size| format!("it asks for {}; ", bytes(size)));
    text += &format!("the program holds {}", bytes(total));
    text.extend(room.map(|(room, device)| format!(", and {device} has {}", bytes(room))));
    let others = holders.iter().filter(|holder| !is_memory(holder));
    if let Some(kind) = others.clone().next().map(|holder| holder.kind) {
        let alive = plural(others.map(|holder| holder.objects).sum(), kind.name());
        text += &format!("; it has {alive} already");
    }
    let is_too_much = room.is_some_and(|(room, _)| total.saturating_add(asked.unwrap_or(0)) > room);
    let ground = if is_too_much { Ground::Limit } else { Ground::Circumstance };
    let mut reason = Reason::new(ground, refused.call.status, text);
    for holder in holders.iter().take(SHOWN) {
        let what = match is_memory(holder) {
            true => format!("{} in {}", bytes(holder.bytes), plural(holder.objects, "object")),
            false => plural(holder.objects, holder.kind.name()),
        };
        reason
            .call(Some(holder.first), format!("{} here holds {what}", holder.first.function.name));
    }
    if refused.call.function.enqueues {
        reason.remark("many drivers allocate a buffer at its first use");
    }
    reason
}
