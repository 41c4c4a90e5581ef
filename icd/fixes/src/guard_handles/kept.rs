//! The dead objects that are kept so that their addresses stay taken, within a budget.

use std::collections::VecDeque;

use cltap_api::Kind;
use rustc_hash::FxHashSet;

const MAX_OBJECTS: usize = 4096;
const MAX_BYTES: u64 = 256 << 20;

/// `R` is the object's last release, which has yet to be made.
pub struct Kept<R> {
    pub kind: Kind,
    pub handle: u64,
    /// The handles of the objects that it keeps alive, and then zeros.
    pub ancestors: [u64; 4],
    pub bytes: u64,
    pub release: R,
}

pub struct KeptObjects<R> {
    oldest_first: VecDeque<Kept<R>>,
    handles: FxHashSet<u64>,
    bytes: u64,
}

impl<R> Default for KeptObjects<R> {
    fn default() -> Self {
        KeptObjects { oldest_first: VecDeque::new(), handles: FxHashSet::default(), bytes: 0 }
    }
}

impl<R> KeptObjects<R> {
    pub fn is_empty(&self) -> bool {
        self.oldest_first.is_empty()
    }

    pub fn contains(&self, handle: u64) -> bool {
        self.handles.contains(&handle)
    }

    /// Gives the releases that the budget no longer has room for.
    pub fn keep(&mut self, object: Kept<R>) -> Vec<R> {
        // One that is over the budget by itself must not take all the others with it.
        if object.bytes > MAX_BYTES {
            return vec![object.release];
        }
        self.bytes += object.bytes;
        self.handles.insert(object.handle);
        self.oldest_first.push_back(object);
        let mut releases = Vec::new();
        while self.oldest_first.len() > MAX_OBJECTS || self.bytes > MAX_BYTES {
            let Some(oldest) = self.oldest_first.pop_front() else { break };
            releases.push(self.give_up(oldest));
        }
        releases
    }

    /// Gives the releases of the objects that `goes` picks.
    pub fn evict(&mut self, goes: impl Fn(&Kept<R>) -> bool) -> Vec<R> {
        let mut releases = Vec::new();
        if !self.oldest_first.iter().any(&goes) {
            return releases;
        }
        for object in std::mem::take(&mut self.oldest_first) {
            if goes(&object) {
                releases.push(self.give_up(object));
            } else {
                self.oldest_first.push_back(object);
            }
        }
        releases
    }

    fn give_up(&mut self, object: Kept<R>) -> R {
        self.bytes -= object.bytes;
        self.handles.remove(&object.handle);
        object.release
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_is_given_back_once_and_the_rest_fit_the_budget() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let mut kept = KeptObjects::default();
            let mut sizes = Vec::new();
            let mut released = Vec::new();
            for handle in 0..60 {
                let bytes = random.u64(..300) << 20;
                sizes.push(bytes);
                let ancestors = [random.u64(1..5), 0, 0, 0];
                let object = Kept { kind: Kind::Mem, handle, ancestors, bytes, release: handle };
                released.extend(kept.keep(object));
                assert_eq!(kept.contains(handle), bytes <= MAX_BYTES);

                let ancestor = random.u64(1..20);
                released.extend(kept.evict(|object| object.ancestors.contains(&ancestor)));
                assert!((0..=handle).all(|one| kept.contains(one) != released.contains(&one)));
                let left = (0..=handle).filter(|&one| kept.contains(one));
                assert!(left.map(|one| sizes[one as usize]).sum::<u64>() <= MAX_BYTES);
            }
            released.extend(kept.evict(|_| true));
            released.sort_unstable();
            assert!(released.into_iter().eq(0..60) && kept.is_empty());
        }
    }
}
