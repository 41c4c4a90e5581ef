//! References that the library holds. The program's queries of reference counts leave them out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cltap_api::cl::{CL_INVALID_COMMAND_QUEUE, CL_INVALID_OPERATION};
use cltap_api::{Kind, Returns, Scalar, Signature, builtin, calls, id, nulls};

use super::objects;
use crate::call::{Call, Object, Route, WaitList};

/// One reference of the driver's, which its clones share. Dropping the last of them releases it, so
/// never do that under a lock.
#[derive(Clone)]
pub struct Reference(Arc<Shared>);

struct Shared {
    /// It is alive only while this is.
    object: Object<'static>,
    /// The way for its release, which is recorded only for an object whose creation was.
    route: Route,
    /// The program has the handle too, so the table counts the reference as hidden.
    is_seen: AtomicBool,
}

impl Reference {
    /// Takes a new reference to an object that the program has.
    pub fn retain(object: Object<'_>) -> Reference {
        let reference = Reference::retain_unseen(object);
        reference.hide();
        reference
    }

    pub(super) fn retain_unseen(object: Object<'_>) -> Reference {
        retain(object);
        // SAFETY: the reference has just been taken.
        unsafe { Reference::adopt(object, Route::DIRECT) }
    }

    /// # Safety
    /// The caller must own a reference to the object.
    unsafe fn adopt(object: Object<'_>, route: Route) -> Reference {
        // SAFETY: the reference keeps it alive, and `Reference::object` shortens the lifetime again.
        let object = unsafe { object.lasting() };
        Reference(Arc::new(Shared { object, route, is_seen: AtomicBool::new(false) }))
    }

    /// Calls a function that returns a new object.
    ///
    /// # Safety
    /// As for [`Route::call`].
    pub unsafe fn create<S: Signature>(route: Route, arguments: S) -> Result<Reference, i32> {
        let Returns::Value(Scalar::Handle(kind)) = builtin().functions[S::ID].returns else {
            return Err(CL_INVALID_OPERATION);
        };
        // SAFETY: the caller vouches for the arguments, and the driver gives a new reference.
        unsafe {
            let object = Object::new(kind, route.call(arguments)?).ok_or(CL_INVALID_OPERATION)?;
            Ok(Reference::adopt(object, route))
        }
    }

    /// A buffer with no host memory.
    pub fn new_buffer(route: Route, context: Object<'_>, size: u64) -> Result<Reference, i32> {
        assert_eq!(context.kind(), Kind::Context);
        let flags = cltap_api::cl::CL_MEM_READ_WRITE;
        let buffer = calls::clCreateBuffer { context: context.handle(), flags, size, ..nulls() };
        // SAFETY: the context is alive.
        unsafe { Reference::create(route, buffer) }
    }

    /// A queue that none of the program's commands can hold up.
    pub fn new_queue(
        route: Route,
        context: Object<'_>,
        device: Object<'_>,
    ) -> Result<Reference, i32> {
        assert_eq!([context.kind(), device.kind()], [Kind::Context, Kind::Device]);
        let [context, device] = [context.handle(), device.handle()];
        // SAFETY: both are alive.
        unsafe {
            Reference::create(route, calls::clCreateCommandQueue { context, device, ..nulls() })
        }
    }

    /// Enqueues a command, whose queue, wait list and event are filled in. Gives its event, and what
    /// the function returns.
    ///
    /// # Safety
    /// As for [`Route::call`], and the wait list must be valid.
    pub unsafe fn enqueue<S: Signature>(
        route: Route,
        queue: Object<'_>,
        wait_list: WaitList,
        arguments: S,
    ) -> Result<(Reference, u64), i32> {
        // SAFETY: the caller vouches for the arguments, and the driver gives a new reference.
        unsafe {
            let (event, returned) = route.enqueue(queue, wait_list, arguments)?;
            let event = Object::new(Kind::Event, event).ok_or(CL_INVALID_OPERATION)?;
            Ok((Reference::adopt(event, Route::DIRECT), returned))
        }
    }

