//! The buffers that a kernel may be given: which are alive, and what else writes to them.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_MEM_READ_ONLY, CL_MEM_USE_HOST_PTR};
use cltap_api::{Function, Role, Use, id};
use rustc_hash::FxHashMap;

use super::guards;
use crate::driver::Alive;
use crate::fixes::support::{
    Counts, after_end, forward_for_event, handles, lock, makes_mem, mem_regions,
};
use crate::hook::{Call, Hook};

/// Stands for a writer that no queue orders, such as the host while the buffer is mapped.
const NO_QUEUE: u64 = 0;

pub struct Buffer {
    pub mem: Alive,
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

#[derive(Default)]
pub struct Buffers {
    /// Each handle that the program holds. A sub-buffer stands for its parent.
    held: Counts<Arc<Buffer>>,
}

impl Hook for Buffers {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        makes_mem(function)
            || mem_regions(function).any(|region| region.usage != Use::Reads)
            || [
                clRetainMemObject,
                clReleaseMemObject,
                clEnqueueUnmapMemObject,
                clEnqueueNativeKernel,
                clEnqueueMigrateMemObjects,
            ]
            .contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        match call.function.id {
            id::clRetainMemObject => self.held.retain(call.args[0]),
            id::clReleaseMemObject => self.held.release(call.args[0]),
            id::clEnqueueNativeKernel => call.items(5).for_each(|mem| self.distrust(mem)),
            id::clEnqueueMigrateMemObjects => call.items(2).for_each(|mem| self.distrust(mem)),
            _ if makes_mem(call.function) => return self.create(call),
            _ => return self.write(call),
        }
        call.forward();
    }
}

impl Buffers {
    pub fn get(&self, mem: u64) -> Option<Arc<Buffer>> {
        self.held.read(mem, Arc::clone)
    }

    /// From now on, the buffer may change at any time.
    fn distrust(&self, mem: u64) {
        self.get(mem).inspect(|buffer| buffer.count(|writes| writes.on(NO_QUEUE).begun += 1));
    }

    fn create(&self, call: &mut Call<'_>) {
        call.forward();
        let (mem, flags) = (call.returned, call.get("flags"));
        let buffer = match call.function.id {
            _ if !call.succeeded() => None,
            id::clCreateSubBuffer => self.get(call.args[0]),
            // The program may free its own memory as soon as its own commands are over.
            _ if guards::makes_buffer(call.function) && flags & CL_MEM_USE_HOST_PTR == 0 => {
                Some(Arc::new(Buffer {
                    // SAFETY: it is used only while the program holds it, or a sub-buffer of it.
                    mem: unsafe { Alive::new(mem) },
                    size: call.get("size"),
                    guard: guards::length(call),
                    is_overrun: AtomicBool::new(false),
                    writes: (flags & CL_MEM_READ_ONLY != 0).then(Mutex::default),
                }))
            }
            _ => {
                handles::image_source(call).inspect(|source| self.distrust(source.1));
                None
            }
        };
        match buffer {
            Some(buffer) => self.held.insert(mem, buffer),
            None => self.held.remove(mem),
        }
    }

    fn write(&self, call: &mut Call<'_>) {
        let region = mem_regions(call.function).find(|region| region.usage != Use::Reads);
        let (role, queue, mem) =
            (call.function.role, call.args[0], call.args[region.map_or(1, |region| region.base)]);
        let Some(buffer) = self.get(mem).filter(|buffer| buffer.writes.is_some()) else {
            return call.forward();
        };
        if !call.function.enqueues {
            self.distrust(mem);
            return call.forward();
        }
        buffer.count(|writes| {
            writes.calls.begun += 1;
            writes.on(queue).begun += 1;
        });
        let event = forward_for_event(call, Call::forward);
        buffer.count(|writes| {
            let done = u64::from(event.is_some());
            match role {
                Role::Map => writes.on(NO_QUEUE).begun += done,
                Role::Unmap => writes.on(NO_QUEUE).ended += done,
                _ => {}
            }
            writes.on(queue).ended += 1 - done;
            writes.calls.ended += 1;
        });
        if let Some(event) = event {
            after_end(queue, event, move |_| buffer.count(|writes| writes.on(queue).ended += 1));
        }
    }
}
