use cltap_api::Use;
use cltap_model::{Access, Map, Model, Pairing};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "use-while-mapped",
    summary: "A command touches memory that the host has mapped",
    explanation: "\
An error when a command touches a range that is mapped for writing, or writes one that is mapped for
reading, before its unmap has been enqueued. It works where host and device share memory. On a
discrete GPU the two have their own copies, and one of them is stale or gets overwritten.

It is a note for a kernel that may only read what is mapped for reading, or may keep to the part of
its argument that is not mapped. These are legal: a staging buffer that stays mapped and serves as
the host pointer of transfers, several maps of one range, and fine-grained SVM.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<UseWhileMapped>::default(),
};

/// A command is compared with the newest maps of each buffer, with its sub-buffers and images.
const MAX_MAPS: usize = 256;

#[derive(Default)]
struct UseWhileMapped {
    has_maps: bool,
}

/// Whether the command surely runs while the range is mapped.
fn is_in_force(model: &Model, map: &Map, command: &Command) -> bool {
    let pending_map = map.command.and_then(|id| model.commands.get(id));
    map.call.seq < command.id.seq
        && pending_map.is_none_or(|pending| pending.precedes(command))
        && model.mapped_object(map).and_then(|o| o.mem()).is_some_and(|mem| !mem.is_fine_grained())
        // Behind a user event, it may run after an unmap that is enqueued later.
        && command.order_is_known()
        && model.commands.gate(command).is_none()
}

fn conflict(model: &Model, map: &Map, command: &Command, access: &Access) -> Option<Severity> {
    let one_writes = map.is_writable || access.usage == Use::Writes;
    if !one_writes || !map.access.overlaps(access) || !is_in_force(model, map, command) {
        return None;
    }
    let is_sure =
        access.argument.is_none() || (map.is_writable && map.access.extent.covers(&access.extent));
    Some(if is_sure { Error } else { Note })
}

fn describe(finding: &mut Finding, view: View<'_>, map: &Map, command: &Command, access: &Access) {
    let purpose = if map.is_writable { "writing" } else { "reading" };
    let verb = match (access.argument, access.usage) {
        (Some(_), _) => "uses",
        (_, Use::Writes) => "writes",
        _ => "reads",
    };
    let cause = if finding.severity == Error {
        Fault::Program
            .in_words("the program; mapped memory belongs to the host until it is unmapped")
    } else {
        Fault::Unknown.in_words("the trace cannot tell which bytes a kernel touches")
    };
    let name = &command.call.function.name;
    let object = access.object.map(|id| id.to_string()).unwrap_or_default();
    finding
        .says(format!("{name} {verb} {object} while it is mapped for {purpose}"))
        .call(command.call, format!("{} {verb} {}", view.command(command), view.access(access)))
        .call(map.call, format!("{} mapped {}", map.call.function.name, view.access(&map.access)))
        .cause(cause)
        .advise("enqueue the unmap before this command, and map again afterwards");
}

fn check(cx: &mut Context<'_>, command: &Command) {
    let model = cx.view.model;
    for access in &command.accesses {
        // To a copy, mapped SVM is host memory.
        let storage = access.storage.filter(|id| id.kind == Kind::Mem || access.argument.is_some());
        let Some(storage) = storage else { continue };
        let mut worst: Option<(Severity, &Map)> = None;
        for map in model.maps.of_storage(storage, Pairing::LeavingLeast).take(MAX_MAPS) {
            if let Some(severity) = conflict(model, map, command, access)
                && worst.is_none_or(|(worst, _)| severity > worst)
            {
                worst = Some((severity, map));
            }
        }
        if let Some((severity, map)) = worst {
            cx.report(severity, command, |finding, view| {
                describe(finding, view, map, command, access)
            });
        }
    }
}

impl Rule for UseWhileMapped {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Checkpoint)
            || matches!(topic, Topic::Enqueued(f) if f.role == Role::Map)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_))
    }

    fn is_engaged(&self) -> bool {
        self.has_maps
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enqueued { command, .. }
                if !matches!(command.role(), Role::Map | Role::Unmap) =>
            {
                check(cx, command)
            }
            _ => self.has_maps = !cx.model.maps.is_empty(),
        }
    }
}
