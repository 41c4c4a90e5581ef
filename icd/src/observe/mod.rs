//! Observers: they put into the trace what only the live process can see.

mod acquires;
mod adapters;
mod build_errors;
mod describe;
#[cfg(windows)]
mod direct3d;
mod exit;
mod profile;
pub mod refusals;
mod statuses;
mod transfers;
pub mod verify;
mod waits;

use cltap_api::Kind;
use cltap_core::call::Link;
use cltap_core::call::thread::note;
use cltap_core::state::Need;
pub use exit::{exiting, exiting_with};

/// After a refusal, only kernels and programs that are known to be alive are asked about it.
pub const NEEDS: [Need; 4] =
    [Need::Events, Need::Commands, Need::Counts(Kind::Program), Need::Counts(Kind::Kernel)];

/// Outermost first.
pub fn links(profile: bool) -> Vec<Link> {
    let mut links = vec![
        Link::hook(exit::Exit::default()),
        Link::hook(adapters::Adapters),
        #[cfg(windows)]
        Link::hook(direct3d::Surfaces::default()),
        Link::hook(describe::Describer::default()),
        Link::hook(transfers::Transfers::default()),
        Link::hook(waits::Waits::default()),
    ];
    if profile {
        links.extend([Link::hook(profile::Profiler), Link::hook(profile::Hide)]);
    }
    links.push(Link::hook(acquires::Acquires));
    links
}
