//! Reads of whole memory objects: shared surfaces as they come and go, and kernels' outputs, by
//! which `cltap diff` finds the first kernel that differs.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use cltap_api::cl::*;
use cltap_api::{Kind, Role, arg, calls, nulls};
use cltap_core::call::{Call, Object, Route, WaitList, address_of, lock, output_to};
use cltap_core::state::commands::{Ahead, Command, Follower, When};
use cltap_core::state::objects::{self, Mem, Tag};
use cltap_core::state::{Reference, new_ticket};
use cltap_trace::{Captured, Moment};

use super::{Capture, live_mem, note};

/// Without `--verify`, kernels' outputs are read up to this total, which bounds their cost. Two
/// runs of a program so read the same ones.
const BUDGET: u64 = 16 << 20;
/// What a read counts as at least, and the largest output that is read.
const SMALLEST: u64 = 64 << 10;
const LARGEST: u64 = 2 << 20;

/// What is left; `None` for no limit.
pub struct Budget(Option<AtomicU64>);

impl Budget {
    pub fn new(unlimited: bool) -> Budget {
        Budget((!unlimited).then_some(AtomicU64::new(BUDGET)))
    }

    fn is_spent(&self) -> bool {
        self.0.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) < SMALLEST)
    }

    fn spend(&self, size: u64) -> bool {
        let less = |left: u64| left.checked_sub(size.max(SMALLEST)).filter(|_| size <= LARGEST);
        let order = Ordering::Relaxed;
        self.0.as_ref().is_none_or(|left| left.fetch_update(order, order, less).is_ok())
    }
}

/// The memory objects whose state before their first kernel has been dealt with.
static HAS_SNAPSHOT: Tag<()> = Tag::new();

/// Whether kernels may write it, and a read of ours cannot outlive memory of the program's.
fn is_output(mem: &Mem) -> bool {
    let closed = CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY;
    mem.flags & (CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR | closed) == 0 && !mem.is_pipe
}

impl Capture {
    /// Reads what must be read ahead of the call's command; gives what to read after it.
    pub(super) fn snapshots_before(&'static self, call: &Call<'_>) -> Vec<u64> {
        match call.role() {
            Role::Acquire => call.items(arg::mem_objects).collect(),
            Role::Unacquire => {
                call.items(arg::mem_objects).for_each(|mem| _ = self.snapshot(call, mem, None));
                Vec::new()
            }
            Role::Launch if !self.budget.is_spent() => self.outputs(call),
            _ => Vec::new(),
        }
    }

    fn outputs(&'static self, call: &Call<'_>) -> Vec<u64> {
        let handles = objects::kernel(call.get(arg::kernel), |one| Vec::from_iter(one.handles()));
        let mut outputs = Vec::new();
        for (_, handle) in handles.unwrap_or_default() {
            let Some(mem) = live_mem(handle).filter(is_output) else { continue };
            if outputs.contains(&handle) || !self.budget.spend(mem.size) {
                continue;
            }
            outputs.push(handle);
            // SAFETY: the program holds it.
            let Some(object) = (unsafe { Object::new(Kind::Mem, handle) }) else { continue };
            // Its state before tells what the kernel wrote from what was never set.
            let is_first = HAS_SNAPSHOT.put(object, ()).is_none();
            if is_first && self.budget.spend(mem.size) {
                self.snapshot(call, handle, None);
            }
        }
        outputs
    }

    /// Enqueues a read right after `command`, or else right before the call's own.
    pub(super) fn snapshot(
        &'static self,
        call: &Call<'_>,
        handle: u64,
        command: Option<&Reference>,
    ) -> Option<()> {
        let mem = live_mem(handle)?;
        let queue = call.queue()?;
        objects::get(queue.handle())
            .filter(|known| known.kind == Kind::Queue && known.is_programs())?;
        // A barrier would change how an out-of-order queue runs kernels. Surfaces need one.
        let in_order = queue.queue_has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == Some(false);
        if !in_order && call.role() == Role::Launch {
            return None;
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(usize::try_from(mem.size).ok()?).ok()?;
        bytes.resize(mem.size as usize, 0);
        let behind = command.map(|event| [event.handle() as usize]);
        let wait_list = behind.as_ref().map_or(call.wait_list(), |list| WaitList::of(list));
        // SAFETY: the program holds the object, the wait list is ours or the program's own to pass,
        // and the follower keeps `bytes` until the read ends.
        let event = unsafe { read_whole(queue, wait_list, handle, &mem, &mut bytes) }?;
        if !in_order {
            let list = [event.handle() as usize];
            let barrier = calls::clEnqueueBarrierWithWaitList {
                command_queue: queue.handle(),
                num_events_in_wait_list: 1,
                event_wait_list: address_of(&list),
                event: 0,
            };
            // SAFETY: the queue and the event are alive.
            _ = unsafe { Route::DIRECT.call(barrier) };
        }
        let ticket = new_ticket();
        let moment = if command.is_some() { Moment::After } else { Moment::Before };
        note(Captured::Reading { ticket, mem: handle, moment });
        let snapshot = Snapshot { capture: self, ticket, bytes: Mutex::new(Some(bytes)) };
        let read = Command::new(queue.handle(), event, When::BeforeKnown, snapshot);
        read.behind(command.cloned().map_or(Ahead::Unknown, Ahead::Command))
            .in_order(in_order)
            .follow();
        Some(())
    }
}

/// # Safety
/// The object and the wait list must be valid, and `into` be of the object's size and outlive the read.
unsafe fn read_whole(
    queue: Object<'_>,
    wait_list: WaitList,
    handle: u64,
    mem: &Mem,
    into: &mut [u8],
) -> Option<Reference> {
    let ptr = output_to(into);
    // SAFETY: the caller vouches for all but the arrays, which are ours.
    let enqueued = unsafe {
        if let Some(image) = mem.image {
            let (corner, size) = ([0_usize; 4], image.size.map(|size| size as usize));
            let (origin, region) = (address_of(&corner), address_of(&size));
            let read = calls::clEnqueueReadImage { image: handle, origin, region, ptr, ..nulls() };
            Reference::enqueue(Route::DIRECT, queue, wait_list, read)
        } else {
            let read =
                calls::clEnqueueReadBuffer { buffer: handle, size: mem.size, ptr, ..nulls() };
            Reference::enqueue(Route::DIRECT, queue, wait_list, read)
        }
    };
    Some(enqueued.ok()?.0)
}

/// The follower of one of those reads.
struct Snapshot {
    capture: &'static Capture,
    ticket: u64,
    bytes: Mutex<Option<Vec<u8>>>,
}

impl Follower for Snapshot {
    fn ended(&self, status: Option<i32>) {
        // The lock holds back any other thread that has just learnt of the same end.
        let mut unnoted = lock(&self.bytes);
        if let Some(bytes) = unnoted.take().filter(|_| status == Some(CL_COMPLETE))
            && let Some(content) = self.capture.store.put(&bytes)
        {
            note(Captured::Snapshot { ticket: self.ticket, content });
        }
    }
}
