//! What a workaround remembers of memory objects, for as long as the driver keeps them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cltap_api::id;

use super::lock;
use crate::driver::{self, Alive};

pub struct Tags<T>(Mutex<BTreeMap<u64, T>>);

impl<T: Copy + Send> Tags<T> {
    pub const fn new() -> Self {
        Tags(Mutex::new(BTreeMap::new()))
    }

    pub fn put(&'static self, mem: Alive, tag: T) {
        unsafe extern "system" fn destroyed<T>(mem: usize, tags: &Tags<T>) {
            lock(&tags.0).remove(&(mem as u64));
        }
        let (callback, tags) =
            (destroyed::<T> as *const () as u64, std::ptr::from_ref(self) as u64);
        // SAFETY: the object is alive, and the callback has the right signature.
        if unsafe {
            driver::call(id::clSetMemObjectDestructorCallback, &[mem.handle(), callback, tags])
        } == 0
        {
            lock(&self.0).insert(mem.handle(), tag);
        }
    }

    pub fn get(&self, mem: u64) -> Option<T> {
        lock(&self.0).get(&mem).copied()
    }
}
