//! Acquires and releases: the copies into OpenCL's objects, and back.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use cltap_api::cl::*;
use cltap_api::{Role, id};

use super::backend::{Backend, Refusal, Shape};
use super::objects::{self, Shared};
use super::{InteropCopy, NAME};
use crate::fixes::support::{self, Chain, Held, Scratch, lock};
use crate::hook::Call;

impl InteropCopy {
    pub(super) fn hand_over(
        &self,
        call: &mut Call<'_>,
        backend: &dyn Backend,
    ) -> Result<(), Refusal> {
        let mut chain = Chain::instead_of(call).ok_or(CL_INVALID_COMMAND_QUEUE)?;
        let [_, count, list, ..] = call.args;
        let objects = call.items(2).map(|mem| objects::shared(mem, backend));
        let objects = objects.collect::<Result<Vec<_>, _>>()?;
        if objects.len() as u64 != count || (count == 0 && list != 0) {
            return Err(CL_INVALID_VALUE.into());
        }
        if (call.get("num_events_in_wait_list") == 0) != (call.get("event_wait_list") == 0) {
            return Err(CL_INVALID_EVENT_WAIT_LIST.into());
        }
        let context = chain.context().map(|context| context.handle());
        if objects.iter().any(|shared| Some(shared.context) != context) {
            return Err(CL_INVALID_CONTEXT.into());
        }
        let acquires = call.function.role == Role::Acquire;
        if let Some([already_acquired, not_acquired]) = backend.state_errors()
            && objects.iter().any(|shared| shared.is_acquired.load(Ordering::Relaxed) == acquires)
        {
            return Err(if acquires { already_acquired } else { not_acquired }.into());
        }
        let [acquire, release] = backend.command_types();
        if acquires {
            self.acquire(&mut chain, &objects)?;
            chain.finish(call, acquire)?;
        } else {
            let has_copies = self.release(&mut chain, &objects)? != 0;
            chain.finish(call, release)?;
            if has_copies && (support::is_gated(call) || support::in_callback()) {
                support::did(
                    call,
                    NAME,
                    "left the copy back for later, since waiting could deadlock",
                );
            } else if has_copies {
                // A failure shows in the event, as it would without us.
                _ = chain.wait();
                self.deliveries.make(call);
            }
        }
        objects.iter().for_each(|shared| shared.is_acquired.store(acquires, Ordering::Relaxed));
        call.answer(Ok(0));
        Ok(())
    }

    fn acquire(&self, chain: &mut Chain, objects: &[Arc<Shared>]) -> Result<(), Refusal> {
        // Until a copy back is made, OpenCL's object is the newer one.
        let is_stale = |shared: &&Arc<Shared>| {
            shared.flags != CL_MEM_WRITE_ONLY && !self.deliveries.has_one_for(shared)
        };
        for shared in objects.iter().filter(is_stale) {
            let content = Scratch::new(shared.surface.shape().bytes())?;
            let address = content.address();
            chain.keep(content);
            // SAFETY: the memory is of the shape's size, and the chain keeps it.
            unsafe {
                shared.surface.read(address as *mut u8)?;
                transfer(
                    chain,
                    shared,
                    [id::clEnqueueWriteBuffer, id::clEnqueueWriteImage],
                    address,
                )?;
            }
        }
        Ok(())
    }

    /// Gives the number of copies that it has begun.
    fn release(&self, chain: &mut Chain, objects: &[Arc<Shared>]) -> Result<usize, i32> {
        let mut copies = 0;
        for shared in objects {
            if shared.flags == CL_MEM_READ_ONLY && !shared.is_written.load(Ordering::Relaxed) {
                continue;
            }
            let content = Arc::new(Scratch::new(shared.surface.shape().bytes())?);
            chain.keep(content.clone());
            let functions = [id::clEnqueueReadBuffer, id::clEnqueueReadImage];
            // SAFETY: the memory is of the shape's size, and the chain keeps it.
            let read = unsafe { transfer(chain, shared, functions, content.address()) }?;
            shared.is_written.store(false, Ordering::Relaxed);
            self.deliveries.add(Delivery {
                shared: shared.clone(),
                content,
                read,
                thread: std::thread::current().id(),
            });
            copies += 1;
        }
        Ok(copies)
    }
}

