//! What each command takes from host memory and leaves there.

use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_MAP_READ, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE};
use cltap_api::{Arguments, Extent, Function, Role, Use, id};
use cltap_trace::Captured;

use super::allocations::Owner;
use super::host::sample;
use super::pending::{Probe, Work};
use super::{Capture, missing, note};
use crate::driver::Alive;
use crate::fixes::support::{forward_for_event, host_region, lock, mapped_pitches, queue_of};
use crate::hook::{Call, Hook};

/// Only this many sources are watched between two waits.
const MAX_SOURCES: usize = 64;

struct Mapping {
    /// The memory object; 0 for SVM.
    mem: u64,
    extent: Extent,
    writable: bool,
}

#[derive(Default)]
pub struct Transfers {
    /// Oldest first.
    mappings: Mutex<Vec<Mapping>>,
    /// The sources of non-blocking writes that the program cannot yet know to be over.
    sources: Mutex<Vec<(Extent, [u8; 128])>>,
}

pub struct Commands(pub &'static Capture);

impl Hook for Commands {
    fn wants(&self, function: &Function) -> bool {
        function.enqueues
    }

    fn around(&self, call: &mut Call<'_>) {
        let capture = self.0;
        let shared = capture.before_use(call);
        capture.note_inputs(call);
        let read = capture.host_extent(call, Use::Writes);
        let before = read.filter(|_| !call.blocks()).and_then(sample).map(Box::new);
        let snapshots = capture.snapshots_before(call);
        let leaves_data = read.is_some() || call.function.role == Role::Map || !shared.is_empty();
        let first_ticket = capture.pending.next_ticket();
        let event = if (leaves_data && !call.blocks()) || !snapshots.is_empty() {
            forward_for_event(call, Call::forward).map(Arc::new)
        } else {
            call.forward();
            None
        };
        if !call.succeeded() {
            return capture.after_use(call, &shared, None);
        }
        let writes = read.map(|extent| (extent, true)).or_else(|| capture.mapped(call));
        if let Some((extent, _)) = &writes {
            capture.pending.overwrite(extent);
        }
        match &event {
            Some(event) if leaves_data => {
                let queue = queue_of(call);
                let mem = call.get("buffer") | call.get("image");
                let mems = [mem, capture.objects.parent(mem)];
                let (event, work) =
                    (event.clone(), Work::Command { writes, allocations: shared, mems, before });
                let probe = Probe { event, follows: None, in_order: in_order(queue) };
                let announce = |ticket| note(call, Captured::Awaited { ticket });
                capture.pending.add(queue, first_ticket, probe, work, announce);
            }
            _ => {
                if let Some((extent, true)) = writes {
                    capture.note_loaded(call, None, extent);
                }
                capture.after_use(call, &shared, None);
            }
        }
        if let Some(event) = event {
            capture.snapshots_after(call, &snapshots, &event);
        }
    }
}

/// `queue` must have been accepted by the driver, or be 0.
pub fn in_order(queue: u64) -> bool {
    // SAFETY: the program holds it throughout its call.
    let queue = (queue != 0).then(|| unsafe { Alive::new(queue) });
    queue.and_then(|queue| queue.queue_has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) == Some(false)
}

impl Capture {
    /// The plain or mapped host memory that the call's command reads or writes.
    fn host_extent(&self, call: &Call<'_>, usage: Use) -> Option<Extent> {
        let region = host_region(call.function, usage)?;
        let address = Some(call.args[region.base]).filter(|&address| address != 0)?;
        let extent = region.extent(call)?.moved_by(address);
        // The driver will refuse to move more than the object holds.
        let sizes =
            call.function.regions.iter().filter_map(|r| self.objects.size(call.args[r.base]));
        if sizes.min().is_some_and(|size| extent.bytes() > size) {
            return None;
        }
        let is_mapped = || {
            let mappings = lock(&self.transfers.mappings);
            mappings.iter().any(|mapping| mapping.extent.span().contains(&address))
        };
        match self.allocations.owner(address) {
            None => Some(extent),
            Some(Owner::Device | Owner::DeviceOnCpu) => is_mapped().then_some(extent),
            Some(Owner::Both | Owner::FineGrained) => None,
        }
    }

    fn note_inputs(&self, call: &Call<'_>) {
        if call.function.id == id::clEnqueueNativeKernel {
            missing(call, "a native kernel, which is the program's own code");
        } else if call.function.role == Role::Unmap {
            let (mem, address) = (call.get("memobj"), call.get("mapped_ptr") | call.get("svm_ptr"));
            let mut mappings = lock(&self.transfers.mappings);
            let is_it = |mapping: &Mapping| (mapping.mem, mapping.extent.offset) == (mem, address);
            let Some(position) = mappings.iter().rposition(is_it) else { return };
            let Mapping { extent, writable, .. } = mappings.remove(position);
            drop(mappings);
            if writable {
                self.note_stored(call, extent);
            }
            self.pending.overwrite(&extent);
        } else if let Some(extent) = self.host_extent(call, Use::Reads) {
            self.note_stored(call, extent);
            // Kernels change an object's own host memory, and that is no rewriting by the program.
            let mut mems = call.function.regions.iter().map(|region| call.args[region.base]);
            if mems.any(|mem| self.objects.lives_at(mem, extent.offset)) {
                return;
            }
            let mut sources = lock(&self.transfers.sources);
            sources.retain(|source| source.0 != extent);
            if !call.blocks() && sources.len() < MAX_SOURCES {
                sources.extend(sample(extent).map(|bytes| (extent, bytes)));
            }
        }
    }

    /// Takes in a new mapping. Gives its memory, and whether the program is to read it.
    fn mapped(&self, call: &Call<'_>) -> Option<(Extent, bool)> {
        let region = call.function.regions.iter().find(|region| region.usage == Use::Maps)?;
        let (mem, address) = match call.returned {
            0 => (0, call.args[region.base]),
            address => (call.args[region.base], address),
        };
        let extent = match (call.image(region.base), region.region) {
            _ if self.allocations.owner(address).is_some_and(|o| o != Owner::Device) => None,
            (Some(image), Some(size)) => {
                let [row, slice] = mapped_pitches(call)?;
                image.in_host(call.triple(size)?, row, slice)
            }
            _ => Some(Extent::linear(0, call.get("size"))),
        };
        let (extent, flags) =
            (extent?.moved_by(address), call.get("map_flags") | call.get("flags"));
        let writable = flags != CL_MAP_READ;
        lock(&self.transfers.mappings).push(Mapping { mem, extent, writable });
        Some((extent, flags & CL_MAP_READ != 0))
    }

    /// A program that rewrites a pending write's source does so in a replay too.
    pub(super) fn note_rewritten_sources(&self, call: &Call<'_>) {
        for (extent, before) in lock(&self.transfers.sources).iter_mut() {
            if let Some(now) = sample(*extent).filter(|now| now != before) {
                *before = now;
                self.note_stored(call, *extent);
            }
        }
    }

    pub(super) fn forget_sources(&self) {
        lock(&self.transfers.sources).clear();
    }
}
