//! `--capture`: puts into the trace the data that replay needs, and what came back.
//!
//! Host memory is described by address: the program's bytes before a call that reads them, and a
//! command's bytes as soon as the program can know of them. A replay mirrors that memory, so bytes
//! that one pending command hands to the next need no capturing.

mod addresses;
mod allocations;
mod argument_types;
mod code;
mod creations;
mod headers;
mod host;
mod pending;
mod snapshots;
mod transfers;

use cltap_api::Kind;
use cltap_core::call::{Link, thread};
use cltap_core::state::{Need, objects};
use cltap_trace::{Captured, Note, Sink, Store};

pub const NEEDS: [Need; 4] =
    [Need::Order, Need::Counts(Kind::Mem), Need::Counts(Kind::Queue), Need::KernelArguments];

pub struct Capture {
    store: Store,
    allocations: allocations::Allocations,
    pending: pending::Pending,
    transfers: transfers::Transfers,
    budget: snapshots::Budget,
}

/// Outermost first.
pub fn links(sink: &'static Sink, verify: bool) -> Vec<Link> {
    let capture = Box::leak(Box::new(Capture {
        store: Store::new(sink),
        allocations: Default::default(),
        pending: Default::default(),
        transfers: Default::default(),
        budget: snapshots::Budget::new(verify),
    }));
    vec![
        Link::hook(transfers::Rewrites(capture)),
        Link::hook(code::Code(capture)),
        Link::hook(argument_types::ArgumentTypes),
        Link::hook(creations::Creations(capture)),
        Link::hook(allocations::Allocator(capture)),
        Link::hook(addresses::CommandBuffers),
        Link::hook(transfers::Commands(capture)),
    ]
}

/// The note belongs to the call that this thread is in.
fn note(captured: Captured) {
    thread::note(&Note::Captured(Box::new(captured)));
}

fn missing(what: &str) {
    note(Captured::Missing { what: what.into() });
}

/// A memory object that the program holds.
fn live_mem(handle: u64) -> Option<objects::Mem> {
    objects::get(handle).filter(objects::Known::is_programs)?;
    objects::mem(handle)
}
