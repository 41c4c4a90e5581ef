//! The buffers that data passes through, and the queue that fills new images.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Extent, arg, id};
use cltap_core::call::{Call, Object, Release, Route, in_callback, lock};
use cltap_core::state::Reference;
use cltap_core::state::objects::Tag;
use rustc_hash::FxHashMap;

use super::trials::{self, Lent};
use crate::support::Chain;

const MAX_POOLED_BUFFERS: usize = 16;
const MAX_POOLED_BYTES: u64 = 256 << 20;
const MAX_TRIED_LAYOUTS: usize = 1024;

/// What [`follow_context`] takes.
pub const FUNCTIONS: [usize; 4] =
    [id::clCreateContext, id::clCreateContextFromType, id::clReleaseContext, id::clGetContextInfo];

struct Pooled {
    /// Chains that have not ended share it.
    buffer: Reference,
    size: u64,
    /// The handle of those chains' queue.
    queue: u64,
}

/// A format, and the width, rows, row pitch and slice pitch.
type Shape = ([u32; 2], [u64; 4]);

/// What is kept for one context.
#[derive(Default)]
pub struct Staging {
    pub works_in_host_memory: bool,
    queue: Mutex<Option<Reference>>,
    /// Oldest first.
    pool: Mutex<Vec<Pooled>>,
    tried: Mutex<FxHashMap<Shape, Option<Lent>>>,
}

/// Only on contexts that the program holds. What we keep would keep any other alive.
static STAGING: Tag<Arc<Staging>> = Tag::new();

pub fn follow_context(call: &mut Call<'_>) {
    let subject = call.get(arg::context);
    if call.release == Release::Last {
        STAGING.take(subject);
    } else if call.asks_for(CL_CONTEXT_REFERENCE_COUNT)
        && let Some(staging) = STAGING.get(subject)
    {
        // Some drivers count a context's objects among its references.
        staging.release_objects();
    }
    call.forward();
    if let Some(context) = call.made() {
        let works_in_host_memory = trials::works_in_host_memory(context);
        STAGING.put(context, Arc::new(Staging { works_in_host_memory, ..Staging::default() }));
    }
}

impl Staging {
    pub fn of(context: Object<'_>) -> Arc<Staging> {
        STAGING.get(context.handle()).unwrap_or_default()
    }

    fn release_objects(&self) {
        let queue = lock(&self.queue).take();
        drop(queue);
        let pool = std::mem::take(&mut *lock(&self.pool));
        drop(pool);
    }

    /// See [`trials::lend_rows`]. Each layout is tried once, since pitch bugs depend on
    /// it; a few rows or slices are enough.
    pub fn lend_rows(&self, context: Object<'_>, format: [u32; 2], host: &Extent) -> Option<Lent> {
        let sample = match host.slices {
            1 => Extent { rows: host.rows.min(3), slice_pitch: 0, ..*host },
            _ => Extent { slices: 2, ..*host },
        };
        let shape = (format, [sample.width, sample.rows, sample.row_pitch, sample.slice_pitch]);
        if let Some(&known) = lock(&self.tried).get(&shape) {
            return known;
        }
        if in_callback() {
            return None;
        }
        let found = trials::lend_rows(context, format, sample);
        let mut tried = lock(&self.tried);
        if tried.len() == MAX_TRIED_LAYOUTS {
            tried.clear();
        }
        tried.insert(shape, found);
        found
    }

    /// A queue that none of the program's commands can hold up.
    pub fn queue(&self, route: Route, context: Object<'_>) -> Result<Reference, i32> {
        if let Some(queue) = lock(&self.queue).clone() {
            return Ok(queue);
        }
        let device = context.device_with_images().ok_or(CL_INVALID_OPERATION)?;
        let new = Reference::new_queue(route, context, device)?;
        let queue = lock(&self.queue).get_or_insert_with(|| new.clone()).clone();
        Ok(queue)
    }

    pub fn lease(&self) -> Lease<'_> {
        Lease { staging: self, taken: Vec::new() }
    }

    /// The smallest buffer of at least this size that commands in `queue` may use.
    fn take_from_pool(&self, queue: Object<'_>, size: u64) -> Option<Pooled> {
        let is_in_order = !queue.is_out_of_order();
        // So a burst of transfers on an in-order queue takes one buffer.
        let is_free = |pooled: &Pooled| {
            !pooled.buffer.is_shared() || (is_in_order && pooled.queue == queue.handle())
        };
        let mut pool = lock(&self.pool);
        let fitting = pool.iter().enumerate().filter(|(_, one)| one.size >= size && is_free(one));
        let (position, _) = fitting.min_by_key(|(_, one)| one.size)?;
        Some(pool.remove(position))
    }
}

/// The buffers of one transfer, which no other gets until all of its commands are enqueued.
pub struct Lease<'a> {
    pub staging: &'a Staging,
    taken: Vec<Pooled>,
}

impl Lease<'_> {
    /// The handle of a buffer that the chain keeps.
    pub fn buffer(&mut self, chain: &Chain<'_>, size: u64) -> Result<u64, i32> {
        let queue = chain.queue().handle();
        let pooled = match self.staging.take_from_pool(chain.queue(), size) {
            Some(pooled) => Pooled { queue, ..pooled },
            None => {
                let buffer = Reference::new_buffer(chain.route(), chain.context()?, size)?;
                Pooled { buffer, size, queue }
            }
        };
        let handle = chain.keep_object(pooled.buffer.clone());
        self.taken.push(pooled);
        Ok(handle)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut surplus = Vec::new();
        let mut pool = lock(&self.staging.pool);
        pool.append(&mut self.taken);
        while pool.len() > MAX_POOLED_BUFFERS
            || pool.iter().map(|pooled| pooled.size).sum::<u64>() > MAX_POOLED_BYTES
        {
            surplus.push(pool.remove(0));
        }
        drop(pool);
        drop(surplus);
    }
}
