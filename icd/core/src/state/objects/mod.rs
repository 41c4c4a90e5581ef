//! The table of live objects, by handle.
//!
//! An entry stays until another object gets its address, since the driver may keep an object for
//! longer than the program does. Only events, of which there are many, go when nobody needs them.

mod births;
mod counts;
mod hider;
mod kernels;
mod tags;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

pub(super) use births::{Births, has_long_origin, set_size};
pub use births::{Mem, hide_copy_flag, image, mem};
use cltap_api::Kind;
pub(super) use counts::Counts;
use dashmap::DashMap;
pub(super) use hider::Hider;
pub(super) use kernels::Arguments;
pub use kernels::{Argument, Kernel, kernel};
use rustc_hash::FxBuildHasher;
pub use tags::{Tag, forget_tags};

use crate::call::{Object, PerProcess};

/// What is known of any object.
#[derive(Clone, Copy)]
pub struct Known {
    pub kind: Kind,
    /// Tells it from others that have had its address. Later objects have higher ones.
    pub serial: u64,
    /// The program's, if they are counted.
    pub references: Option<u32>,
    /// The counted objects that keep it alive.
    pub children: u32,
    /// The object that it was made from, or 0.
    pub parent: u64,
    /// The program can see it end: in a callback, or in memory or a surface of its own.
    pub end_shows: bool,
}

impl Known {
    fn new(kind: Kind, parent: u64) -> Known {
        let serial = TABLE.serials.fetch_add(1, Ordering::Relaxed);
        Known { kind, serial, references: None, children: 0, parent, end_shows: false }
    }

    /// Whether the program has let go of it, and of all that keeps it alive.
    pub fn is_dead(&self) -> bool {
        self.references == Some(0) && self.children == 0
    }

    /// Whether the program holds a reference that is counted.
    pub fn is_programs(&self) -> bool {
        self.references > Some(0)
    }
}

#[derive(Default)]
enum Details {
    #[default]
    None,
    Mem(Box<Mem>),
    Kernel(Box<Kernel>),
}

pub(super) struct Entry {
    pub known: Known,
    /// The library's references that the program's queries must leave out.
    pub hidden: u32,
    pub event: super::events::Followed,
    details: Details,
    tags: Vec<tags::Value>,
}

impl Entry {
    fn new(kind: Kind, parent: u64) -> Entry {
        Entry {
            known: Known::new(kind, parent),
            hidden: 0,
            event: Default::default(),
            details: Details::None,
            tags: Vec::new(),
        }
    }

    fn is_needless(&self) -> bool {
        let is_asked_about = self.event.askers > 0;
        let is_of_interest = self.event.is_followed || !self.tags.is_empty();
        self.known.kind == Kind::Event
            && self.hidden == 0
            && !is_asked_about
            && (self.known.is_dead() || !is_of_interest)
            && (self.known.references.is_none() || !remembers_dead_events())
    }
}

#[derive(Default)]
struct Table {
    entries: DashMap<u64, Entry, FxBuildHasher>,
    serials: AtomicU64,
    remembers_dead_events: AtomicBool,
}

static TABLE: PerProcess<Table> = PerProcess::new();

pub(super) fn remember_dead_events(remembers: bool) {
    TABLE.remembers_dead_events.store(remembers, Ordering::Relaxed);
}

fn remembers_dead_events() -> bool {
    TABLE.remembers_dead_events.load(Ordering::Relaxed)
}

/// Objects that are made from now on have this serial or a later one.
pub fn now() -> u64 {
    TABLE.serials.load(Ordering::Relaxed)
}

/// [`now`], as a number that is never 0 and never given twice.
pub fn unique_now() -> u64 {
    TABLE.serials.fetch_add(1, Ordering::Relaxed) + 1
}

/// The last object to have had this handle, of whatever kind.
pub fn get(handle: u64) -> Option<Known> {
    read(handle, |entry| entry.known)
}

/// The handles of the objects that this one was made from, nearest first.
pub fn ancestors(handle: u64) -> impl Iterator<Item = u64> {
    /// As from an image to its sub-buffer, its buffer and its context.
    const MAX_DEPTH: usize = 4;
    let parent = |&child: &u64| get(child).map(|known| known.parent).filter(|&parent| parent != 0);
    std::iter::successors(parent(&handle), parent).take(MAX_DEPTH)
}

/// Forgets a dead object, whose address may now be that of an unknown one.
pub fn doubt(handle: u64) {
    TABLE.entries.remove_if(&handle, |_, entry| {
        entry.known.is_dead() && entry.hidden == 0 && entry.event.askers == 0
    });
}

// The closures of these three run under a lock, so they must not call the driver.

pub(super) fn read<R>(handle: u64, look: impl FnOnce(&Entry) -> R) -> Option<R> {
    TABLE.entries.get(&handle).map(|entry| look(&entry))
}

pub(super) fn change<R>(handle: u64, change: impl FnOnce(&mut Entry) -> R) -> Option<R> {
    let mut result = None;
    TABLE.entries.remove_if_mut(&handle, |_, entry| {
        result = Some(change(entry));
        entry.is_needless()
    });
    result
}

/// [`change`] that first makes an entry if the object has none.
pub(super) fn change_or_add<R>(object: Object<'_>, change: impl FnOnce(&mut Entry) -> R) -> R {
    let new = || Entry::new(object.kind(), 0);
    let mut entry = TABLE.entries.entry(object.handle()).or_insert_with(new);
    let stale = (entry.known.kind != object.kind()).then(|| std::mem::replace(&mut *entry, new()));
    let result = change(&mut entry);
    let is_needless = entry.is_needless();
    drop(entry);
    // Dropping a tag may call the driver.
    drop(stale);
    if is_needless {
        self::change(object.handle(), |_| {});
    }
    result
}

/// The handles that `pick` gives a number for, in the order of those numbers.
pub(super) fn sorted_by(pick: impl Fn(&Entry) -> Option<u64>) -> Vec<u64> {
    let picked = TABLE.entries.iter().filter_map(|entry| Some((pick(&entry)?, *entry.key())));
    let mut picked: Vec<_> = picked.collect();
    picked.sort_unstable();
    picked.into_iter().map(|(_, handle)| handle).collect()
}
