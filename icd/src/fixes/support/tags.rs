//! What a workaround remembers of memory objects, for as long as the driver keeps them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cltap_api::id;

use super::lock;
use crate::driver::{self, Alive};

pub struct Tags<T>(Mutex<BTreeMap<u64, T>>);

impl<T: Clone + Send> Tags<T> {
    pub const fn new() -> Self {
        Tags(Mutex::new(BTreeMap::new()))
    }

    /// An object that has a tag keeps it.
    pub fn put(&'static self, mem: Alive, tag: T) {
        unsafe extern "system" fn destroyed<T>(mem: usize, tags: &Tags<T>) {
            // Dropped once the lock is free, since that may call the driver.
            let tag = lock(&tags.0).remove(&(mem as u64));
            crate::log::guard(|| drop(tag));
        }
        let args =
            [mem.handle(), destroyed::<T> as *const () as u64, std::ptr::from_ref(self) as u64];
        // SAFETY: the object is alive, and the callback has the right signature.
        let watch = || unsafe { driver::call(id::clSetMemObjectDestructorCallback, &args) } == 0;
        if self.get(mem.handle()).is_none() && watch() {
            lock(&self.0).entry(mem.handle()).or_insert(tag);
        }
    }

    pub fn get(&self, mem: u64) -> Option<T> {
        lock(&self.0).get(&mem).cloned()
    }
}
