//! What a workaround remembers of memory objects, for as long as the driver keeps them.
//!
//! NVIDIA's driver runs destructor callbacks on a thread of its own, and may reuse the handle first.
//! So a new object clears its handle's tags, and a callback removes only the tag that it was set for.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cltap_api::id;

use super::lock;
use crate::driver::{self, Alive};

struct Tag {
    owner: usize,
    serial: usize,
    value: Box<dyn Any + Send>,
}

static TAGS: Mutex<BTreeMap<u64, Vec<Tag>>> = Mutex::new(BTreeMap::new());
static ISSUED: AtomicUsize = AtomicUsize::new(0);

/// One kind of tag. Its address tells it from the others, so it must not be of size zero.
pub struct Tags<T>(u8, PhantomData<fn() -> T>);

impl<T: Clone + Send + 'static> Tags<T> {
    pub const fn new() -> Self {
        Tags(0, PhantomData)
    }

    /// An object that has a tag keeps it.
    pub fn put(&'static self, mem: Alive, value: T) {
        let serial = ISSUED.fetch_add(1, Relaxed);
        let args = [mem.handle(), destroyed as *const () as u64, serial as u64];
        // SAFETY: the object is alive, and the callback has the right signature.
        let watch = || unsafe { driver::call(id::clSetMemObjectDestructorCallback, &args) } == 0;
        if self.get(mem.handle()).is_none() && watch() {
            self.insert(mem.handle(), serial, value);
        }
    }

    pub fn get(&self, mem: u64) -> Option<T> {
        let tags = lock(&TAGS);
        tags.get(&mem)?.iter().find(|tag| tag.owner == self.key())?.value.downcast_ref().cloned()
    }

    /// Ends a tag before its object does.
    pub fn remove(&self, mem: u64) {
        remove(mem, |tag| tag.owner == self.key());
    }

    fn insert(&self, mem: u64, serial: usize, value: T) {
        let tag = Tag { owner: self.key(), serial, value: Box::new(value) };
        lock(&TAGS).entry(mem).or_default().push(tag);
    }

    fn key(&self) -> usize {
        (&raw const self.0).addr()
    }
}

/// For an object that the driver has just made.
pub fn clear_tags(mem: u64) {
    if ISSUED.load(Relaxed) != 0 {
        remove(mem, |_| true);
    }
}

extern "system" fn destroyed(mem: usize, serial: usize) {
    crate::log::guard(|| remove(mem as u64, |tag| tag.serial == serial));
}

fn remove(mem: u64, is_over: impl Fn(&Tag) -> bool) {
    let mut tags = lock(&TAGS);
    let (over, kept): (Vec<_>, Vec<_>) = tags.remove(&mem).into_iter().flatten().partition(is_over);
    tags.extend((!kept.is_empty()).then_some((mem, kept)));
    // Dropping a tag may call the driver.
    drop(tags);
    drop(over);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_may_be_reused_before_its_destructor_callback() {
        static SIZES: Tags<u64> = Tags::new();
        static OTHERS: Tags<u64> = Tags::new();
        let [old, new] = [(); 2].map(|()| ISSUED.fetch_add(1, Relaxed));
        SIZES.insert(8, old, 100);
        assert_eq!([SIZES.get(8), OTHERS.get(8)], [Some(100), None]);
        clear_tags(8);
        assert_eq!(SIZES.get(8), None);
        SIZES.insert(8, new, 200);
        destroyed(8, old);
        assert_eq!(SIZES.get(8), Some(200));
        destroyed(8, new);
        assert!(!lock(&TAGS).contains_key(&8));
    }
}
