//! Buffers of shadow memory, within a budget.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_COMPLETE, CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_MAX_MEM_ALLOC_SIZE};
use cltap_api::{calls, nulls};
use cltap_core::call::{Object, Route, WaitList, address_of, lock};
use cltap_core::state::Reference;
use rustc_hash::FxHashMap;

use super::twins::Target;

/// A context's shadows take at most this part of a device's memory.
const PARTS_OF_MEMORY: u64 = 4;

#[derive(Default)]
pub struct Shadows {
    /// By device. None of the program's commands can hold them up.
    queues: Mutex<FxHashMap<u64, Reference>>,
    bytes: Arc<AtomicU64>,
}

pub struct Shadow {
    pub buffer: Reference,
    pub size: u64,
    queue: Reference,
    /// Of the latest fill, until that is known to be complete.
    filled: Option<Reference>,
    all_bytes: Arc<AtomicU64>,
}

impl Shadows {
    /// The size of the largest shadow that can be had now.
    pub fn room(&self, device: Object<'_>) -> u64 {
        let limit = |name| device.info(name).value::<u64>().unwrap_or(0);
        let budget = limit(CL_DEVICE_GLOBAL_MEM_SIZE) / PARTS_OF_MEMORY;
        budget
            .saturating_sub(self.bytes.load(Ordering::Relaxed))
            .min(limit(CL_DEVICE_MAX_MEM_ALLOC_SIZE))
    }

    /// A shadow of zeros, if there is room.
    pub fn add(&self, target: Target<'_>, size: u64) -> Option<Shadow> {
        if size > self.room(target.device) {
            return None;
        }
        let queue = self.queue(target)?;
        let buffer = Reference::new_buffer(Route::DIRECT, target.context, size).ok()?;
        self.bytes.fetch_add(size, Ordering::Relaxed);
        let mut shadow =
            Shadow { buffer, size, queue, filled: None, all_bytes: self.bytes.clone() };
        shadow.fill(0..size, 0)?;
        Some(shadow)
    }

    pub fn queue(&self, Target { context, device }: Target<'_>) -> Option<Reference> {
        let known = lock(&self.queues).get(&device.handle()).cloned();
        known.or_else(|| {
            let new = Reference::new_queue(Route::DIRECT, context, device).ok()?;
            Some(lock(&self.queues).entry(device.handle()).or_insert(new.clone()).clone())
        })
    }
}

impl Shadow {
    pub fn fill(&mut self, range: Range<u64>, byte: u8) -> Option<()> {
        let pattern = [byte; 16];
        // Some drivers copy the pattern one at a time.
        let is_even = (range.start | range.end).is_multiple_of(pattern.len() as u64);
        let fill = calls::clEnqueueFillBuffer {
            buffer: self.buffer.handle(),
            pattern: address_of(&pattern),
            pattern_size: if is_even { pattern.len() as u64 } else { 1 },
            offset: range.start,
            size: range.end - range.start,
            ..nulls()
        };
        let queue = self.queue.object();
        // SAFETY: the buffer is held, the pattern is copied, and twins need OpenCL 1.2 too.
        self.filled = Some(
            unsafe { Reference::enqueue(Route::DIRECT, queue, WaitList::default(), fill) }.ok()?.0,
        );
        queue.flush(Route::DIRECT).ok()
    }

    /// What a launch must wait for.
    pub fn pending_fill(&mut self) -> Option<Reference> {
        self.filled.take_if(|filled| filled.status() == CL_COMPLETE);
        self.filled.clone()
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        self.all_bytes.fetch_sub(self.size, Ordering::Relaxed);
    }
}
