//! Knows which host memory a pending command may still write. A transfer's source that lies there
//! does not hold its bytes yet, so a workaround must not copy it early.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use cltap_api::cl::CL_MEM_USE_HOST_PTR;
use cltap_api::{Function, Kind, Region, Role, Scalar, Type, Use, id};

use super::ranges::Ranges;
use super::{Tags, after_end, endings, forward_for_event, freed, lock, mapped_pitches, queue_of};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

/// What pending reads, maps and native kernels write, tagged with their events.
static PENDING: Mutex<Ranges> = Mutex::new(Ranges::new());
/// What any kernel may write: SVM, tagged 0, and the memory of `CL_MEM_USE_HOST_PTR` objects, tagged
/// with the address of their [`Loan`].
static SHARED: Mutex<Ranges> = Mutex::new(Ranges::new());

/// Whether a command that has been enqueued may yet write to these addresses.
pub fn may_be_written(range: &Range<u64>) -> bool {
    let pending = || lock(&PENDING).overlaps(range);
    if lock(&SHARED).overlaps(range) {
        return true;
    } else if !pending() {
        return false;
    }
    endings::reap_ended();
    pending()
}

/// The function's region of this use that is given by an address, not by a memory object.
pub fn host_region(function: &Function, usage: Use) -> Option<&Region> {
    function.regions.iter().find(|region| {
        let base = function.params[region.base].shape.ty;
        region.usage == usage
            && matches!(base, Type::Scalar(Scalar::Pointer | Scalar::Handle(Kind::Svm)))
    })
}

pub struct HostWrites;

impl Hook for HostWrites {
    fn wants(&self, function: &Function) -> bool {
        matches!(function.role, Role::Allocate | Role::Free | Role::Map)
            || function.param("host_ptr").is_some()
            || function.id == id::clEnqueueNativeKernel
            || (function.enqueues && host_region(function, Use::Writes).is_some())
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.role == Role::Free {
            let mut shared = lock(&SHARED);
            freed(call).for_each(|start| shared.remove(start, 0));
            drop(shared);
            call.forward();
        } else if !call.function.enqueues {
            call.forward();
            if call.succeeded() {
                share(call);
            }
        } else if call.blocks() {
            call.forward();
        } else if let Some(event) = forward_for_event(call, Call::forward) {
            let (range, tag) = (written(call).unwrap_or(0..u64::MAX), event.handle());
            let start = range.start;
            lock(&PENDING).insert(range, tag);
            after_end(queue_of(call), event, move |_| lock(&PENDING).remove(start, tag));
        }
    }
}

/// `None` where it could be anything.
fn written(call: &Call<'_>) -> Option<Range<u64>> {
    let from = |start: u64, size: u64| start..start.saturating_add(size);
    match call.function.id {
        id::clEnqueueMapBuffer => Some(from(call.returned, call.get("size"))),
        id::clEnqueueMapImage => {
            let extent = call.function.regions.first()?.extent(call)?;
            let [row, slice] = mapped_pitches(call)?;
            // The layers of a 1D array lie a slice pitch apart.
            let slices =
                slice.saturating_mul(extent.slices.max(extent.rows * u64::from(row == slice)));
            Some(from(call.returned, row.saturating_mul(extent.rows).max(slices)))
        }
        _ => {
            let region = host_region(call.function, Use::Writes)
                .or_else(|| host_region(call.function, Use::Maps))?;
            Some(region.extent(call)?.moved_by(call.args[region.base]).span())
        }
    }
}

/// Host memory that an object uses, until that is destroyed.
struct Loan {
    start: u64,
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&SHARED).remove(self.start, std::ptr::from_ref(self) as u64);
    }
}

fn share(call: &Call<'_>) {
    static LOANS: Tags<Arc<Loan>> = Tags::new();
    if call.function.role == Role::Allocate {
        return lock(&SHARED).insert(call.returned..call.returned + call.get("size"), 0);
    } else if call.get("flags") & CL_MEM_USE_HOST_PTR == 0 {
        return;
    }
    // SAFETY: the driver has just made it.
    let mem = unsafe { Alive::new(call.returned) };
    let size = mem.ask(id::clGetMemObjectInfo, cltap_api::cl::CL_MEM_SIZE).value::<usize>();
    let start = call.get("host_ptr");
    let loan = Arc::new(Loan { start });
    lock(&SHARED).insert(start..start + size.unwrap_or(0) as u64, Arc::as_ptr(&loan) as u64);
    LOANS.put(mem, loan);
}
