//! Adds spare bytes to the end of each buffer and SVM allocation.
//!
//! For kernels that read or write a little past the end, as they do when the work size is rounded up
//! to whole work-groups. The padding is a sixteenth of the size, and 16 KiB at least; `bytes` in the
//! `[pad-buffers]` section of `cltap.toml` sets another. The program still sees the size that it
//! asked for, and transfers beyond that are still refused.
//!
//! It cannot pad `CL_MEM_USE_HOST_PTR` buffers, imported ones or images. An overrun of a sub-buffer
//! lands in its parent, and one before the start is not caught.

use cltap_api::cl::{CL_MEM_FLAGS, CL_MEM_SIZE};
use cltap_api::{Function, Role};

use super::support::{Padding, Tail, cannot_apply};
use crate::hook::{Call, Hook};

const LEAST: u64 = 16 << 10;

static PADDING: Padding = Padding::new();

pub struct PadBuffers {
    pub bytes: Option<u64>,
}

fn allocates(function: &Function) -> bool {
    function.role == Role::Allocate
        || (function.param("host_ptr").is_some() && function.param("size").is_some())
}

impl Hook for PadBuffers {
    fn wants(&self, function: &Function) -> bool {
        allocates(function) || Padding::could_show_in(function)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_MEM_SIZE, CL_MEM_FLAGS])
    }

    fn around(&self, call: &mut Call<'_>) {
        if !allocates(call.function) {
            return PADDING.forward_hidden(call);
        }
        let tail = Tail::Spare(self.bytes.unwrap_or(LEAST.max(call.get("size") / 16)));
        if let Err(reason) = PADDING.allocate(call, tail, Call::forward_shown)
            && call.succeeded()
        {
            cannot_apply(call, "pad-buffers", reason);
        }
    }
}
