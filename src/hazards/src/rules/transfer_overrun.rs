use std::collections::BTreeMap;
use std::ops::Range;

use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::{Function, Region, Scalar, Type, Use};
use cltap_model::unmapped_pointer;

use super::prelude::*;
use crate::map::Map;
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

const MAX_MAPS: usize = 1 << 16;

#[derive(Default)]
struct TransferOverrun {
    /// By pointer and call: the maps of buffers whose memory is the driver's.
    maps: BTreeMap<(u64, u64), Map>,
    has_allocations: bool,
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
        let (left, size) = (bytes.end - touched.start, bytes.end - bytes.start);
        let (left, size) = (plural(left, "byte"), plural(size, "byte"));
        let (function, maker, start) = (&call.function.name, &made_by.function.name, bytes.start);
        finding
            .says(format!("{function} {action} {place}, which ends after {left}"))
            .call(call, view.show(call))
            .call(*made_by, format!("{maker} {verb} {object}: {size} at {start:#x}"))
            .cause("the program; a pointer must have room for all that the command touches")
            .advise(format!("make {place} as long as the transfer, or transfer less"));
    }
}

impl TransferOverrun {
    fn add(&mut self, view: View<'_>, map: Map) -> Option<()> {
        let storage = view.model.objects.get(map.access.storage?)?;
        let is_drivers = storage.id.kind == Kind::Mem
            && storage.mem()?.flags & CL_MEM_USE_HOST_PTR == 0
            && map.object(view)?.mem()?.image.is_none();
        if is_drivers && self.maps.len() < MAX_MAPS {
            self.maps.insert((map.pointer, map.call.seq), map);
        }
        Some(())
    }

    fn unmap(&mut self, view: View<'_>, call: &Call) -> Option<()> {
        let pointer = unmapped_pointer(call)?;
        let alike = self.maps.range((pointer, 0)..=(pointer, u64::MAX));
        // Of maps with one pointer, the trace cannot tell which ends; keep the longest.
        let length = |map: &Map| map.object(view).map(|_| map.access.extent.bytes());
        let ours =
            alike.inspect(|_| view.reader.spend(16)).filter(|(_, map)| length(map).is_some());
        let (&key, _) = ours.min_by_key(|(_, map)| length(map))?;
        self.maps.remove(&key).map(drop)
    }

    /// The mapped region that `touched` begins in, if it ends outside all of them.
    fn map_too_short(&self, view: View<'_>, touched: &Range<u64>) -> Option<Room> {
        let (_, nearest) = self.maps.range(..=(touched.start, u64::MAX)).next_back()?;
        let (object, mut bytes) = (nearest.object(view)?.id, host_bytes(nearest));
        if touched.start >= bytes.end || touched.end <= bytes.end {
            return None;
        }
        // Other maps may surround it, or go on where it ends.
        view.reader.spend(16 * self.maps.len());
        for other in self.maps.values().filter(|other| other.object(view).is_some()) {
            if other.pointer <= bytes.end {
                bytes.end = bytes.end.max(host_bytes(other).end);
            }
        }
        Some(Room { bytes, object, made_by: nearest.call })
    }

    fn overrun(&self, view: View<'_>, call: &Call, region: &Region) -> Option<Overrun> {
        let pointer = call.at(region.base).number()?;
        let touched = view.model.extent(call, region)?.moved_by(pointer).span();
        let room =
            allocation_at(view, touched.start).or_else(|| self.map_too_short(view, &touched))?;
        let overruns = room.bytes.contains(&touched.start) && touched.end > room.bytes.end;
        overruns.then_some(Overrun { touched, usage: region.usage, room })
    }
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
        self.has_allocations || !self.maps.is_empty()
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enter(call) => {
                let mut regions = by_address(call.function);
                if let Some(overrun) =
                    regions.find_map(|region| self.overrun(cx.view, call, region))
                {
                    self.open.insert(call.seq, overrun);
                    cx.await_outcome(call);
                }
            }
            Change::Enqueued { call, .. } if call.function.role == Role::Unmap => {
                self.unmap(cx.view, call);
            }
            Change::Enqueued { call, command } => {
                Map::new(call, command).and_then(|map| self.add(cx.view, map));
            }
            _ => self.has_allocations = cx.model.objects.has_had(Kind::Svm),
        }
    }

    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {
        if let Some(overrun) = self.open.remove(&call.seq).filter(|_| !call.failed()) {
            cx.report(Error, call, |finding, view| overrun.describe(finding, view, call));
        }
    }

    /// `use-while-mapped` keeps the maps.
    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        self.add(view, Map::from_fact(view, fact)?)
    }
}
