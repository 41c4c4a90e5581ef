//! The results that pending commands will leave in host memory.
//!
//! They are taken in whichever call first lets the program know of a command's end, before it
//! returns: from then on the program may free or reuse the memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cltap_api::Extent;
use cltap_api::cl::CL_COMPLETE;
use cltap_core::call::lock;
use cltap_core::state::commands::Follower;
use cltap_core::state::{Ranges, new_ticket};
use cltap_trace::Captured;

use super::host::sample;
use super::{Capture, note};

/// Host memory that a command writes.
#[derive(Clone, Copy)]
pub struct Written {
    pub extent: Extent,
    /// It will hold the command's bytes when that ends.
    pub is_kept: bool,
}

pub struct Results {
    pub written: Option<Written>,
    /// The allocations that the command shares with the host.
    pub allocations: Vec<u64>,
    /// A sample of a read's host memory from before the read.
    pub before: Option<Box<[u8; 128]>>,
}

#[derive(Default)]
struct State {
    /// By ticket.
    results: BTreeMap<u64, Results>,
    /// The spans that they write, tagged with their tickets.
    written: Ranges,
}

#[derive(Default)]
pub struct Pending(Mutex<State>);

impl Pending {
    /// The host memory in `extent` that pending commands write.
    pub fn writing(&self, extent: &Extent) -> Vec<Extent> {
        let mut found = Vec::new();
        self.each_writer(extent, |written| found.push(written.extent));
        found.dedup();
        found
    }

    /// Says that `extent` will not keep what pending commands write there.
    pub fn overwrite(&self, extent: &Extent) {
        self.each_writer(extent, |written| written.is_kept = false);
    }

    fn each_writer(&self, extent: &Extent, visit: impl FnMut(&mut Written)) {
        let mut state = lock(&self.0);
        if state.written.overlaps(&extent.span()) {
            let all = state.results.values_mut().filter_map(|results| results.written.as_mut());
            all.filter(|written| written.extent.overlaps(extent)).for_each(visit);
        }
    }
}

/// The follower of one of the program's commands.
pub struct Awaited {
    capture: &'static Capture,
    ticket: u64,
}

impl Awaited {
    /// For the command of the call that this thread is in.
    pub fn new(capture: &'static Capture, results: Results) -> Awaited {
        let ticket = new_ticket();
        note(Captured::Awaited { ticket });
        let mut state = lock(&capture.pending.0);
        if let Some(written) = results.written {
            state.written.insert(written.extent.span(), ticket);
        }
        state.results.insert(ticket, results);
        Awaited { capture, ticket }
    }
}

impl Follower for Awaited {
    fn ended(&self, status: Option<i32>) {
        let Awaited { capture, ticket } = *self;
        // The lock holds back any other thread that has just learnt of the same end.
        let mut state = lock(&capture.pending.0);
        let Some(results) = state.results.remove(&ticket) else { return };
        note(Captured::Over { ticket });
        if let Some(Written { extent, is_kept }) = results.written {
            state.written.remove(extent.span().start, ticket);
            // NVIDIA's driver may fill the memory only after a later command's end. If it is as it
            // was, the bytes are the same or have yet to come, and nothing tells which.
            let is_as_before =
                || results.before.is_some_and(|before| sample(extent) == Some(*before));
            match status {
                _ if !is_kept => {}
                None if is_as_before() => note(Captured::InDoubt { ticket }),
                None | Some(CL_COMPLETE) => capture.note_loaded(Some(ticket), extent),
                Some(_) => {}
            }
        }
        capture.after_use(&results.allocations, Some(ticket));
    }
}
