//! The buffer that each twin reports in, and the read that follows its launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Function, calls, id, nulls};
use cltap_core::call::{
    Call, Hook, Object, PerProcess, Route, WaitList, address_of, in_callback, lock, thread,
};
use cltap_core::state::Reference;
use cltap_core::state::commands::{self, Ahead, Command, Depth, When, run_once};
use cltap_sanitize::{REPORT_BYTES, Twin};

use super::contexts::Context;
use super::pages::Page;
use super::twins::Target;

/// At each multiple of this many pending reports, a launch waits for the device to catch up.
const MAX_PENDING: usize = 1024;
/// It waits no longer for one, since those may be waiting for the program.
const PATIENCE: Duration = Duration::from_secs(1);
/// With more pending, to ask about them all at each wait would take too long.
const FEW: usize = 64;

static PENDING: PerProcess<AtomicUsize> = PerProcess::new();
/// So many were pending after a wait in vain. Until all have come, only more than that call for another.
static STUCK: PerProcess<AtomicUsize> = PerProcess::new();

pub struct Report {
    pub buffer: Reference,
    page: Page,
    is_reusable: bool,
}

impl Report {
    /// `allocations` go behind the report.
    pub fn take(
        context: &Context,
        target: Target<'_>,
        allocations: &[[u64; 2]],
    ) -> Result<Report, i32> {
        let (page, is_reusable) = (Page::take(context, target)?, allocations.is_empty());
        if let Some(buffer) = lock(&context.reports).pop_if(|_| is_reusable) {
            return Ok(Report { buffer, page, is_reusable });
        }
        let mut bytes = vec![0; REPORT_BYTES];
        bytes.extend(allocations.as_flattened().iter().flat_map(|number| number.to_ne_bytes()));
        let create = calls::clCreateBuffer {
            context: target.context.handle(),
            flags: CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
            size: bytes.len() as u64,
            host_ptr: address_of(&bytes[..]),
            ..nulls()
        };
        // SAFETY: the context is alive, and the bytes are copied.
        let buffer = unsafe { Reference::create(Route::DIRECT, create) }?;
        Ok(Report { buffer, page, is_reusable })
    }

    /// Has `examine` run on the report once the launch has ended, or on `None` if it is lost.
    pub fn read_after(
        self,
        launch: Reference,
        queue: Object<'_>,
        context: &Arc<Context>,
        examine: impl FnOnce(Option<&[u8; REPORT_BYTES]>) + Send + 'static,
    ) {
        let (buffer, size, ptr) = (self.buffer.handle(), REPORT_BYTES as u64, self.page.address());
        let read = calls::clEnqueueReadBuffer { buffer, size, ptr, ..nulls() };
        let awaited = [&launch].into_iter().chain(self.page.pending_map());
        let wait_list: Vec<_> = awaited.map(|event| event.handle() as usize).collect();
        // SAFETY: the buffer and the launch are held, and the page is kept until the read ends.
        let Ok((event, _)) =
            (unsafe { Reference::enqueue(Route::DIRECT, queue, WaitList::of(&wait_list), read) })
        else {
            return commands::after_end(queue.handle(), launch, |_| examine(None));
        };
        let context = Arc::downgrade(context);
        let follower = run_once(move |status| {
            let Report { buffer, page, is_reusable } = self;
            // SAFETY: the read has ended.
            let report = (status == CL_COMPLETE).then(|| unsafe { page.report() });
            examine(report);
            if PENDING.fetch_sub(1, Ordering::Relaxed) == 1 {
                STUCK.store(0, Ordering::Relaxed);
            }
            let Some(context) = context.upgrade() else { return };
            if is_reusable && report.is_some_and(Twin::is_blank) {
                lock(&context.reports).push(buffer);
            }
            context.pages.give_back(page);
        });
        let pending = PENDING.fetch_add(1, Ordering::Relaxed) + 1;
        Command::new(queue.handle(), event, When::Soon, follower)
            .behind(Ahead::Command(launch))
            .follow();
        let is_due = pending.is_multiple_of(MAX_PENDING) && pending > STUCK.load(Ordering::Relaxed);
        if is_due && !in_callback() && !let_catch_up(queue, pending - MAX_PENDING / 2) {
            STUCK.store(pending, Ordering::Relaxed);
        }
    }
}

/// Gives whether the device has.
fn let_catch_up(queue: Object<'_>, most_pending: usize) -> bool {
    _ = queue.flush(Route::DIRECT);
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    while fewest > most_pending && since.elapsed() < PATIENCE {
        thread::sleep(Duration::from_micros(200));
        commands::collect(Depth::Oldest);
        if PENDING.load(Ordering::Relaxed) < fewest {
            (fewest, since) = (PENDING.load(Ordering::Relaxed), Instant::now());
        }
    }
    fewest <= most_pending
}

/// A wait for a launch's event does not cover the read behind it, and the program may abort next.
pub struct Waits;

impl Hook for Waits {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.id == id::clWaitForEvents
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        if !(1..FEW).contains(&PENDING.load(Ordering::Relaxed))
            || !call.succeeded()
            || in_callback()
        {
            return;
        }
        for event in call.named_objects() {
            let queue = event.info(CL_EVENT_COMMAND_QUEUE).value::<usize>().unwrap_or(0) as u64;
            if cltap_core::state::objects::get(queue).is_some_and(|known| known.is_programs()) {
                // SAFETY: the program holds it.
                unsafe { event.queue() }.map(|queue| queue.flush(Route::DIRECT));
            }
        }
        commands::collect(Depth::Settled);
    }
}
