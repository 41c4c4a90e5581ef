//! The buffers that data passes through, and the queue that fills new images.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Extent, Role, id};
use dashmap::DashMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::layout::Layout;
use super::probes::{self, Lent, VIEW_FLAGS, works_in_host_memory};
use crate::below::Below;
use crate::driver::Alive;
use crate::fixes::support::{Chain, Owned, in_callback, lock, waits};
use crate::hook::Call;

const MAX_POOLED_BUFFERS: usize = 16;
const MAX_POOLED_BYTES: u64 = 256 << 20;
const MAX_TRIED_LAYOUTS: usize = 1024;

/// What [`Contexts::follow`] takes.
pub const FUNCTIONS: [usize; 5] = [
    id::clCreateContext,
    id::clCreateContextFromType,
    id::clRetainContext,
    id::clReleaseContext,
    id::clGetContextInfo,
];

struct Pooled {
    /// Chains that have not ended share it.
    buffer: Arc<Owned>,
    size: u64,
    /// The queue of those chains.
    queue: Alive,
}

/// A format, and the width, rows, row pitch and slice pitch.
type Shape = ([u32; 2], [u64; 4]);

pub struct Staging {
    context: Alive,
    below: Below,
    /// The program's.
    references: AtomicU32,
    pub works_in_host_memory: bool,
    queue: Mutex<Option<Arc<Owned>>>,
    /// Oldest first.
    pool: Mutex<Vec<Pooled>>,
    tried: Mutex<FxHashMap<Shape, Option<Lent>>>,
}

/// The contexts that the program holds. What we keep would keep any other alive.
#[derive(Default)]
pub struct Contexts(DashMap<u64, Arc<Staging>, FxBuildHasher>);

impl Contexts {
    fn held(&self, context: u64) -> Option<Arc<Staging>> {
        self.0.get(&context).map(|staging| staging.clone())
    }

    pub fn get(&self, context: Alive, call: &Call<'_>) -> Arc<Staging> {
        self.held(context.handle()).unwrap_or_else(|| Staging::new(context, call, false))
    }

    pub fn follow(&self, call: &mut Call<'_>) {
        if matches!(call.function.id, id::clCreateContext | id::clCreateContextFromType) {
            call.forward();
            if call.succeeded() {
                // SAFETY: the driver has just made it, and the entry goes before it does.
                let context = unsafe { Alive::new(call.returned) };
                let staging = Staging::new(context, call, works_in_host_memory(context));
                self.0.insert(call.returned, staging);
            }
            return;
        }
        if let Some(staging) = self.held(call.args[0]) {
            match call.function.role {
                Role::Retain => _ = staging.references.fetch_add(1, Ordering::Relaxed),
                Role::Release if staging.references.fetch_sub(1, Ordering::AcqRel) == 1 => {
                    self.0.remove(&call.args[0]);
                }
                // Some drivers count a context's objects among its references.
                Role::Other if call.args[1] == u64::from(CL_CONTEXT_REFERENCE_COUNT) => {
                    let queue = lock(&staging.queue).take();
                    let pool = std::mem::take(&mut *lock(&staging.pool));
                    drop((queue, pool));
                }
                _ => {}
            }
        }
        call.forward();
    }
}

impl Staging {
    fn new(context: Alive, call: &Call<'_>, works_in_host_memory: bool) -> Arc<Staging> {
        let (below, references) = (call.below(), 1.into());
        let (queue, pool, tried) = Default::default();
        Arc::new(Staging { context, below, references, works_in_host_memory, queue, pool, tried })
    }

    /// See [`probes::lend_rows`]. Each layout is tried once, since pitch bugs depend on
    /// it; a few rows or slices are enough.
    pub fn lend_rows(&self, format: [u32; 2], host: &Extent) -> Option<Lent> {
        let sample = match host.slices {
            1 => Extent { rows: host.rows.min(3), slice_pitch: 0, ..*host },
            _ => Extent { slices: 2, ..*host },
        };
        let shape = (format, [sample.width, sample.rows, sample.row_pitch, sample.slice_pitch]);
        let known = lock(&self.tried).get(&shape).copied();
        if known.is_some() || in_callback() {
            return known?;
        }
        let found = probes::lend_rows(self.context, format, sample);
        let mut tried = lock(&self.tried);
        if tried.len() == MAX_TRIED_LAYOUTS {
            tried.clear();
        }
        tried.insert(shape, found);
        found
    }

