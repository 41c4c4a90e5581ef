use std::collections::BTreeMap;

use cltap_api::Extent;
use cltap_api::cl::{CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR};
use cltap_model::{Mem, Object};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "host-pointer-overlap",
    summary: "Two live memory objects use the same host memory",
    explanation: "\
A warning when two `CL_MEM_USE_HOST_PTR` objects share host bytes and commands use both. The
specification leaves the result undefined: a driver may cache each object on the device, and the two
copies then drift apart. It is a note when both are `CL_MEM_READ_ONLY`.

Make one buffer over the whole range and sub-buffers of it, or release the first object before
creating the second.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<HostPointerOverlap>::default(),
};

#[derive(Default)]
struct HostPointerOverlap {
    /// Objects on host memory that no command has used yet.
    unused: PerObject<()>,
    /// The others by address, with their first use. Their spans are disjoint.
    used: BTreeMap<u64, (ObjectId, Extent, CallRef)>,
}

fn is_on_host(mem: &Mem) -> bool {
    mem.flags & CL_MEM_USE_HOST_PTR != 0 && mem.host_ptr != 0
}

/// Bytes that it surely has: of an image, those of the first slice.
fn host_bytes(mem: &Mem) -> Option<Extent> {
    let Some(image) = &mem.image else { return Some(Extent::linear(mem.host_ptr, mem.size?)) };
    let row = Extent::linear(mem.host_ptr, image.size[0].checked_mul(image.pixel_size()?)?);
    let rows = if image.image_type == CL_MEM_OBJECT_IMAGE1D_ARRAY { 1 } else { image.size[1] };
    let row_pitch = mem.row_pitch.max(row.width);
    Some(Extent { rows, row_pitch, slice_pitch: rows.checked_mul(row_pitch)?, ..row })
}

impl HostPointerOverlap {
    fn first_use(&mut self, cx: &mut Context<'_>, id: ObjectId, command: &Command) -> Option<()> {
        let objects = &cx.view.model.objects;
        let object = objects.get(id).filter(|object| object.references > 0)?;
        let extent = host_bytes(object.mem()?)?;
        let nearest = self.used.range(..extent.span().end).next_back().map(|entry| *entry.1);
        let Some((other, theirs, used)) = nearest.filter(|near| near.1.span().end > extent.offset)
        else {
            self.used.insert(extent.offset, (id, extent, command.call));
            return None;
        };
        let other =
            objects.get(other).filter(|other| other.references > 0 && theirs.overlaps(&extent))?;
        let is_read_only =
            |o: &Object| o.mem().is_some_and(|mem| mem.flags & CL_MEM_READ_ONLY != 0);
        let severity = if is_read_only(object) && is_read_only(other) { Note } else { Warning };
        cx.report(severity, object.created?, |finding, view| {
            let start = extent.offset.max(theirs.offset);
            finding.says(format!(
                "{id} and {} share the host memory at {start:#x}, and both are used",
                other.id
            ));
            for (object, span) in [(object, extent.span()), (other, theirs.span())] {
                let text =
                    format!("{} was made on {:#x} to {:#x}", object.id, span.start, span.end);
                if let Some(created) = object.created {
                    finding.call(created, &text);
                }
            }
            finding
                .call(used, format!("{} used {}", used.function.name, other.id))
                .call(command.call, format!("{} uses {id}", view.command(command)))
                .cause(Fault::Program.in_words(
                    "the program; a driver may keep a copy of each, and the result is \
                     undefined",
                ))
                .advise("make one buffer over the whole range, and sub-buffers of it");
        });
        Some(())
    }
}

impl Rule for HostPointerOverlap {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Created(Kind::Mem))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_) | Topic::Released(Kind::Mem))
    }

    fn is_engaged(&self) -> bool {
        !self.unused.is_unused()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Created { object, .. } if object.mem().is_some_and(is_on_host) => {
                self.unused.entry(object.id);
            }

            Change::Enqueued { command, .. } => {
                for storage in command.accesses.iter().filter_map(|access| access.storage) {
                    let was_unused = self.unused.remove(storage).is_some();
                    if was_unused {
                        self.first_use(cx, storage, command);
                    }
                }
            }
            Change::Released { object, .. } => {
                if let Some(mem) = object.mem()
                    && self.used.get(&mem.host_ptr).is_some_and(|used| used.0 == object.id)
                {
                    self.used.remove(&mem.host_ptr);
                }
            }
            _ => {}
        }
    }

    fn keep(&self, view: View<'_>, keeping: &mut Keeping) {
        let unused = self.unused.iter().map(|(id, ())| (id, None));
        let used = self.used.values().map(|&(id, _, call)| (id, Some(call.into())));
        for (id, first_use) in unused.chain(used) {
            let object = view.model.objects.get(id).filter(|object| object.references > 0);
            keeping.facts.extend(object.map(|o| Fact::OnHostMemory { mem: o.address, first_use }));
        }
    }

    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        let &Fact::OnHostMemory { first_use, .. } = fact else { return None };
        let object = view.object_of(fact)?;
        // That also engages the rule.
        self.unused.entry(object.id);
        let call = view.earlier_call(first_use?)?;
        let extent = host_bytes(object.mem()?)?;
        self.used.insert(extent.offset, (object.id, extent, call));
        self.unused.remove(object.id)
    }
}
