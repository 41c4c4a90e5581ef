//! Several commands that stand in for one of the program's: the first takes its wait list, each
//! waits for the one before, and the last gives the program its event.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Kind, id};

use super::{Held, Owned, after_end, disguise, lock, waits, when_ended};
use crate::below::Below;
use crate::driver::{self, Alive};
use crate::hook::{Call, MAX_ARGS};

/// What must outlive the commands. That includes their events: PoCL 3.1 touches the event of a
/// failed command, whether or not anybody holds it.
type Kept = Arc<Mutex<Vec<Box<dyn Send>>>>;

pub struct Chain {
    below: Below,
    queue: Alive,
    /// The program's count and array, as it gave them, for the driver to check.
    wait_list: [u64; 2],
    first: Option<Arc<Held>>,
    last: Option<Arc<Held>>,
    /// Work on the host that the next command must wait for.
    gate: Option<Arc<Held>>,
    kept: Kept,
}

impl Chain {
    pub fn on(below: Below, queue: Alive) -> Chain {
        let (first, last, gate, kept) = Default::default();
        Chain { below, queue, wait_list: [0; 2], first, last, gate, kept }
    }

    /// `None` if the call names no queue.
    pub fn instead_of(call: &Call<'_>) -> Option<Chain> {
        let queue = Some(call.args[call.function.queue?]).filter(|&queue| queue != 0)?;
        // SAFETY: the program vouches for its queue.
        let mut chain = Chain::on(call.below(), unsafe { Alive::new(queue) });
        chain.wait_list = [call.get("num_events_in_wait_list"), call.get("event_wait_list")];
        Some(chain)
    }

    pub fn queue(&self) -> Alive {
        self.queue
    }

    pub fn context(&self) -> Option<Alive> {
        self.queue.context_of_queue()
    }

    fn is_profiled(&self) -> bool {
        self.queue.queue_has(CL_QUEUE_PROFILING_ENABLE) == Some(true)
    }

    /// Keeps something until the last command has ended.
    pub fn keep(&self, thing: impl Send + 'static) {
        lock(&self.kept).push(Box::new(thing));
    }

    /// Gives the command's event.
    ///
    /// # Safety
    /// `args` must be valid for the function `id`, between its queue and its wait list.
    pub unsafe fn enqueue(&mut self, id: usize, args: &[u64]) -> Result<Arc<Held>, i32> {
        // SAFETY: passed on.
        unsafe { self.enqueue_giving(id, args) }.map(|(event, _)| event)
    }

