//! The host memory that reports are read into. It is a mapped buffer, which a driver pins: after a
//! read into other memory, NVIDIA's next kernel starts three times as late.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{calls, nulls};
use cltap_core::call::{Route, WaitList, in_callback, lock};
use cltap_core::state::Reference;
use cltap_sanitize::REPORT_BYTES;

use super::contexts::Context;
use super::twins::Target;

const PAGE_BYTES: u64 = REPORT_BYTES.next_power_of_two() as u64;
const PAGES_PER_MAPPING: u64 = 64;

/// Those that no read uses.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Page>>);

/// Room for one report.
pub struct Page {
    mapping: Arc<Mapping>,
    offset: u64,
}

struct Mapping {
    buffer: Reference,
    queue: Reference,
    mapped: Reference,
    start: u64,
}

impl Pool {
    pub fn give_back(&self, page: Page) {
        lock(&self.0).push(page);
    }
}

impl Page {
    pub fn take(context: &Context, target: Target<'_>) -> Result<Page, i32> {
        if let Some(page) = lock(&context.pages.0).pop() {
            return Ok(page);
        }
        let queue = context.shadows.queue(target).ok_or(CL_OUT_OF_RESOURCES)?;
        let mapping = Arc::new(Mapping::new(target, queue)?);
        let page = |index| Page { mapping: mapping.clone(), offset: index * PAGE_BYTES };
        lock(&context.pages.0).extend((1..PAGES_PER_MAPPING).map(page));
        Ok(page(0))
    }

    pub fn address(&self) -> u64 {
        self.mapping.start + self.offset
    }

    /// What a read into it must wait for.
    pub fn pending_map(&self) -> Option<&Reference> {
        Some(&self.mapping.mapped).filter(|mapped| mapped.status() != CL_COMPLETE)
    }

    /// # Safety
    /// A read into it must have completed, and no other may be pending.
    pub unsafe fn report(&self) -> &[u8; REPORT_BYTES] {
        // SAFETY: it stays mapped as long as this page lives.
        unsafe { &*(self.address() as *const [u8; REPORT_BYTES]) }
    }
}

impl Mapping {
    fn new(target: Target<'_>, queue: Reference) -> Result<Mapping, i32> {
        let (context, size) = (target.context.handle(), PAGES_PER_MAPPING * PAGE_BYTES);
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        let create = calls::clCreateBuffer { context, flags, size, ..nulls() };
        // SAFETY: the context is alive.
        let buffer = unsafe { Reference::create(Route::DIRECT, create) }?;
        let map_flags = CL_MAP_READ | CL_MAP_WRITE;
        let map = calls::clEnqueueMapBuffer { buffer: buffer.handle(), map_flags, size, ..nulls() };
        // SAFETY: the buffer is held.
        let (mapped, start) =
            unsafe { Reference::enqueue(Route::DIRECT, queue.object(), WaitList::default(), map) }?;
        let mapping = Mapping { buffer, queue, mapped, start };
        mapping.queue.object().flush(Route::DIRECT).map(|()| mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (queue, memobj) = (self.queue.object(), self.buffer.handle());
        let unmap = calls::clEnqueueUnmapMemObject { memobj, mapped_ptr: self.start, ..nulls() };
        // SAFETY: the buffer is held, and no page of it is left.
        _ = unsafe { Reference::enqueue(Route::DIRECT, queue, WaitList::default(), unmap) };
        // A pending command would show in the context's count of references.
        _ = if in_callback() { queue.flush(Route::DIRECT) } else { queue.finish(Route::DIRECT) };
    }
}
