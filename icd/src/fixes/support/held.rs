//! References that workarounds hold. The program's queries of reference counts leave them out.

use std::sync::LazyLock;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, id};
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use crate::driver::{self, Alive};
use crate::hook::{Call, Watch};

struct Counted {
    kind: Kind,
    retain: usize,
    release: usize,
    query: usize,
    count: u32,
}

macro_rules! counted {
    ($($kind:ident $retain:ident $release:ident $query:ident $count:ident)*) => {
        &[$(Counted {
            kind: Kind::$kind,
            retain: id::$retain,
            release: id::$release,
            query: id::$query,
            count: $count,
        }),*]
    };
}

const COUNTED: &[Counted] = counted! {
    Event clRetainEvent clReleaseEvent clGetEventInfo CL_EVENT_REFERENCE_COUNT
    Mem clRetainMemObject clReleaseMemObject clGetMemObjectInfo CL_MEM_REFERENCE_COUNT
    Queue clRetainCommandQueue clReleaseCommandQueue clGetCommandQueueInfo CL_QUEUE_REFERENCE_COUNT
    Context clRetainContext clReleaseContext clGetContextInfo CL_CONTEXT_REFERENCE_COUNT
    Kernel clRetainKernel clReleaseKernel clGetKernelInfo CL_KERNEL_REFERENCE_COUNT
    Program clRetainProgram clReleaseProgram clGetProgramInfo CL_PROGRAM_REFERENCE_COUNT
    Sampler clRetainSampler clReleaseSampler clGetSamplerInfo CL_SAMPLER_REFERENCE_COUNT
};

static HIDDEN: LazyLock<DashMap<u64, u32, FxBuildHasher>> = LazyLock::new(DashMap::default);

/// A reference of ours, which dropping releases. Taking and releasing it pass no hook.
pub struct Held {
    object: Alive,
    counted: &'static Counted,
}

impl Held {
    /// Takes a new reference.
    ///
    /// # Safety
    /// `handle` must be a live object of this kind.
    pub unsafe fn retain(kind: Kind, handle: u64) -> Held {
        // SAFETY: passed on; the reference is ours from the next line on.
        unsafe {
            let held = Held::adopt(kind, handle);
            driver::call(held.counted.retain, &[handle]);
            held
        }
    }

    /// Takes over a reference that the program does not count as its own.
    ///
    /// # Safety
    /// The caller must own a reference to `handle`, an object of this kind.
    pub unsafe fn adopt(kind: Kind, handle: u64) -> Held {
        let counted = COUNTED.iter().find(|counted| counted.kind == kind);
        let counted = counted.expect("a kind that can be held");
        *HIDDEN.entry(handle).or_default() += 1;
        // SAFETY: the reference keeps it alive.
        Held { object: unsafe { Alive::new(handle) }, counted }
    }

    pub fn object(&self) -> Alive {
        self.object
    }

    pub fn handle(&self) -> u64 {
        self.object.handle()
    }

    /// An event's status. One that the driver will not give counts as a failure.
    pub fn status(&self) -> i32 {
        self.object.event_status().unwrap_or(CL_INVALID_EVENT)
    }

    /// Hands the reference to the caller, who passes it to the program or releases it.
    pub fn into_handle(self) -> u64 {
        let held = std::mem::ManuallyDrop::new(self);
        held.unhide();
        held.handle()
    }

    fn unhide(&self) {
        HIDDEN.remove_if_mut(&self.handle(), |_, count| {
            *count -= 1;
            *count == 0
        });
    }
}

impl Clone for Held {
    fn clone(&self) -> Held {
        // SAFETY: `self` keeps it alive.
        unsafe { Held::retain(self.counted.kind, self.handle()) }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.unhide();
        // SAFETY: the reference is ours.
        unsafe { driver::call(self.counted.release, &[self.handle()]) };
    }
}

/// Has `forward` pass on a call that enqueues, and gives the command's event, whether or not the
/// program asked for it. `None` if there is no command.
pub fn forward_for_event<'a>(
    call: &mut Call<'a>,
    forward: impl FnOnce(&mut Call<'a>),
) -> Option<Held> {
    let Some(output) = call.function.event else {
        forward(call);
        return None;
    };
    let (theirs, mut event) = (call.args[output] as *mut usize, 0_usize);
    // A marker of OpenCL 1.1 must be refused if it has nowhere to put its event.
    if !theirs.is_null() || call.function.id != id::clEnqueueMarker {
        call.args[output] = (&raw mut event) as u64;
    }
    forward(call);
    call.args[output] = theirs as u64;
    // SAFETY: the event is a new reference, and `theirs` is the program's own output.
    unsafe {
        let hold = if theirs.is_null() { Held::adopt } else { Held::retain };
        let held = (event != 0 && call.succeeded()).then(|| hold(Kind::Event, event as u64));
        if event != 0 && !theirs.is_null() {
            theirs.write_unaligned(event);
        }
        held
    }
}

pub struct Hider;

impl Watch for Hider {
    fn wants(&self, function: &Function) -> bool {
        COUNTED.iter().any(|counted| counted.query == function.id)
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        let counted = COUNTED.iter().find(|counted| counted.query == function.id)?;
        Some(std::slice::from_ref(&counted.count))
    }

    fn before(&self, call: &mut Call<'_>) {
        // An event of ours counts in its queue and its context, too.
        if asks_for_count(call) {
            super::endings::reap_all();
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        if asks_for_count(call)
            && let Some(ours) = HIDDEN.get(&call.args[0]).map(|count| *count)
        {
            super::queries::amend(call, call.args[1] as u32, |count: u32| {
                count.saturating_sub(ours)
            });
        }
    }
}

/// Whether one of its questions is a reference count.
pub fn gives_count(function: &cltap_api::Function) -> bool {
    COUNTED.iter().any(|counted| counted.query == function.id)
}

pub fn asks_for_count(call: &Call<'_>) -> bool {
    let asks = |counted: &Counted| {
        counted.query == call.function.id && call.args[1] == u64::from(counted.count)
    };
    COUNTED.iter().any(asks)
}
