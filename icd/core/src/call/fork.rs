//! State that a forked child makes afresh. Its locks may be held by threads that the child does not
//! have, and the objects that it tells of belong to the parent.

use std::ops::Deref;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

/// The forks between the first process and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Resets every [`PerProcess`].
pub(super) fn count_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// A static that is made at its first use in each process, and is never destroyed, because calls
/// arrive from exit handlers.
pub struct PerProcess<T: 'static>(AtomicPtr<Instance<T>>);

struct Instance<T: 'static> {
    forks: u32,
    value: T,
    parents: Option<&'static Instance<T>>,
}

impl<T: Default + Sync> PerProcess<T> {
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> PerProcess<T> {
        PerProcess(AtomicPtr::new(std::ptr::null_mut()))
    }

    #[inline]
    fn newest(&self) -> Option<&'static Instance<T>> {
        // SAFETY: it is null, or points to a leaked box.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    fn instance(&self) -> &'static Instance<T> {
        match self.newest() {
            Some(instance) if instance.forks == FORKS.load(Ordering::Relaxed) => instance,
            parents => self.make(parents),
        }
    }

    #[cold]
    #[inline(never)]
    fn make(&self, parents: Option<&'static Instance<T>>) -> &'static Instance<T> {
        let forks = FORKS.load(Ordering::Relaxed);
        let new = Box::into_raw(Box::new(Instance { forks, value: T::default(), parents }));
        let old = parents.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut();
        if self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread was first, so nothing else has seen this box.
            drop(unsafe { Box::from_raw(new) });
        }
        self.instance()
    }

    #[inline]
    pub fn current(&self) -> &'static T {
        &self.instance().value
    }

    /// As the process's ancestors left it, nearest first. Their locks may be held for good.
    pub(super) fn inherited(&self) -> impl Iterator<Item = &'static T> {
        let ancestors = std::iter::successors(self.instance().parents, |older| older.parents);
        ancestors.map(|instance| &instance.value)
    }
}

impl<T: Default + Sync> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.current()
    }
}
