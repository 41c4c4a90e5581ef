//! Adds spare bytes to the end of each allocation.

use cltap_api::cl::CL_MEM_SIZE;
use cltap_api::{Function, Role, arg};
use cltap_config::{Description, Section, SectionReader, Size};
use cltap_core::call::{Call, Link, Wrapper};
use cltap_core::state::{Padding, Tail};
use serde::Deserialize;

use crate::Fix;
use crate::support::cannot_apply;

const NAME: &str = "pad-buffers";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Adds spare bytes to the end of each buffer and SVM allocation.",
        explanation: "\
For kernels that read or write a little past the end, as they do when the work size is rounded up
to whole work-groups. The padding is a sixteenth of the size, and 16 KiB at least; `bytes` in the
`[pad-buffers]` section of `cltap.toml` sets another. The program still sees the size that it
asked for, and transfers beyond that are still refused.

It cannot pad `CL_MEM_USE_HOST_PTR` buffers, imported ones or images. An overrun of a sub-buffer
lands in its parent, and one before the start is not caught.",
        changes_code: false,
        section: Some(SectionReader::of::<Entry>()),
    },
    needs: &[],
    start: |settings| Link::wrapper(PadBuffers(settings.section().pop())),
};

/// The `[pad-buffers]` table.
#[derive(Clone, Deserialize)]
pub struct Entry {
    pub bytes: Size,
}

impl Section for Entry {
    const REPEATS: bool = false;
    const IS_REQUIRED: bool = false;
}

const LEAST: u64 = 16 << 10;

static PADDING: Padding = Padding::new();

struct PadBuffers(Option<Entry>);

fn allocates(function: &Function) -> bool {
    function.role == Role::Allocate || (function.has(arg::host_ptr) && function.has(arg::size))
}

impl Wrapper for PadBuffers {
    fn wants(&self, function: &Function) -> bool {
        allocates(function) || Padding::could_show_in(function)
    }

    fn only_queries(&self, _: &Function) -> Option<&'static [u32]> {
        Some(&[CL_MEM_SIZE])
    }

    fn around(&self, call: &mut Call<'_>) {
        if allocates(call.function()) {
            let outcome = self.allocate(call);
            if let Err(reason) = outcome
                && call.succeeded()
            {
                cannot_apply(call, NAME, reason);
            }
            return;
        }
        let was_refused = PADDING.refuses(call);
        if !was_refused {
            call.forward();
            PADDING.hide(call);
        }
    }
}

impl PadBuffers {
    /// Forwards the call with padding, or else as it is, and gives the reason.
    fn allocate(&self, call: &mut Call<'_>) -> Result<(), &'static str> {
        let usual = LEAST.max(call.get(arg::size) / 16);
        let bytes = self.0.as_ref().map_or(usual, |entry| entry.bytes.0);
        // SAFETY: `finish` undoes the changes before it drops what `pad` gives.
        match unsafe { Padding::pad(call, Tail::Spare(bytes)) } {
            Ok(padded) => {
                call.forward_shown();
                PADDING.finish(call, padded)
            }
            Err(reason) => {
                call.forward();
                Err(reason)
            }
        }
    }
}
