//! Several commands that stand in for one of the program's: the first takes its wait list, each
//! waits for the one before, and the last gives the program its event.

use std::sync::{Arc, Mutex};

use cltap_api::cl::*;
use cltap_api::{Signature, calls, nulls};
use cltap_core::call::{Call, Object, Route, WaitList, address_of, lock};
use cltap_core::state::{Reference, commands};

use super::disguise::disguise;
use super::waits;

/// What must outlive the commands. That includes their events: PoCL 3.1 touches the event of a
/// failed command, whether or not anybody holds it.
type Kept = Arc<Mutex<Vec<Box<dyn Send>>>>;

pub struct Chain<'a> {
    route: Route,
    queue: Object<'a>,
    /// The program's, as it gave it, for the driver to check.
    wait_list: WaitList,
    first: Option<Reference>,
    last: Option<Reference>,
    /// The user event of work on the host that the next command must wait for.
    host_work: Option<Reference>,
    kept: Kept,
}

impl<'a> Chain<'a> {
    pub fn on(route: Route, queue: Object<'a>) -> Chain<'a> {
        Chain {
            route,
            queue,
            wait_list: WaitList::default(),
            first: None,
            last: None,
            host_work: None,
            kept: Kept::default(),
        }
    }

    /// `None` if the call names no queue.
    pub fn instead_of(call: &Call<'a>) -> Option<Chain<'a>> {
        let mut chain = Chain::on(call.route(), call.queue()?);
        chain.wait_list = call.wait_list();
        Some(chain)
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn queue(&self) -> Object<'a> {
        self.queue
    }

    pub fn context(&self) -> Result<Object<'a>, i32> {
        self.queue.context().ok_or(CL_INVALID_COMMAND_QUEUE)
    }

    /// Keeps something until the last command has ended.
    pub fn keep(&self, thing: impl Send + 'static) {
        lock(&self.kept).push(Box::new(thing));
    }

    /// Keeps an object until the last command has ended, and gives its handle. Clover's commands do
    /// not keep their memory objects alive.
    pub fn keep_object(&self, object: Reference) -> u64 {
        let handle = object.handle();
        self.keep(object);
        handle
    }

    /// Adds a command, whose queue, wait list and event are filled in. Gives what the function
    /// returns, such as a map's pointer.
    ///
    /// # Safety
    /// The other arguments must be valid, and the function no newer than the queue's platform.
    pub unsafe fn enqueue(&mut self, command: impl Signature) -> Result<u64, i32> {
        let ahead = self.last.iter().chain(&self.host_work);
        let ahead: Vec<_> = ahead.map(|event| event.handle() as usize).collect();
        let wait_list = if ahead.is_empty() { self.wait_list } else { WaitList::of(&ahead) };
        // SAFETY: the caller vouches for the command. The list is of events that the chain holds,
        // or that of the call in progress.
        let (event, returned) =
            unsafe { Reference::enqueue(self.route, self.queue, wait_list, command) }?;
        self.keep(event.clone());
        if self.first.is_none() {
            self.first = Some(event.clone());
        }
        self.last = Some(event);
        self.host_work = None;
        Ok(returned)
    }

    /// An event that completes after all that the chain has so far, and the wait list.
    pub fn end(&mut self) -> Result<Reference, i32> {
        if self.last.is_none() && self.queue.is_out_of_order() {
            self.write_a_byte()?;
        } else if self.last.is_none() || self.host_work.is_some() {
            self.add_marker()?;
        }
        self.last.clone().ok_or(CL_OUT_OF_RESOURCES)
    }

    fn add_marker(&mut self) -> Result<u64, i32> {
        if self.queue.version().ok_or(CL_INVALID_COMMAND_QUEUE)? >= (1, 2) {
            // SAFETY: the platform has the function, which takes no other argument.
            return unsafe { self.enqueue(nulls::<calls::clEnqueueMarkerWithWaitList>()) };
        }
        let ours: Vec<_> = self.host_work.iter().map(|event| event.handle() as usize).collect();
        let wait_list = if ours.is_empty() { self.wait_list } else { WaitList::of(&ours) };
        let wait = calls::clEnqueueWaitForEvents {
            command_queue: self.queue.handle(),
            num_events: wait_list.count,
            event_list: wait_list.events,
        };
        // SAFETY: the queue is alive, and the list is as in `enqueue`.
        unsafe {
            if wait_list != WaitList::default() {
                self.route.call(wait)?;
            }
            self.enqueue(nulls::<calls::clEnqueueMarker>())
        }
    }

    /// Stands in for a marker on an out-of-order queue. There, one with no wait list waits for every
    /// earlier command, and on Intel's CPU runtime one with a list gets past barriers.
    fn write_a_byte(&mut self) -> Result<u64, i32> {
        static BYTE: u8 = 0;
        let buffer = self.keep_object(Reference::new_buffer(self.route, self.context()?, 1)?);
        let ptr = address_of(&BYTE);
        // SAFETY: both ends are a byte long, and outlive the command.
        unsafe { self.enqueue(calls::clEnqueueWriteBuffer { buffer, size: 1, ptr, ..nulls() }) }
    }

    /// Makes `work` a link of the chain. It runs on any thread, and not at all after a failure.
    pub fn on_host(&mut self, work: impl FnOnce() + Send + 'static) -> Result<(), i32> {
        let ahead = self.end()?;
        let create = calls::clCreateUserEvent { context: self.context()?.handle(), ..nulls() };
        // It passes no hook: it is set without the program's help, so waiting for it is safe.
        // SAFETY: the queue keeps its context alive.
        let done = unsafe { Reference::create(Route::DIRECT, create) }?;
        self.keep(done.clone());
        self.host_work = Some(done.clone());
        let kept = self.kept.clone();
        commands::when_ended(ahead, move |execution_status| {
            if execution_status == CL_COMPLETE {
                work();
            }
            let set = calls::clSetUserEventStatus { event: done.handle(), execution_status };
            // SAFETY: this closure holds the user event.
            _ = unsafe { Route::DIRECT.call(set) };
            drop(kept);
        });
        self.queue.flush(self.route)
    }

    /// Blocks until the chain has ended.
    pub fn wait(&mut self) -> Result<(), i32> {
        let last = self.end()?;
        last.object().wait(self.route)?;
        // Some drivers' waits return early.
        _ = waits::poll(&[last.object()], None);
        if last.status() != CL_COMPLETE {
            return Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        }
        Ok(())
    }

    /// Waits if the call blocks, and gives the program an event of this `cl_command_type`.
    pub fn finish(&mut self, call: &mut Call<'_>, command_type: u32) -> Result<(), i32> {
        let last = self.end()?;
        if call.blocks() {
            self.wait()?;
        }
        let gives_event = call.function().event.is_some_and(|param| call.at(param) != 0);
        if gives_event && call.event_is_programs() {
            let is_profiled = || self.queue.queue_has(CL_QUEUE_PROFILING_ENABLE) == Some(true);
            let first = self.first.clone().filter(|first| first.handle() != last.handle());
            disguise(last.object(), command_type, first.filter(|_| is_profiled()));
        }
        last.give_as_event(call);
        Ok(())
    }
}

impl Drop for Chain<'_> {
    fn drop(&mut self) {
        let Some(last) = self.last.take() else { return };
        if last.status() != CL_COMPLETE {
            let kept = self.kept.clone();
            commands::after_end(self.queue.handle(), last, move |_| drop(kept));
        }
    }
}
