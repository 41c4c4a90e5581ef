//! Knows which host memory a pending command may still write. A transfer's source that lies there
//! does not hold its bytes yet, so a workaround must not copy it early.

use std::ops::Range;
use std::sync::Mutex;

use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::{Function, Role, Use, arg, calls, id};

use super::commands::{self, Depth};
use super::{EventRequest, Ranges, host_bytes, mapped_bytes, queue_handle};
use crate::call::{Call, Hook, Object, PerProcess, Route, inside_own_callback, lock};

/// What pending reads, maps and native kernels write.
static PENDING: PerProcess<Mutex<Ranges>> = PerProcess::new();
/// What any kernel may write: SVM, tagged 0, and the memory of `CL_MEM_USE_HOST_PTR` objects.
static SHARED: PerProcess<Mutex<Ranges>> = PerProcess::new();

/// Whether a command that has been enqueued may yet write to these addresses.
pub fn may_be_written(range: &Range<u64>) -> bool {
    if lock(&SHARED).overlaps(range) {
        return true;
    }
    if lock(&PENDING).overlaps(range) {
        commands::collect(Depth::Oldest);
    }
    lock(&PENDING).overlaps(range)
}

pub(super) struct HostWrites;

impl Hook for HostWrites {
    type Kept = EventRequest;

    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Allocate | Role::Free | Role::Map)
            || function.has(arg::host_ptr)
            || function.id == id::clEnqueueNativeKernel
            || (function.enqueues && function.host_region(Use::Writes).is_some())
    }

    fn before(&self, call: &mut Call<'_>) -> EventRequest {
        if call.role() == Role::Free {
            call.freed().for_each(|start| lock(&SHARED).remove(start, 0));
        } else if call.function().enqueues && !call.blocks() {
            return EventRequest::new(call);
        }
        EventRequest::default()
    }

    fn after(&self, call: &mut Call<'_>, request: EventRequest) {
        if let Some(event) = request.take(call) {
            let range = written(call).unwrap_or(0..u64::MAX);
            let start = range.start;
            let tag = super::new_ticket();
            lock(&PENDING).insert(range, tag);
            commands::after_end(queue_handle(call), event, move |_| {
                lock(&PENDING).remove(start, tag)
            });
        } else if call.role() == Role::Allocate && call.succeeded() {
            lock(&SHARED).insert(call.returned()..call.returned() + call.get(arg::size), 0);
        } else if let Some(mem) =
            call.made().filter(|_| call.get(arg::flags) & CL_MEM_USE_HOST_PTR != 0)
        {
            share_until_destroyed(mem, call.get(arg::host_ptr));
        }
    }
}

/// `None` where it could be anything.
fn written(call: &Call<'_>) -> Option<Range<u64>> {
    Some(host_bytes(call, Use::Writes).or_else(|| mapped_bytes(call))?.span())
}

/// NVIDIA's driver may reuse a handle before its destructor callback, so the range's tag is not that.
fn share_until_destroyed(mem: Object<'_>, start: u64) {
    unsafe extern "system" fn destroyed(_mem: usize, loan: *mut u64) {
        // SAFETY: it is the box that was leaked for this one callback.
        let start = unsafe { Box::from_raw(loan) };
        inside_own_callback(move || lock(&SHARED).remove(*start, loan as u64));
    }
    let loan = Box::into_raw(Box::new(start)) as u64;
    lock(&SHARED).insert(start..start + mem.size().unwrap_or(0), loan);
    let pfn_notify = destroyed as *const () as u64;
    let callback = calls::clSetMemObjectDestructorCallback {
        memobj: mem.handle(),
        pfn_notify,
        user_data: loan,
    };
    // SAFETY: the object is alive, and the callback has the right signature.
    _ = unsafe { Route::DIRECT.call(callback) };
}
