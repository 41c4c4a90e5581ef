//! What the library knows of the running program: one table of live [`objects`], and one tracker of
//! pending [`commands`]. Each part is kept up to date by a hook, which is in place only if some
//! other hook has a [`Need`] for it. So the cheapest calls touch no table by default.

mod argument_types;
pub mod commands;
mod declared;
pub mod events;
mod extents;
pub mod gates;
pub mod host_writes;
mod learned;
pub mod objects;
mod padding;
mod ranges;
mod reference;
mod zeros;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub use argument_types::{declarations, type_names, value_arguments};
use cltap_api::Kind;
pub use extents::{extent, host_bytes, initial_bytes, mapped_bytes, triple};
pub use learned::Learned;
pub use padding::{Padded, Padding, Tail};
pub use ranges::Ranges;
pub use reference::{EventRequest, Reference, forward_for_event};
pub use zeros::Zeros;

use crate::call::{Call, Callbacks, Link, Object};

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The program's references to objects of this kind, and [`Call::release`]. For memory objects,
    /// also [`objects::mem`]. An event is counted only while it has a tag, or is followed.
    Counts(Kind),
    /// The counts of every kind, with dead events remembered too.
    DeadObjects,
    /// [`objects::kernel`].
    KernelArguments,
    /// [`objects::hide_copy_flag`].
    AddedFlags,
    /// [`events`].
    Events,
    /// [`commands`], and the hiding of each [`Reference`].
    Commands,
    /// [`commands::When::BeforeKnown`].
    Order,
    /// [`gates`].
    Gates,
    /// [`host_writes`].
    HostWrites,
    /// [`crate::call::in_callback`], and hooks for the program's callbacks.
    Callbacks,
}

impl Need {
    fn implies(self, other: Need) -> bool {
        use Need::*;
        match (self, other) {
            (DeadObjects, Counts(kind)) => kind != Kind::Device,
            (Events, Counts(kind)) => kind == Kind::Event,
            (Order | HostWrites | Commands, Commands | Callbacks) => true,
            // The tracker lets go of events at the last release of their queue or context.
            (Order | HostWrites | Commands, Counts(kind)) => {
                kind == Kind::Queue || kind == Kind::Context
            }
            _ => self == other,
        }
    }
}

/// The hooks that keep the state, by where they belong in the chain.
pub struct Links {
    /// Here calls are as the program sees them.
    pub outermost: Vec<Link>,
    /// Here a staged read still names the program's memory.
    pub above_workarounds: Vec<Link>,
    /// Here the workarounds' own objects and user events show too.
    pub innermost: Vec<Link>,
}

pub fn links(needs: &[Need]) -> Links {
    let has = |wanted| needs.iter().any(|need| need.implies(wanted));
    let counted = Kind::ALL.iter().map(|kind| kind.0).filter(|&kind| has(Need::Counts(kind)));
    let counts = objects::Counts { kinds: counted.collect(), follows_events: has(Need::Events) };
    let hider =
        objects::Hider { hides_counts: has(Need::Commands), hides_flags: has(Need::AddedFlags) };
    let births = objects::Births { describes_buffers: has(Need::Counts(Kind::Mem)) };
    objects::remember_dead_events(has(Need::DeadObjects));
    let if_needed = |need, link| has(need).then_some(link);
    let outermost = [
        Some(Link::hook(counts)),
        Some(Link::hook(hider)),
        if_needed(Need::KernelArguments, Link::hook(objects::Arguments)),
        if_needed(Need::Commands, Link::hook(commands::Collector)),
        if_needed(Need::Order, Link::hook(commands::OrderKeeper)),
    ];
    let above_workarounds = [
        if_needed(Need::Callbacks, Link::hook(Callbacks)),
        if_needed(Need::HostWrites, Link::hook(host_writes::HostWrites)),
    ];
    let innermost = [if_needed(Need::Gates, Link::hook(gates::Gates)), Some(Link::hook(births))];
    Links {
        outermost: outermost.into_iter().flatten().collect(),
        above_workarounds: above_workarounds.into_iter().flatten().collect(),
        innermost: innermost.into_iter().flatten().collect(),
    }
}

/// The queue that a call enqueues on. A command buffer that is given none has its own.
pub fn queue_of<'a>(call: &Call<'a>) -> Option<Object<'a>> {
    call.queue().or_else(|| {
        let command_buffer = objects::get(call.get(cltap_api::arg::command_buffer))?;
        // SAFETY: a command buffer keeps its queues alive.
        unsafe { Object::new(Kind::Queue, command_buffer.parent) }
    })
}

/// The handle of [`queue_of`], or 0.
pub fn queue_handle(call: &Call<'_>) -> u64 {
    queue_of(call).map_or(0, Object::handle)
}

/// A number by which later notes refer to a call.
pub fn new_ticket() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The program has called a function that cltap does not know, or has one whose calls cannot be
/// seen. So it may have objects that are in no table.
pub static MAY_HAVE_UNKNOWN_OBJECTS: AtomicBool = AtomicBool::new(false);
