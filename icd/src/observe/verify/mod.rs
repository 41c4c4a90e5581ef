//! `--verify`: reads memory objects back, to see what uploads and kernels really did.
//!
//! A probe is a non-blocking read next to the program's own command, and is examined once it has
//! ended. Nothing waits for one without a deadline, so commands may be gated on user events.

mod buffers;
mod downloads;
mod guards;
mod launches;
mod reading;
mod uploads;

pub use reading::settle;

use cltap_api::{Function, id};

use crate::fixes::support::asks_for_count;
use crate::hook::{Call, Link, Watch};

/// Outermost first.
pub fn links(profile: bool) -> Vec<Link> {
    let buffers = &*Box::leak(Box::<buffers::Buffers>::default());
    let mut links = vec![
        Link::Watch(&Counts),
        Link::Hook(&uploads::Uploads),
        Link::Hook(Box::leak(Box::new(launches::Launches::new(buffers)))),
        Link::Hook(buffers),
        Link::Hook(&guards::Guards),
    ];
    // The profiler has the event of every command already.
    if !profile {
        links.extend([Link::Hook(&downloads::Downloads), Link::Watch(&downloads::Finishes)]);
    }
    links
}

/// Drivers count a pending probe among the references to its buffer, queue and context.
struct Counts;

impl Watch for Counts {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        [
            clGetMemObjectInfo,
            clGetEventInfo,
            clGetCommandQueueInfo,
            clGetContextInfo,
            clReleaseContext,
        ]
        .contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.function.id == id::clReleaseContext || asks_for_count(call) {
            settle();
        }
    }
}
