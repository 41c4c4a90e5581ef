//! What several workarounds need.

mod callbacks;
mod chain;
mod counts;
mod disguise;
mod endings;
mod exit;
mod gates;
pub mod handles;
mod held;
mod host_writes;
mod inputs;
mod matches;
mod owned;
mod padding;
mod postponed;
pub mod queries;
mod ranges;
mod say;
mod scratch;
pub mod staging;
mod tags;
pub mod waits;
mod zeros;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use callbacks::in_callback;
pub use chain::Chain;
pub use counts::Counts;
pub use disguise::Disguises;
pub use endings::{after_end, polled_status, reap_all, reap_ended, when_ended};
pub use exit::AtExit;
pub use gates::{event_is_gated, is_gated, queue_is_gated};
pub use held::{Held, asks_for_count, forward_for_event, gives_count};
pub use host_writes::{host_region, may_be_written};
pub use inputs::{
    asked_image, freed, has_properties, mapped_pitches, queue_of, source_text, valid_wait_list,
    wait_list,
};
pub use matches::{name_unmatched_at_exit, note_match};
pub use owned::Owned;
pub use padding::{Padding, Tail};
pub use postponed::Postponed;
pub use ranges::Ranges;
pub use say::{cannot_apply, did, say_once};
pub use scratch::Scratch;
pub use tags::{Tags, clear_tags};
pub use zeros::Zeros;

use cltap_api::{Function, Kind, Region, Scalar, Type};

use crate::hook::Link;

/// A part of this module that works only while its hooks are in place.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// [`Held`], [`when_ended`] and [`after_end`].
    Holding,
    /// [`is_gated`] and its kin.
    Gates,
    /// [`may_be_written`]; it takes `Holding` too.
    HostWrites,
    /// [`in_callback`].
    Callbacks,
    /// The events of a [`Chain`]; it takes `Holding` too.
    Disguises,
}

/// The workarounds' hooks, between those of the parts that they need.
pub fn around(fixes: Vec<Link>, needs: &[Need], recording: bool) -> Vec<Link> {
    let mut links = Vec::new();
    let needed = |need, link| needs.contains(&need).then_some(link);
    if !recording {
        links.extend(needed(Need::Callbacks, Link::Hook(&crate::observe::Callbacks)));
    }
    links.extend(needed(Need::Callbacks, Link::Watch(&callbacks::Depth)));
    links.extend(needed(Need::Holding, Link::Watch(&held::Hider)));
    links.extend(needed(Need::Holding, Link::Watch(&endings::Reaper)));
    // Above the workarounds, where a staged read still names the program's memory.
    links.extend(needed(Need::HostWrites, Link::Hook(&host_writes::HostWrites)));
    links.extend(fixes);
    // Below them, where their own user events show too.
    links.extend(needed(Need::Gates, Link::Hook(&gates::Gates)));
    links
}

/// Never call the driver, or drop a [`Held`], with the guard in hand.
pub fn lock<T>(table: &Mutex<T>) -> MutexGuard<'_, T> {
    table.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn makes_mem(function: &Function) -> bool {
    handles::makes(function, Kind::Mem)
}

/// The function's regions that lie in a memory object.
pub fn mem_regions(function: &Function) -> impl Iterator<Item = &Region> {
    let is_mem =
        |base: usize| function.params[base].shape.ty == Type::Scalar(Scalar::Handle(Kind::Mem));
    function.regions.iter().filter(move |region| is_mem(region.base))
}