    /// The event of a marker for all that is in this queue.
    pub fn marker(route: Route, queue: Object<'_>) -> Result<Reference, i32> {
        assert_eq!(queue.kind(), Kind::Queue);
        let version = queue.version().ok_or(CL_INVALID_COMMAND_QUEUE)?;
        let none = WaitList::default();
        // SAFETY: the queue is alive, and the function is of its version.
        let enqueued = unsafe {
            if version >= (1, 2) {
                Reference::enqueue(
                    route,
                    queue,
                    none,
                    nulls::<calls::clEnqueueMarkerWithWaitList>(),
                )
            } else {
                Reference::enqueue(route, queue, none, nulls::<calls::clEnqueueMarker>())
            }
        };
        Ok(enqueued?.0)
    }

    pub fn object(&self) -> Object<'_> {
        self.0.object
    }

    pub fn handle(&self) -> u64 {
        self.0.object.handle()
    }

    /// Of an event.
    pub fn status(&self) -> i32 {
        self.0.object.status()
    }

    /// Whether a clone of it exists.
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Gives the call a new reference to this event as its command's, if it asks for one.
    pub fn give_as_event(&self, call: &mut Call<'_>) {
        assert_eq!(self.object().kind(), Kind::Event);
        if call.function().event.is_some_and(|param| call.at(param) != 0) {
            retain(self.object());
            if call.event_is_programs() {
                self.hide();
            }
            // SAFETY: it is an event, with a reference for the caller.
            unsafe { call.fill_output(cltap_api::arg::event, &[self.handle()]) };
        }
    }

    fn hide(&self) {
        if !self.0.is_seen.swap(true, Ordering::Relaxed) {
            objects::change_or_add(self.object(), |entry| entry.hidden += 1);
        }
    }
}

fn retain(object: Object<'_>) {
    let counted = object.counted().expect("a kind that can be held");
    // SAFETY: the object is alive, and the function is its kind's.
    _ = unsafe { Route::DIRECT.call_words(counted.retain, None, &mut [object.handle()]) };
}

impl Drop for Shared {
    fn drop(&mut self) {
        let handle = self.object.handle();
        if *self.is_seen.get_mut() {
            objects::change(handle, |entry| entry.hidden = entry.hidden.saturating_sub(1));
        }
        if let Some(counted) = self.object.counted() {
            // SAFETY: the reference is ours, and the function is its kind's.
            _ = unsafe { self.route.call_words(counted.release, None, &mut [handle]) };
        }
    }
}

/// Asks for the event of a call's command, whether or not the program does.
#[derive(Default)]
pub struct EventRequest {
    /// The event's parameter, and where it pointed.
    diverted: Option<(usize, u64)>,
}

impl EventRequest {
    /// For a call that has yet to be forwarded.
    pub fn new(call: &mut Call<'_>) -> EventRequest {
        let diverted = call.function().event.map(|param| (param, call.at(param)));
        // A marker of OpenCL 1.1 must be refused if it has nowhere to put its event.
        let diverted =
            diverted.filter(|&(_, output)| output != 0 || call.id() != id::clEnqueueMarker);
        if let Some((param, _)) = diverted {
            call.divert_event(param);
        }
        EventRequest { diverted }
    }

    /// For the same call, once forwarded. `None` if there is no command.
    pub fn take(self, call: &mut Call<'_>) -> Option<Reference> {
        let (param, output) = self.diverted?;
        // SAFETY: `output` is what was diverted. The driver has just given the event, and its
        // reference is ours if nobody else asked for it.
        unsafe {
            let event = Object::new(Kind::Event, call.take_event(param, output));
            let event = event.filter(|_| call.succeeded())?;
            // The event that a hook has asked for may reach the program too.
            Some(if output == 0 {
                Reference::adopt(event, Route::DIRECT)
            } else {
                Reference::retain(event)
            })
        }
    }
}

/// An [`EventRequest`] round `forward`.
pub fn forward_for_event<'a>(
    call: &mut Call<'a>,
    forward: impl FnOnce(&mut Call<'a>),
) -> Option<Reference> {
    let request = EventRequest::new(call);
    forward(call);
    request.take(call)
}
