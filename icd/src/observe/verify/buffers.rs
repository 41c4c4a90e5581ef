//! The buffers that a kernel may be given, and what else writes to them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR};
use cltap_api::{Function, Kind, Role, Use, arg, id};
use cltap_core::call::{Call, Hook, Object, lock};
use cltap_core::state::commands::after_end;
use cltap_core::state::objects::{self, Tag};
use cltap_core::state::{EventRequest, Reference};
use rustc_hash::FxHashMap;

use super::guards;

/// Stands for a writer that no queue orders, such as the host while the buffer is mapped.
const NO_QUEUE: u64 = 0;

pub struct Buffer {
    handle: u64,
    pub size: u64,
    pub guard: u64,
    /// The guard has been found changed, and tells nothing more.
    pub is_overrun: AtomicBool,
    /// Only for a buffer that kernels must not write.
    pub writes: Option<Mutex<Writes>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    begun: u64,
    ended: u64,
}

impl Tally {
    pub fn is_idle(self) -> bool {
        self.begun == self.ended
    }
}

/// The legal writes to a buffer.
#[derive(Default)]
pub struct Writes {
    /// The calls that enqueue them.
    pub calls: Tally,
    by_queue: FxHashMap<u64, Tally>,
}

impl Writes {
    /// Those that are not on this in-order queue.
    pub fn apart_from(&self, queue: Option<u64>) -> Tally {
        let others = self.by_queue.iter().filter(|entry| Some(*entry.0) != queue);
        others.fold(Tally::default(), |sum, (_, tally)| Tally {
            begun: sum.begun + tally.begun,
            ended: sum.ended + tally.ended,
        })
    }

    fn on(&mut self, queue: u64) -> &mut Tally {
        self.by_queue.entry(queue).or_default()
    }
}

impl Buffer {
    fn count(&self, count: impl FnOnce(&mut Writes)) {
        if let Some(writes) = &self.writes {
            count(&mut lock(writes));
        }
    }
}

/// A sub-buffer has its parent's.
static BUFFERS: Tag<Arc<Buffer>> = Tag::new();

/// If the program holds this buffer or sub-buffer, the whole buffer and a reference to it.
pub fn hold(handle: u64) -> Option<(Arc<Buffer>, Reference)> {
    objects::get(handle).filter(|known| known.is_programs())?;
    let buffer = BUFFERS.get(handle)?;
    // SAFETY: the program holds it, or a sub-buffer of it.
    let mem = unsafe { Object::new(Kind::Mem, buffer.handle) }?;
    Some((buffer, Reference::retain(mem)))
}

/// From now on, the buffer may change at any time.
fn distrust(mem: u64) {
    if let Some(buffer) = BUFFERS.get(mem) {
        buffer.count(|writes| writes.on(NO_QUEUE).begun += 1);
    }
}

pub struct Buffers;

impl Hook for Buffers {
    /// A write to a read-only buffer.
    type Kept = Option<(Arc<Buffer>, EventRequest)>;

    fn wants(&self, function: &Function) -> bool {
        use id::*;
        function.makes(Kind::Mem)
            || function.mem_regions().any(|region| region.usage != Use::Reads)
            || [clEnqueueUnmapMemObject, clEnqueueNativeKernel, clEnqueueMigrateMemObjects]
                .contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) -> Self::Kept {
        call.items(arg::mem_list).chain(call.items(arg::mem_objects)).for_each(distrust);
        let region = call.function().mem_regions().find(|region| region.usage != Use::Reads);
        let mem = region.map_or(call.get(arg::memobj), |region| call.at(region.base));
        let buffer = BUFFERS.get(mem).filter(|buffer| buffer.writes.is_some())?;
        if !call.function().enqueues {
            distrust(mem);
            return None;
        }
        buffer.count(|writes| {
            writes.calls.begun += 1;
            writes.on(call.get(arg::command_queue)).begun += 1;
        });
        Some((buffer, EventRequest::new(call)))
    }

    fn after(&self, call: &mut Call<'_>, write: Self::Kept) {
        if let Some((buffer, request)) = write {
            let event = request.take(call);
            count_write(call, buffer, event);
        } else if let Some(mem) = call.made()
            && let Some(buffer) = new_buffer(call)
        {
            BUFFERS.put(mem, buffer);
        }
    }
}

fn new_buffer(call: &Call<'_>) -> Option<Arc<Buffer>> {
    if call.id() == id::clCreateSubBuffer {
        return BUFFERS.get(call.get(arg::buffer));
    }
    if let Some(source) = call.image_source() {
        distrust(source.handle());
    }
    let flags = call.get(arg::flags);
    // The program may free its own memory as soon as its own commands are over.
    if !guards::makes_buffer(call.function()) || flags & CL_MEM_USE_HOST_PTR != 0 {
        return None;
    }
    Some(Arc::new(Buffer {
        handle: call.returned(),
        size: call.get(arg::size),
        guard: guards::length(call),
        is_overrun: AtomicBool::new(false),
        writes: (flags & CL_MEM_READ_ONLY != 0).then(Mutex::default),
    }))
}

/// `event` is `None` if the driver has refused the write.
fn count_write(call: &Call<'_>, buffer: Arc<Buffer>, event: Option<Reference>) {
    let queue = call.get(arg::command_queue);
    buffer.count(|writes| {
        match call.role() {
            _ if event.is_none() => writes.on(queue).ended += 1,
            Role::Map => writes.on(NO_QUEUE).begun += 1,
            Role::Unmap => writes.on(NO_QUEUE).ended += 1,
            _ => {}
        }
        writes.calls.ended += 1;
    });
    if let Some(event) = event {
        after_end(queue, event, move |_| buffer.count(|writes| writes.on(queue).ended += 1));
    }
}
