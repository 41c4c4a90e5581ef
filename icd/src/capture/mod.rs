//! `--capture`: puts into the trace the data that replay needs, and what came back.
//!
//! Host memory is described by address: the program's bytes before a call that reads them, and a
//! command's bytes as soon as the program can know of them. A replay mirrors that memory, so bytes
//! that one pending command hands to the next need no capturing.

mod allocations;
mod code;
mod headers;
mod host;
mod implied;
mod objects;
mod pending;
mod snapshots;
mod transfers;

use cltap_trace::{Captured, Note, Sink, Store};

use crate::hook::{Call, Link};

pub struct Capture {
    store: Store,
    allocations: allocations::Allocations,
    objects: objects::Objects,
    pending: pending::Pending,
    implied: implied::Implied,
    transfers: transfers::Transfers,
    budget: snapshots::Budget,
    sources: code::Sources,
}

/// These go above probes and workarounds, where calls are as the program made them.
pub fn links(sink: &'static Sink, verify: bool) -> Vec<Link> {
    fn leak<T>(value: T) -> &'static T {
        Box::leak(Box::new(value))
    }
    let capture = leak(Capture {
        store: Store::new(sink),
        allocations: Default::default(),
        objects: Default::default(),
        pending: Default::default(),
        implied: Default::default(),
        transfers: Default::default(),
        budget: snapshots::Budget::new(verify),
        sources: Default::default(),
    });
    vec![
        Link::Watch(leak(pending::Reveals(capture))),
        Link::Watch(leak(code::Code(capture))),
        Link::Watch(leak(objects::Tracker(capture))),
        Link::Watch(leak(allocations::Tracker(capture))),
        Link::Hook(leak(implied::Follower(capture))),
        Link::Hook(leak(transfers::Commands(capture))),
    ]
}

fn note(call: &Call<'_>, captured: Captured) {
    call.note(&Note::Captured(Box::new(captured)));
}

fn missing(call: &Call<'_>, what: &str) {
    note(call, Captured::Missing { what: what.into() });
}
