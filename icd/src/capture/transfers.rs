//! What each command takes from host memory and leaves there.

use std::sync::Mutex;

use cltap_api::cl::CL_MAP_READ;
use cltap_api::{Extent, Function, Role, Use, arg, id};
use cltap_core::call::{Call, Hook, lock};
use cltap_core::state::commands::{self, Command, When};
use cltap_core::state::{EventRequest, Learned, host_bytes, mapped_bytes, objects, queue_handle};

use super::allocations::Owner;
use super::host::sample;
use super::pending::{Awaited, Results, Written};
use super::{Capture, live_mem, missing};

/// Only this many sources are sampled between two waits.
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

pub struct Enqueue {
    results: Results,
    /// The memory objects to read after the command.
    snapshots: Vec<u64>,
    /// The tracker's number from right before it.
    began: u64,
    request: EventRequest,
}

fn leaves_data(call: &Call<'_>, results: &Results) -> bool {
    results.written.is_some() || call.role() == Role::Map || !results.allocations.is_empty()
}

impl Hook for Commands {
    type Kept = Option<Enqueue>;

    fn wants(&self, function: &Function) -> bool {
        function.enqueues
    }

    fn before(&self, call: &mut Call<'_>) -> Option<Enqueue> {
        let capture = self.0;
        let allocations = capture.before_use(call);
        capture.note_inputs(call);
        let read = capture.host_extent(call, Use::Writes);
        let results = Results {
            written: read.map(|extent| Written { extent, is_kept: true }),
            allocations,
            before: read.filter(|_| !call.blocks()).and_then(sample).map(Box::new),
        };
        let snapshots = capture.snapshots_before(call);
        let needs_event = (leaves_data(call, &results) && !call.blocks()) || !snapshots.is_empty();
        let request = if needs_event { EventRequest::new(call) } else { EventRequest::default() };
        Some(Enqueue { results, snapshots, began: commands::now(), request })
    }

    fn after(&self, call: &mut Call<'_>, enqueue: Option<Enqueue>) {
        let capture = self.0;
        let Some(Enqueue { mut results, snapshots, began, request }) = enqueue else { return };
        let event = request.take(call);
        if !call.succeeded() {
            return capture.after_use(&results.allocations, None);
        }
        results.written = results.written.or_else(|| capture.mapped(call));
        if let Some(written) = results.written {
            capture.pending.overwrite(&written.extent);
        }
        if let Some(event) = event.clone().filter(|_| leaves_data(call, &results)) {
            let awaited = Awaited::new(capture, results);
            let command = Command::new(queue_handle(call), event, When::BeforeKnown, awaited);
            command.enqueued_by(call, began).follow();
        } else {
            if let Some(written) = results.written.filter(|written| written.is_kept) {
                capture.note_loaded(None, written.extent);
            }
            capture.after_use(&results.allocations, None);
        }
        if let Some(event) = event {
            snapshots.into_iter().for_each(|mem| _ = capture.snapshot(call, mem, Some(&event)));
        }
    }
}

impl Capture {
    /// The plain or mapped host memory that the call's command reads or writes.
    fn host_extent(&self, call: &Call<'_>, usage: Use) -> Option<Extent> {
        let region = call.function().host_region(usage)?;
        let address = Some(call.at(region.base)).filter(|&address| address != 0)?;
        let extent = host_bytes(call, usage)?;
        // The driver will refuse to move more than the object holds.
        if live_mems(call).any(|mem| extent.bytes() > mem.size) {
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
        if call.id() == id::clEnqueueNativeKernel {
            missing("a native kernel, which is the program's own code");
        } else if call.role() == Role::Unmap {
            self.unmapped(
                call.get(arg::memobj),
                call.get(arg::mapped_ptr) | call.get(arg::svm_ptr),
            );
        } else if let Some(extent) = self.host_extent(call, Use::Reads) {
            self.note_stored(extent);
            // Kernels change an object's own host memory, and that is no rewriting by the program.
            let holds_source = |mem: objects::Mem| {
                mem.host_ptr != 0 && extent.offset.wrapping_sub(mem.host_ptr) < mem.size
            };
            if live_mems(call).any(holds_source) {
                return;
            }
            let mut sources = lock(&self.transfers.sources);
            sources.retain(|source| source.0 != extent);
            if !call.blocks() && sources.len() < MAX_SOURCES {
                sources.extend(sample(extent).map(|bytes| (extent, bytes)));
            }
        }
    }

    /// Takes in a new mapping, and gives its memory.
    fn mapped(&self, call: &Call<'_>) -> Option<Written> {
        let extent = mapped_bytes(call)?;
        if self.allocations.owner(extent.offset).is_some_and(|owner| owner != Owner::Device) {
            return None;
        }
        let mem = call.function().mem_regions().next().map_or(0, |region| call.at(region.base));
        // The functions for SVM have other names for their parameters.
        let flags = call.get(arg::map_flags) | call.get(arg::flags);
        lock(&self.transfers.mappings).push(Mapping {
            mem,
            extent,
            writable: flags != CL_MAP_READ,
        });
        Some(Written { extent, is_kept: flags & CL_MAP_READ != 0 })
    }

    fn unmapped(&self, mem: u64, address: u64) {
        let mut mappings = lock(&self.transfers.mappings);
        let is_it = |mapping: &Mapping| mapping.mem == mem && mapping.extent.offset == address;
        let Some(position) = mappings.iter().rposition(is_it) else { return };
        let Mapping { extent, writable, .. } = mappings.remove(position);
        drop(mappings);
        if writable {
            self.note_stored(extent);
        }
        self.pending.overwrite(&extent);
    }
}

/// Those that the call's regions lie in.
fn live_mems(call: &Call<'_>) -> impl Iterator<Item = objects::Mem> {
    call.function().mem_regions().filter_map(|region| live_mem(call.at(region.base)))
}

/// A program that rewrites a pending write's source does so in a replay too.
pub struct Rewrites(pub &'static Capture);

impl Hook for Rewrites {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        Learned::can_come_from(function)
            || function.role == Role::SetStatus
            || [id::clReleaseCommandQueue, id::clReleaseContext].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.function().enqueues && !call.blocks() {
            return;
        }
        let mut sources = lock(&self.0.transfers.sources);
        if call.role() == Role::Callback {
            return sources.clear();
        }
        for (extent, before) in sources.iter_mut() {
            if let Some(now) = sample(*extent).filter(|now| now != before) {
                *before = now;
                self.0.note_stored(*extent);
            }
        }
        // From here on the program may know that a write is over, and reuse its source.
        if call.role() != Role::SetStatus {
            sources.clear();
        }
    }
}