    /// # Safety
    /// `args` must be valid for the function `create`, after its context.
    unsafe fn own(&self, create: usize, args: &[u64], release: usize) -> Result<Owned, i32> {
        let args = [&[self.context.handle()], args].concat();
        // SAFETY: passed on.
        unsafe { Owned::new(self.below, create, &args, release) }
    }

    /// A queue that none of the program's commands can hold up.
    pub fn queue(&self) -> Result<Arc<Owned>, i32> {
        if let Some(queue) = lock(&self.queue).clone() {
            return Ok(queue);
        }
        let devices = self.context.devices_of_context();
        let has_images = |device: &Alive| {
            device.ask(id::clGetDeviceInfo, CL_DEVICE_IMAGE_SUPPORT).value() == Some(CL_TRUE)
        };
        let device = devices.into_iter().find(has_images).ok_or(CL_INVALID_OPERATION)?.handle();
        // SAFETY: the device is the context's.
        let queue =
            unsafe { self.own(id::clCreateCommandQueue, &[device], id::clReleaseCommandQueue) };
        let queue = Arc::new(queue?);
        Ok(lock(&self.queue).get_or_insert_with(|| queue.clone()).clone())
    }

    pub fn lease(&self) -> Lease<'_> {
        Lease { staging: self, taken: Vec::new() }
    }
}

/// The buffers of one transfer, which no other gets until all of its commands are enqueued.
pub struct Lease<'a> {
    staging: &'a Staging,
    taken: Vec<Pooled>,
}

/// Clover's commands do not keep their memory objects alive.
fn kept_by(chain: &Chain, view: Owned) -> u64 {
    let handle = view.handle();
    chain.keep(view);
    handle
}

impl Lease<'_> {
    /// A buffer that is these bytes of the host, where the device allows that.
    pub fn view(&self, chain: &Chain, host: &Extent) -> Option<u64> {
        let args = [VIEW_FLAGS, host.size(), host.offset];
        // SAFETY: the program lends the memory until the command ends, and then nothing uses it.
        let create =
            || unsafe { self.staging.own(id::clCreateBuffer, &args, id::clReleaseMemObject) };
        Some(kept_by(chain, self.staging.works_in_host_memory.then(create)?.ok()?))
    }

    /// A 2D image that is these rows of the host, where the driver is seen to find them there.
    pub fn image_view(
        &self,
        chain: &Chain,
        format: [u32; 2],
        pixels_in_row: u64,
        host: &Extent,
    ) -> Option<u64> {
        let staging = self.staging;
        if !staging.works_in_host_memory || staging.lend_rows(format, host)? != Lent::InPlace {
            return None;
        }
        let format = format.as_ptr() as u64;
        let args = [VIEW_FLAGS, format, pixels_in_row, host.rows, host.row_pitch, host.offset];
        // SAFETY: as for `view`. The driver takes no copy, so it leaves the last row's gap alone.
        let view = unsafe { staging.own(id::clCreateImage2D, &args, id::clReleaseMemObject) };
        Some(kept_by(chain, view.ok()?))
    }

    pub fn buffer(&mut self, chain: &Chain, size: u64) -> Result<u64, i32> {
        let (queue, in_order) = (chain.queue(), !waits::is_out_of_order(chain.queue()));
        // So a burst of transfers on an in-order queue takes one buffer.
        let is_free = |pooled: &Pooled| {
            Arc::strong_count(&pooled.buffer) == 1 || (in_order && pooled.queue == queue)
        };
        let mut pool = lock(&self.staging.pool);
        let fitting = pool.iter().enumerate().filter(|(_, p)| p.size >= size && is_free(p));
        let found = fitting.min_by_key(|(_, pooled)| pooled.size).map(|(at, _)| at);
        let found = found.map(|at| pool.remove(at));
        drop(pool);
        let pooled = match found {
            Some(pooled) => Pooled { queue, ..pooled },
            None => {
                let args = [CL_MEM_READ_WRITE, size];
                // SAFETY: a plain buffer.
                let made =
                    unsafe { self.staging.own(id::clCreateBuffer, &args, id::clReleaseMemObject) };
                Pooled { buffer: Arc::new(made?), size, queue }
            }
        };
        chain.keep(pooled.buffer.clone());
        let handle = pooled.buffer.handle();
        self.taken.push(pooled);
        Ok(handle)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let (mut surplus, mut pool) = (Vec::new(), lock(&self.staging.pool));
        pool.append(&mut self.taken);
        while pool.len() > MAX_POOLED_BUFFERS
            || pool.iter().map(|pooled| pooled.size).sum::<u64>() > MAX_POOLED_BYTES
        {
            surplus.push(pool.remove(0));
        }
        drop(pool);
    }
}
