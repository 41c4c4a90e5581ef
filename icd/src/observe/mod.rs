//! Observers: they put into the trace what only the live process can see.

mod acquires;
mod adapters;
mod callbacks;
mod describe;
#[cfg(windows)]
pub mod direct3d;
mod events;
mod exit;
mod lookups;
mod profile;
mod transfers;
mod unknown;
mod values;
pub mod verify;
mod waits;

pub use callbacks::{Callbacks, jump_to_callback, run_program_callback};
pub use exit::exiting;
pub use unknown::may_have_called_unknown_function;
pub use values::value_arguments;

use crate::hook::Link;

#[derive(Default)]
pub struct Observers {
    acquires: acquires::Acquires,
    describer: describe::Describer,
    events: events::Events,
    #[cfg(windows)]
    surfaces: direct3d::Surfaces,
    exit: exit::Exit,
    transfers: transfers::Transfers,
    profiler: profile::Profiler,
    values: values::Values,
    waits: waits::Waits,
}

impl Observers {
    /// Outermost first. Workarounds come below these.
    pub fn links(&'static self, recording: bool, profile: bool) -> Vec<Link> {
        // Workarounds, too, need the functions that a program looks up.
        let mut links = vec![Link::Hook(&lookups::Lookups)];
        if recording {
            links.extend([
                Link::Watch(&self.exit),
                Link::Watch(&adapters::Adapters),
                #[cfg(windows)]
                Link::Hook(&self.surfaces),
                Link::Watch(&self.describer),
                Link::Watch(&self.values),
                Link::Watch(&self.transfers),
                Link::Watch(&self.waits),
                Link::Watch(&self.events),
            ]);
            if profile {
                links.extend([Link::Watch(&self.profiler), Link::Hook(&self.profiler)]);
            }
            links.extend([Link::Hook(&self.acquires), Link::Hook(&callbacks::Callbacks)]);
        }
        links
    }
}
