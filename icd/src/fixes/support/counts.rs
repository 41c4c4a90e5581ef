//! What is known of objects for as long as the program holds a reference to them.

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

pub struct Counts<T>(DashMap<u64, (T, u32), FxBuildHasher>);

impl<T> Default for Counts<T> {
    fn default() -> Self {
        Counts(DashMap::default())
    }
}

impl<T> Counts<T> {
    /// For a new object, which has one reference.
    pub fn insert(&self, handle: u64, value: T) {
        self.0.insert(handle, (value, 1));
    }

    pub fn remove(&self, handle: u64) {
        self.0.remove(&handle);
    }

    pub fn retain(&self, handle: u64) {
        self.0.entry(handle).and_modify(|entry| entry.1 += 1);
    }

    pub fn release(&self, handle: u64) {
        self.0.remove_if_mut(&handle, |_, entry| {
            entry.1 -= 1;
            entry.1 == 0
        });
    }

    /// `look` runs under a lock, so it must not call the driver.
    pub fn read<R>(&self, handle: u64, look: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.get(&handle).map(|entry| look(&entry.0))
    }

    /// As for [`Counts::read`].
    pub fn change<R>(&self, handle: u64, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.0.get_mut(&handle).map(|mut entry| change(&mut entry.0))
    }
}
