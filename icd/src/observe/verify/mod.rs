//! `--verify`: reads memory objects back, to see what uploads and kernels really did.
//!
//! Each read is a non-blocking one next to the program's own command, and is examined once it has
//! ended. Nothing waits for one without a deadline, so commands may be gated on user events.

mod buffers;
mod downloads;
mod guards;
mod launches;
mod reading;
mod uploads;

use cltap_api::Kind;
use cltap_core::call::Link;
use cltap_core::state::Need;

pub const NEEDS: [Need; 4] =
    [Need::Commands, Need::Counts(Kind::Mem), Need::KernelArguments, Need::AddedFlags];

/// Outermost first.
pub fn links(profile: bool) -> Vec<Link> {
    let mut links = vec![
        Link::hook(uploads::Uploads),
        Link::hook(launches::Launches),
        Link::hook(buffers::Buffers),
        Link::hook(guards::Guards),
    ];
    // The profiler has the event of every command already.
    if !profile {
        links.push(Link::hook(downloads::Downloads));
    }
    links
}