/// Enqueues one of two functions, for a buffer or an image, on the whole object.
///
/// # Safety
/// `address` must have the shape's bytes until the command ends.
unsafe fn transfer(
    chain: &mut Chain,
    shared: &Shared,
    [of_buffer, of_image]: [usize; 2],
    address: u64,
) -> Result<Arc<Held>, i32> {
    // SAFETY: passed on; the object is of this shape.
    unsafe {
        match shared.surface.shape() {
            Shape::Buffer { size } => chain.enqueue(of_buffer, &[shared.mem, 0, 0, size, address]),
            Shape::Image(image) => {
                let (origin, region) = ([0_usize; 3], image.size.map(|size| size as usize));
                let (origin, region) = (origin.as_ptr() as u64, region.as_ptr() as u64);
                chain.enqueue(of_image, &[shared.mem, 0, origin, region, 0, 0, address])
            }
        }
    }
}

/// A released object's content on its way to the graphics API.
struct Delivery {
    shared: Arc<Shared>,
    content: Arc<Scratch>,
    read: Arc<Held>,
    thread: ThreadId,
}

#[derive(Default)]
pub struct Deliveries {
    /// Oldest first.
    waiting: Mutex<Vec<Arc<Delivery>>>,
    count: AtomicUsize,
    /// Whoever finds a delivery under way must not go on before it is over.
    turn: Mutex<()>,
}

impl Deliveries {
    fn add(&self, delivery: Delivery) {
        self.count.fetch_add(1, Ordering::AcqRel);
        lock(&self.waiting).push(Arc::new(delivery));
    }

    fn has_one_for(&self, shared: &Arc<Shared>) -> bool {
        lock(&self.waiting).iter().any(|delivery| Arc::ptr_eq(&delivery.shared, shared))
    }

    /// Follows a forwarded call, which may have shown the program that a release is complete.
    pub fn after(&self, call: &Call<'_>) {
        if self.count.load(Ordering::Acquire) != 0
            && !support::in_callback()
            && (call.blocks() || support::polled_status(call).is_some_and(|s| s <= CL_COMPLETE))
        {
            self.make(call);
        }
    }

    /// Makes those that are ready, and this thread's to make.
    fn make(&self, call: &Call<'_>) {
        // This copy also keeps their events, which must not be released under a lock.
        let waiting = lock(&self.waiting).clone();
        let thread = std::thread::current().id();
        // Newest first, since it makes an object's older ones needless.
        for delivery in waiting.iter().rev() {
            let (status, surface) = (delivery.read.status(), &delivery.shared.surface);
            if status > CL_COMPLETE
                || (delivery.thread != thread && !surface.belongs_to_this_thread())
            {
                continue;
            }
            let _turn = lock(&self.turn);
            let position =
                |list: &[Arc<Delivery>]| list.iter().position(|d| Arc::ptr_eq(d, delivery));
            let Some(at) = position(&lock(&self.waiting)) else { continue };
            // SAFETY: the read has filled it.
            let write = || unsafe { surface.write(delivery.content.address() as *const u8) };
            if let Some(Err(refusal)) = (status == CL_COMPLETE).then(write) {
                let reason =
                    refusal.reason.unwrap_or("the graphics object is gone, or has changed");
                support::cannot_apply(call, NAME, reason);
            }
            let is_over = |other: &mut Arc<Delivery>| {
                Arc::ptr_eq(other, delivery)
                    || (status == CL_COMPLETE && Arc::ptr_eq(&other.shared, &delivery.shared))
            };
            let over = lock(&self.waiting).extract_if(..=at, is_over).count();
            self.count.fetch_sub(over, Ordering::AcqRel);
        }
    }
}
