use cltap_api::Use;
use cltap_api::cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
use cltap_model::{Access, unmapped_pointer};

use super::prelude::*;
use crate::map::Map;
use crate::per_object::{PerObject, push_within};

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

/// For each buffer, with its sub-buffers and images.
const MAX_MAPS: usize = 256;

#[derive(Default)]
struct UseWhileMapped {
    /// By storage.
    maps: PerObject<Vec<Map>>,
}

impl Map {
    fn conflict(&self, view: View<'_>, command: &Command, access: &Access) -> Option<Severity> {
        let commands = &view.model.commands;
        let is_in_force = || {
            self.call.seq < command.id.seq
                && self.command.and_then(|id| commands.get(id)).is_none_or(|map| map.precedes(command))
                && self.object(view).is_some()
                // Behind a user event, it may run after an unmap that is enqueued later.
                && command.order_is_known()
                && commands.gate(command).is_none()
        };
        let is_sure = access.argument.is_none()
            || (self.is_writable && self.access.extent.covers(&access.extent));
        ((self.is_writable || access.usage == Use::Writes)
            && self.access.overlaps(access)
            && is_in_force())
        .then_some(if is_sure { Error } else { Note })
    }

    fn describe(&self, finding: &mut Finding, view: View<'_>, command: &Command, access: &Access) {
        let is_sure = finding.severity == Error;
        let purpose = if self.is_writable { "writing" } else { "reading" };
        let verb = match (access.argument, access.usage) {
            (Some(_), _) => "uses",
            (_, Use::Writes) => "writes",
            _ => "reads",
        };
        let (name, object) = (&command.call.function.name, access.object.map(|id| id.to_string()));
        finding
            .says(format!(
                "{name} {verb} {} while it is mapped for {purpose}",
                object.unwrap_or_default()
            ))
            .call(command.call, format!("{} {verb} {}", view.command(command), view.access(access)))
            .call(
                self.call,
                format!("{} mapped {}", self.call.function.name, view.access(&self.access)),
            )
            .cause(match is_sure {
                true => "the program; mapped memory belongs to the host until it is unmapped",
                false => "the trace cannot tell which bytes a kernel touches",
            })
            .advise("enqueue the unmap before this command, and map again afterwards");
    }
}

impl UseWhileMapped {
    fn add(&mut self, view: View<'_>, map: Map) -> Option<()> {
        let storage = map.access.storage?;
        let is_fine =
            view.model.objects.get(storage)?.mem()?.flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0;
        (!is_fine).then(|| push_within(self.maps.entry(storage), MAX_MAPS, map))
    }

    fn unmap(&mut self, view: View<'_>, call: &Call) -> Option<()> {
        let objects = &view.model.objects;
        let object = objects.get(view.model.frame().object(1)?)?;
        let maps = self.maps.get(objects.access(object, None, Use::Maps, None)?.storage?)?;
        let pointer = unmapped_pointer(call)?;
        // Of maps with one pointer, the trace cannot tell which ends; keep the one that forbids least.
        let ours = maps.iter().enumerate().filter(|(_, map)| map.pointer == pointer);
        let key = |map: &Map| {
            (map.access.object == Some(object.id), map.is_writable, map.access.extent.bytes())
        };
        maps.remove(ours.max_by_key(|(_, map)| key(map))?.0);
        Some(())
    }

    fn check(&mut self, cx: &mut Context<'_>, command: &Command) {
        for access in &command.accesses {
            // To a copy, mapped SVM is host memory.
            let storage =
                access.storage.filter(|id| id.kind == Kind::Mem || access.argument.is_some());
            let Some(maps) = storage.and_then(|id| self.maps.get(id)) else { continue };
            let conflicts =
                maps.iter().filter_map(|map| Some((map.conflict(cx.view, command, access)?, map)));
            if let Some((severity, map)) = conflicts.max_by_key(|conflict| conflict.0) {
                cx.report(severity, command, |finding, view| {
                    map.describe(finding, view, command, access)
                });
            }
        }
    }
}

impl Rule for UseWhileMapped {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(f) if f.role == Role::Map)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_))
    }

    fn is_engaged(&self) -> bool {
        !self.maps.is_unused()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let Change::Enqueued { call, command } = change else { return };
        match call.function.role {
            Role::Map => _ = Map::new(call, command).and_then(|map| self.add(cx.view, map)),
            Role::Unmap => _ = self.unmap(cx.view, call),
            _ => self.check(cx, command),
        }
    }

    fn keep(&self, view: View<'_>, keeping: &mut Keeping) {
        let maps = self.maps.iter().flat_map(|(_, maps)| maps);
        keeping.facts.extend(maps.filter_map(|map| map.to_fact(view)));
    }

    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        self.add(view, Map::from_fact(view, fact)?)
    }
}