    /// [`Chain::enqueue`] that also gives what the function returns, such as a map's pointer.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn enqueue_giving(
        &mut self,
        id: usize,
        args: &[u64],
    ) -> Result<(Arc<Held>, u64), i32> {
        let (mut ahead, mut count, mut event) = ([0; 2], 0, 0_usize);
        for awaited in self.last.iter().chain(&self.gate) {
            ahead[count] = awaited.handle() as usize;
            count += 1;
        }
        let ours = [count as u64, ahead.as_ptr() as u64];
        let [count, list] = if self.last.is_some() || count > 0 { ours } else { self.wait_list };
        let mut all = [self.queue.handle(); MAX_ARGS];
        all[1..][..args.len()].copy_from_slice(args);
        all[1 + args.len()..][..3].copy_from_slice(&[count, list, (&raw mut event) as u64]);
        // SAFETY: passed on; the event is then ours.
        unsafe {
            let returned = self.below.call(id, &all[..args.len() + 4])?;
            Ok((self.add(event)?, returned))
        }
    }

    /// # Safety
    /// `event` must be null, or a new reference.
    unsafe fn add(&mut self, event: usize) -> Result<Arc<Held>, i32> {
        if event == 0 {
            return Err(CL_OUT_OF_RESOURCES);
        }
        // SAFETY: passed on.
        let event = Arc::new(unsafe { Held::adopt(Kind::Event, event as u64) });
        self.keep(event.clone());
        self.first.get_or_insert_with(|| event.clone());
        (self.last, self.gate) = (Some(event.clone()), None);
        Ok(event)
    }

    /// It passes no hook: it is set without the program's help, so waiting for it is safe.
    fn user_event(&self) -> Result<Arc<Held>, i32> {
        let context = self.context().ok_or(CL_INVALID_COMMAND_QUEUE)?.handle();
        // SAFETY: the queue keeps its context alive, and the event is then ours.
        let event = unsafe {
            let event = driver::create(id::clCreateUserEvent, &[context, 0]);
            Held::adopt(Kind::Event, event.ok_or(CL_OUT_OF_RESOURCES)?)
        };
        let event = Arc::new(event);
        self.keep(event.clone());
        Ok(event)
    }

    /// An event that completes after all that the chain has so far, and the wait list.
    fn end(&mut self) -> Result<Arc<Held>, i32> {
        match (&self.last, &self.gate) {
            (Some(last), None) => return Ok(last.clone()),
            (None, _) if waits::is_out_of_order(self.queue) => return self.write_a_byte(),
            _ => {}
        }
        if self.queue.version_of_queue().ok_or(CL_INVALID_COMMAND_QUEUE)? >= (1, 2) {
            // SAFETY: the platform has the function.
            return unsafe { self.enqueue(id::clEnqueueMarkerWithWaitList, &[]) };
        }
        let (queue, mut event) = (self.queue.handle(), 0_usize);
        let gate = self.gate.as_ref().map(|gate| gate.handle() as usize);
        let [count, list] = gate.as_ref().map_or(self.wait_list, |g| [1, &raw const *g as u64]);
        // SAFETY: the list is ours or the program's, and the event is then ours.
        unsafe {
            if [count, list] != [0; 2] {
                self.below.call(id::clEnqueueWaitForEvents, &[queue, count, list])?;
            }
            self.below.call(id::clEnqueueMarker, &[queue, (&raw mut event) as u64])?;
            self.add(event)
        }
    }

    /// Stands in for a marker on an out-of-order queue. There, one with no wait list waits for every
    /// earlier command, and on Intel's CPU runtime one with a list gets past barriers.
    fn write_a_byte(&mut self) -> Result<Arc<Held>, i32> {
        static BYTE: u8 = 0;
        let context = self.context().ok_or(CL_INVALID_COMMAND_QUEUE)?.handle();
        let args = [context, CL_MEM_READ_WRITE, 1];
        // SAFETY: a plain buffer.
        let buffer =
            unsafe { Owned::new(self.below, id::clCreateBuffer, &args, id::clReleaseMemObject) }?;
        let args = [buffer.handle(), 0, 0, 1, (&raw const BYTE) as u64];
        self.keep(buffer);
        // SAFETY: both ends are a byte long, and outlive the command.
        unsafe { self.enqueue(id::clEnqueueWriteBuffer, &args) }
    }

    /// Makes `work` a link of the chain. It runs on any thread, and not at all after a failure.
    pub fn on_host(&mut self, work: impl FnOnce() + Send + 'static) -> Result<(), i32> {
        let (ahead, gate, kept) = (self.end()?, self.user_event()?, self.kept.clone());
        self.gate = Some(gate.clone());
        when_ended(Held::clone(&ahead), move |status| {
            if status == CL_COMPLETE {
                work();
            }
            set_status(&gate, status);
            drop(kept);
        });
        // SAFETY: the queue is alive.
        unsafe { self.below.call(id::clFlush, &[self.queue.handle()]) }.map(drop)
    }

    /// Blocks until the chain has ended.
    pub fn wait(&mut self) -> Result<(), i32> {
        let last = self.end()?;
        waits::wait_for(self.below, &last)?;
        // Some drivers' waits return early.
        _ = waits::poll(&[last.object()], None);
        let failed = last.status() != CL_COMPLETE;
        if failed { Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) } else { Ok(()) }
    }

    /// Waits if the call blocks, and gives the program an event of this `cl_command_type`.
    pub fn finish(&mut self, call: &Call<'_>, command_type: u32) -> Result<(), i32> {
        let last = self.end()?;
        if call.blocks() {
            self.wait()?;
        }
        let output = call.get("event") as *mut usize;
        if !output.is_null() {
            let first = self
                .first
                .as_deref()
                .filter(|first| first.handle() != last.handle() && self.is_profiled());
            disguise::offer(last.handle(), command_type, first);
            // SAFETY: it is the program's own output.
            unsafe { output.write_unaligned(Held::clone(&last).into_handle() as usize) };
        }
        Ok(())
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        if let Some(last) = self.last.take().filter(|last| last.status() != CL_COMPLETE) {
            let kept = self.kept.clone();
            after_end(self.queue.handle(), last, move |_| drop(kept));
        }
    }
}

fn set_status(user_event: &Held, status: i32) {
    // SAFETY: the event is held.
    unsafe { driver::call(id::clSetUserEventStatus, &[user_event.handle(), status as u32 as u64]) };
}
