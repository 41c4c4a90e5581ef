//! The buffers that data passes through, and the queue that fills new images.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Extent, Kind, Role, id};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::layout::Layout;
use super::route::Direction;
use crate::below::Below;
use crate::driver::{self, Alive};
use crate::fixes::support::{Chain, Held, lock, waits};
use crate::hook::Call;

const MAX_POOLED_BUFFERS: usize = 16;
const MAX_POOLED_BYTES: u64 = 256 << 20;

/// What [`Contexts::follow`] takes.
pub const FUNCTIONS: [usize; 5] = [
    id::clCreateContext,
    id::clCreateContextFromType,
    id::clRetainContext,
    id::clReleaseContext,
    id::clGetContextInfo,
];

/// An object of ours. The trace shows its release, as it does its creation.
pub struct Owned {
    handle: u64,
    release: usize,
    below: Below,
}

impl Owned {
    pub fn object(&self) -> Alive {
        // SAFETY: callers use it while they have `self`.
        unsafe { Alive::new(self.handle) }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        _ = unsafe { self.below.call(self.release, &[self.handle]) };
    }
}

struct Pooled {
    /// Chains that have not ended share it.
    buffer: Arc<Owned>,
    size: u64,
    /// The queue of those chains.
    queue: Alive,
}

pub struct Staging {
    context: Alive,
    below: Below,
    /// The program's.
    references: AtomicU32,
    pub works_in_host_memory: bool,
    queue: Mutex<Option<Arc<Owned>>>,
    /// Oldest first.
    pool: Mutex<Vec<Pooled>>,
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

/// Whether a `CL_MEM_USE_HOST_PTR` buffer is the host's memory itself, however that is aligned. No
/// query tells, so this has the device change one, and looks.
fn works_in_host_memory(context: Alive) -> bool {
    const HALF: usize = 64;
    let [device] = context.ask(id::clGetContextInfo, CL_CONTEXT_DEVICES).objects()[..] else {
        return false;
    };
    let kind = device.ask(id::clGetDeviceInfo, CL_DEVICE_TYPE).value::<u64>();
    if kind.is_none_or(|kind| kind & CL_DEVICE_TYPE_CPU == 0) {
        return false;
    }
    let mut memory = vec![0_u8; 1 + 2 * HALF];
    memory[1..][..HALF].fill(1);
    let (context, half, odd) = (context.handle(), HALF as u64, memory.as_mut_ptr() as u64 + 1);
    // SAFETY: the context is alive, the objects are then ours, and the memory outlives them.
    unsafe {
        let create = |kind, id, args: &[u64]| Some(Held::adopt(kind, driver::create(id, args)?));
        let queue =
            create(Kind::Queue, id::clCreateCommandQueue, &[context, device.handle(), 0, 0]);
        let args = [context, CL_MEM_USE_HOST_PTR, 2 * half, odd, 0];
        let objects = queue.zip(create(Kind::Mem, id::clCreateBuffer, &args));
        let Some((queue, buffer)) = objects.as_ref().map(|(q, b)| (q.handle(), b.handle())) else {
            return false;
        };
        let mut first = 0_u8;
        let copy = [queue, buffer, buffer, 0, half, half, 0, 0, 0];
        // A blocking read, since some drivers' waits return early.
        let wait = [queue, buffer, 1, 0, 1, (&raw mut first) as u64, 0, 0, 0];
        driver::call(id::clEnqueueCopyBuffer, &copy) == 0
            && driver::call(id::clEnqueueReadBuffer, &wait) == 0
            && ((odd + 2 * half - 1) as *const u8).read_volatile() == 1
    }
}

impl Staging {
    fn new(context: Alive, call: &Call<'_>, works_in_host_memory: bool) -> Arc<Staging> {
        let (below, references, (queue, pool)) = (call.below(), 1.into(), Default::default());
        Arc::new(Staging { context, below, references, works_in_host_memory, queue, pool })
    }

    /// # Safety
    /// `args` must be valid for the function `create`, after its context.
    unsafe fn own(&self, create: usize, args: &[u64], release: usize) -> Result<Owned, i32> {
        // SAFETY: passed on.
        let handle =
            unsafe { self.below.call(create, &[&[self.context.handle()], args].concat()) }?;
        Ok(Owned { handle, release, below: self.below })
    }

    /// A queue that none of the program's commands can hold up.
    pub fn queue(&self) -> Result<Arc<Owned>, i32> {
        if let Some(queue) = lock(&self.queue).clone() {
            return Ok(queue);
        }
        let devices = self.context.ask(id::clGetContextInfo, CL_CONTEXT_DEVICES).objects();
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
        Lease { staging: self, view: None, taken: Vec::new() }
    }
}

/// The buffers of one transfer, which no other gets until all of its commands are enqueued.
pub struct Lease<'a> {
    staging: &'a Staging,
    view: Option<Owned>,
    taken: Vec<Pooled>,
}

impl Lease<'_> {
    /// A buffer that is these bytes of the host, where the device allows that.
    pub fn view(&mut self, host: &Extent, direction: Direction) -> Option<u64> {
        let access =
            if direction == Direction::ToHost { CL_MEM_WRITE_ONLY } else { CL_MEM_READ_ONLY };
        let args = [access | CL_MEM_USE_HOST_PTR, host.size(), host.offset];
        // SAFETY: the program lends the memory until the command ends, and then nothing uses it.
        let create =
            || unsafe { self.staging.own(id::clCreateBuffer, &args, id::clReleaseMemObject) };
        self.view = self.staging.works_in_host_memory.then(create)?.ok();
        self.view.as_ref().map(|view| view.handle)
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
        let handle = pooled.buffer.handle;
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
