use std::ops::Range;

use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::{Function, Region, Scalar, Type, Use};
use cltap_model::{Map, Model, Pairing};

use super::prelude::*;
use crate::words::plural;

pub static HAZARD: Hazard = Hazard {
    id: "transfer-overrun",
    summary: "A transfer runs past the end of a mapped region or an allocation",
    explanation: "\
An error when a command's pointer lies in a mapped region of a buffer, or in an SVM or USM
allocation, and the command goes past the end of that. Few drivers check a pointer's length, so the
bytes land in whatever comes next, and the crash may come many calls later.

    void *staging = clEnqueueMapBuffer(queue, pinned, ..., 0, count, ...);
    clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * sizeof(float), staging, ...);

The trace does not show how long the program's own memory is, so overruns of that go unseen. So do
those of a mapped image or `CL_MEM_USE_HOST_PTR` buffer.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<TransferOverrun>::default(),
};

#[derive(Default)]
struct TransferOverrun {
    /// Whether the trace shows the end of any memory.
    has_rooms: bool,
    /// By the call, which the driver may yet refuse.
    open: FxHashMap<u64, Overrun>,
}

/// Memory whose end the trace shows.
struct Room {
    bytes: Range<u64>,
    object: ObjectId,
    made_by: CallRef,
}

struct Overrun {
    touched: Range<u64>,
    usage: Use,
    room: Room,
}

/// The memory that a command names by its address.
fn by_address(function: &Function) -> impl Iterator<Item = &Region> {
    function.regions.iter().filter(|region| {
        function.params[region.base].shape.ty != Type::Scalar(Scalar::Handle(Kind::Mem))
    })
}

fn host_bytes(map: &Map) -> Range<u64> {
    map.pointer..map.pointer.saturating_add(map.access.extent.bytes())
}

fn allocation_at(view: View<'_>, address: u64) -> Option<Room> {
    let objects = &view.model.objects;
    let object = objects.get(objects.find(Kind::Svm, address)?)?;
    let bytes = object.address..object.address.saturating_add(object.mem()?.size?);
    Some(Room { bytes, object: object.id, made_by: object.created? })
}

impl Overrun {
    fn describe(&self, finding: &mut Finding, view: View<'_>, call: &Call) {
        let Overrun { touched, room: Room { bytes, object, made_by }, .. } = self;
        let (verb, place) = match object.kind {
            Kind::Svm => ("made", object.to_string()),
            _ => ("mapped", format!("the mapped region of {object}")),
        };
        let length = plural(touched.end - touched.start, "byte");
        let action = match self.usage {
            Use::Reads => format!("reads {length} from"),
            Use::Writes => format!("writes {length} into"),
            _ => format!("maps {length} of"),
        };
        let left = bytes.end - touched.start;
        let size = bytes.end - bytes.start;
        let left = plural(left, "byte");
        let size = plural(size, "byte");
        let function = &call.function.name;
        let maker = &made_by.function.name;
        let start = bytes.start;
        finding
            .says(format!("{function} {action} {place}, which ends after {left}"))
            .call(call, view.show(call))
            .call(*made_by, format!("{maker} {verb} {object}: {size} at {start:#x}"))
            .cause(
                Fault::Program.in_words(
                    "the program; a pointer must have room for all that the command touches",
                ),
            )
            .advise(format!("make {place} as long as the transfer, or transfer less"));
    }
}

/// The buffer that is mapped, if the memory is the driver's and so ends with the map.
fn drivers_buffer(model: &Model, map: &Map) -> Option<ObjectId> {
    let storage = model.objects.get(map.access.storage?)?;
    let object = model.mapped_object(map)?;
    let is_drivers = storage.id.kind == Kind::Mem
        && storage.mem()?.flags & CL_MEM_USE_HOST_PTR == 0
        && object.mem()?.image.is_none();
    is_drivers.then_some(object.id)
}

/// The mapped region that `touched` begins in, if it ends outside all of them.
fn map_too_short(view: View<'_>, touched: &Range<u64>) -> Option<Room> {
    let model = view.model;
    let mut near = model.maps.near(touched.start, Pairing::LeavingMost);
    let (nearest, object) = near.find_map(|map| Some((map, drivers_buffer(model, map)?)))?;
    let mut bytes = host_bytes(nearest);
    // A checkpoint may have lost the map that goes on from there.
    if touched.start >= bytes.end || touched.end <= bytes.end || model.program.kept_partly {
        return None;
    }
    // Other maps may surround it, or go on where it ends.
    view.reader.spend(16 * model.maps.count());
    for other in model.maps.all(Pairing::LeavingMost) {
        if other.pointer <= bytes.end && drivers_buffer(model, other).is_some() {
            bytes.end = bytes.end.max(host_bytes(other).end);
        }
    }
    Some(Room { bytes, object, made_by: nearest.call })
}

fn overrun(view: View<'_>, call: &Call, region: &Region) -> Option<Overrun> {
    let pointer = call.at(region.base).number()?;
    let touched = view.model.extent(call, region)?.moved_by(pointer).span();
    let room = allocation_at(view, touched.start).or_else(|| map_too_short(view, &touched))?;
    let overruns = room.bytes.contains(&touched.start) && touched.end > room.bytes.end;
    overruns.then_some(Overrun { touched, usage: region.usage, room })
}

impl Rule for TransferOverrun {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Created(Kind::Svm) | Topic::Checkpoint)
            || matches!(topic, Topic::Enqueued(f) if f.role == Role::Map)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        match topic {
            // On entry, since the process may die in the call.
            Topic::Enter(f) => f.enqueues && by_address(f).next().is_some(),
            Topic::Enqueued(f) => f.role == Role::Unmap,
            _ => false,
        }
    }

    fn is_engaged(&self) -> bool {
        self.has_rooms
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enter(call) => {
                let mut regions = by_address(call.function);
                if let Some(overrun) = regions.find_map(|region| overrun(cx.view, call, region)) {
                    self.open.insert(call.seq, overrun);
                    cx.await_outcome(call);
                }
            }
            _ => self.has_rooms = cx.model.objects.has_had(Kind::Svm) || !cx.model.maps.is_empty(),
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        if let Some(overrun) = self.open.remove(&call.seq).filter(|_| !call.failed()) {
            cx.report(Error, call, |finding, view| overrun.describe(finding, view, call));
        }
    }
}
