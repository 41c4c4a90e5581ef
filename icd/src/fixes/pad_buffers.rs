//! Adds spare bytes to the end of each buffer and SVM allocation.
//!
//! For kernels that read or write a little past the end, as they do when the work size is rounded up
//! to whole work-groups. The padding is a sixteenth of the size, and 16 KiB at least; `bytes` in the
//! `[pad-buffers]` section of `cltap.toml` sets another. The program still sees the size that it
//! asked for, and transfers beyond that are still refused.
//!
//! It cannot pad `CL_MEM_USE_HOST_PTR` buffers, imported ones or images. An overrun of a sub-buffer
//! lands in its parent, and one before the start is not caught.

use cltap_api::cl::*;
use cltap_api::{Extent, Function, Kind, Role, Scalar, Type, id};
use cltap_trace::Memory;

use super::support::staging::Staging;
use super::support::{Tags, cannot_apply, queries};
use crate::driver::Alive;
use crate::hook::{Call, Hook};

const LEAST: u64 = 16 << 10;

/// The sizes that the program asked for.
static SIZES: Tags<u64> = Tags::new();

pub struct PadBuffers {
    pub bytes: Option<u64>,
}

fn allocates(function: &Function) -> bool {
    function.role == Role::Allocate
        || (function.param("host_ptr").is_some() && function.param("size").is_some())
}

impl Hook for PadBuffers {
    fn wants(&self, function: &Function) -> bool {
        allocates(function)
            || !function.regions.is_empty()
            || [id::clCreateSubBuffer, id::clGetMemObjectInfo].contains(&function.id)
    }

    fn around(&self, call: &mut Call<'_>) {
        if allocates(call.function) {
            self.allocate(call);
        } else if reaches_into_padding(call) {
            call.answer(Err(CL_INVALID_VALUE));
        } else {
            call.forward();
            if call.function.id == id::clGetMemObjectInfo
                && let Some(size) = SIZES.get(call.args[0])
            {
                queries::amend(call, CL_MEM_SIZE, |_: usize| size as usize);
            }
        }
    }
}

impl PadBuffers {
    fn allocate(&self, call: &mut Call<'_>) {
        let (asked, size) = (call.args, call.get("size"));
        let Err(reason) = self.allocate_padded(call, size) else {
            if call.function.role != Role::Allocate {
                // SAFETY: the driver has just made it.
                SIZES.put(unsafe { Alive::new(call.returned) }, size);
            }
            return;
        };
        // Any error must be that of the program's own call.
        call.args = asked;
        call.forward();
        if call.succeeded() {
            cannot_apply(call, "pad-buffers", reason);
        }
    }

    fn allocate_padded(&self, call: &mut Call<'_>, size: u64) -> Result<(), &'static str> {
        const TOO_LARGE: &str = "the driver refuses the larger size";
        let padding = self.bytes.unwrap_or(LEAST.max(size / 16));
        let padded =
            size.checked_add(padding).filter(|&padded| size > 0 && padded <= usize::MAX as u64);
        let (padded, source) = (padded.ok_or(TOO_LARGE)?, call.get("host_ptr"));
        let is_buffer = call.function.role != Role::Allocate;
        if is_buffer && call.get("flags") & CL_MEM_USE_HOST_PTR != 0 {
            return Err("the buffer lies in the program's own memory");
        } else if is_buffer && call.thread.memory.item(call.get("properties"), 0, 8) > Some(0) {
            return Err("the buffer has properties, and may be imported");
        }
        let mut copy = None;
        if source != 0 {
            let copy = copy.insert(Staging::zeroed(padded).ok_or(TOO_LARGE)?);
            copy.gather(&Extent::linear(source, size))
                .then_some(())
                .ok_or("its source cannot be read")?;
            call.set("host_ptr", copy.address());
        }
        call.set("size", padded);
        call.forward_shown();
        call.succeeded().then_some(()).ok_or(TOO_LARGE)
    }
}

fn reaches_into_padding(call: &Call<'_>) -> bool {
    let is_beyond = |buffer: u64, end: &dyn Fn() -> Option<u64>| {
        SIZES.get(buffer).is_some_and(|size| end() > Some(size))
    };
    if call.function.id == id::clCreateSubBuffer {
        let field = |index| call.thread.memory.item(call.args[3], index, size_of::<usize>());
        return is_beyond(call.args[0], &|| Some(field(0)?.saturating_add(field(1)?)));
    }
    call.function.regions.iter().any(|region| {
        call.function.params[region.base].shape.ty == Type::Scalar(Scalar::Handle(Kind::Mem))
            && is_beyond(call.args[region.base], &|| Some(region.extent(call)?.span().end))
    })
}
