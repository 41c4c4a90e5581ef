//! Which objects are dead, and which of those are kept so that their addresses stay taken.

use std::collections::VecDeque;

use cltap_api::Kind;
use rustc_hash::FxHashMap;

use crate::fixes::support::handles::Handle;

const MAX_KEPT: usize = 4096;
const MAX_KEPT_BYTES: u64 = 256 << 20;
/// Of dead objects, kept or not.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Default)]
struct Object {
    serial: u64,
    references: u32,
    /// Live objects that keep it alive.
    children: u32,
    parent: Option<Handle>,
    /// Its parent counts it.
    is_alive: bool,
    is_kept: bool,
    /// Its end shows: in a callback, or in memory or a surface of the program's.
    must_end: bool,
}

pub struct Kept<R> {
    pub object: Handle,
    /// Their addresses, nearest first.
    ancestors: [u64; 4],
    bytes: u64,
    release: R,
}

pub enum Release<R> {
    /// After these releases of kept objects, which would keep it alive.
    Forward(Vec<R>),
    Surplus,
    /// The caller has to call [`Table::keep`].
    Keep,
}

/// `R` releases a kept object.
pub struct Table<R> {
    objects: FxHashMap<Handle, Object>,
    serials: u64,
    /// Oldest first, both.
    kept: VecDeque<Kept<R>>,
    deaths: VecDeque<(Handle, u64)>,
    kept_bytes: u64,
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        let (objects, kept, deaths) = Default::default();
        Table { objects, serials: 0, kept, deaths, kept_bytes: 0 }
    }
}

impl<R> Table<R> {
    /// With `lenient`, only what is kept, whose address no other object can have.
    pub fn is_dead(&self, handle: Handle, lenient: bool) -> bool {
        self.objects.get(&handle).is_some_and(|o| !o.is_alive && (o.is_kept || !lenient))
    }

    /// Whether the object that had this serial is dead, whatever has its address now.
    pub fn is_gone(&self, handle: Handle, serial: u64) -> bool {
        !self.objects.get(&handle).is_some_and(|o| o.is_alive && o.serial == serial)
    }

    /// The object, with its serial, that a kernel argument with this value names. A live one wins.
    pub fn argument(&self, word: u64) -> Option<(Handle, u64)> {
        let known = [Kind::Mem, Kind::Sampler, Kind::Queue].into_iter();
        let known = known.filter_map(|kind| self.objects.get_key_value(&(kind, word)));
        known
            .max_by_key(|(_, object)| object.serial)
            .map(|(&handle, object)| (handle, object.serial))
    }

    pub fn parent(&self, handle: Handle) -> Option<Handle> {
        self.objects.get(&handle)?.parent
    }

    fn ancestors(&self, handle: Handle) -> impl Iterator<Item = Handle> {
        std::iter::successors(self.parent(handle), |&child| self.parent(child)).take(4)
    }

    pub fn create(&mut self, handle: Handle, parent: Option<Handle>) {
        // A driver may give a second reference to an object, such as its default queue.
        if self.objects.get(&handle).is_none_or(|object| !object.is_alive) {
            self.serials += 1;
            let parent = parent.filter(|parent| self.objects.contains_key(parent));
            self.objects
                .insert(handle, Object { serial: self.serials, parent, ..Object::default() });
        }
        self.retain(handle);
    }

    /// The address may be a new object's.
    pub fn doubt(&mut self, handle: Handle) {
        if self.is_dead(handle, false) && !self.is_dead(handle, true) {
            self.objects.remove(&handle);
        }
    }

    pub fn retain(&mut self, handle: Handle) {
        if let Some(object) = self.objects.get_mut(&handle) {
            object.references += 1;
            self.settle(handle);
        }
    }

    /// An event's callback can ask for its queue, so that is not kept either.
    pub fn never_keep(&mut self, handle: Handle) {
        let queue = self.parent(handle).filter(|_| handle.0 == Kind::Event);
        for handle in [handle].into_iter().chain(queue) {
            self.objects.entry(handle).and_modify(|object| object.must_end = true);
        }
    }

    /// With `unseen`, an object that is not kept may have given its address to an unknown one.
    pub fn release(&mut self, handle: Handle, unseen: bool) -> Release<R> {
        let ends_an_ancestor = self.ancestors(handle).any(|ancestor| {
            self.objects
                .get(&ancestor)
                .is_some_and(|object| object.must_end && object.references == 0)
        });
        let object = match self.objects.get_mut(&handle) {
            Some(object) if object.references > 0 => object,
            Some(object) if object.is_kept || object.is_alive || !unseen => {
                return Release::Surplus;
            }
            _ => return Release::Forward(Vec::new()),
        };
        object.references -= 1;
        let (is_last, must_end) = (object.references == 0, object.must_end);
        let is_kept = is_last && object.children == 0 && !must_end && !ends_an_ancestor;
        object.is_kept = is_kept;
        self.settle(handle);
        match handle.0 {
            _ if is_kept => Release::Keep,
            _ if !is_last || !must_end => Release::Forward(Vec::new()),
            // Some drivers' events and kernels hold the memory that they used.
            Kind::Mem => Release::Forward(self.evict(|kept| {
                matches!(kept.object.0, Kind::Event | Kind::Kernel)
                    || kept.ancestors.contains(&handle.1)
            })),
            _ => Release::Forward(self.evict_below(handle)),
        }
    }

    /// Passes a change in the object's life on to those that it keeps alive.
    fn settle(&mut self, handle: Handle) {
        let Some(object) = self.objects.get_mut(&handle) else { return };
        let is_alive = object.references > 0 || object.children > 0;
        if std::mem::replace(&mut object.is_alive, is_alive) == is_alive {
            return;
        }
        let (parent, serial) = (object.parent, object.serial);
        if let Some(parent) = parent {
            let change = if is_alive { 1 } else { -1 };
            self.objects
                .entry(parent)
                .and_modify(|p| p.children = p.children.saturating_add_signed(change));
            self.settle(parent);
        }
        if !is_alive {
            self.deaths.push_back((handle, serial));
        }
        if self.deaths.len() > MAX_REMEMBERED
            && let Some((oldest, serial)) = self.deaths.pop_front()
            && self.objects.get(&oldest).is_some_and(|object| object.serial == serial)
        {
            self.doubt(oldest);
        }
    }

    /// Gives the releases that the budget no longer has room for.
    pub fn keep(&mut self, object: Handle, bytes: u64, release: R) -> Vec<R> {
        let mut ancestors = [0; 4];
        ancestors
            .iter_mut()
            .zip(self.ancestors(object))
            .for_each(|(slot, ancestor)| *slot = ancestor.1);
        let (new, mut evicted) = (Kept { object, ancestors, bytes, release }, Vec::new());
        self.kept_bytes += bytes;
        // One that is over the budget by itself must not take all the others with it.
        if bytes > MAX_KEPT_BYTES {
            self.kept.push_front(new)
        } else {
            self.kept.push_back(new)
        }
        while (self.kept.len() > MAX_KEPT || self.kept_bytes > MAX_KEPT_BYTES)
            && let Some(oldest) = self.kept.pop_front()
        {
            evicted.push(self.give_up(oldest));
        }
        evicted
    }

    pub fn evict_below(&mut self, ancestor: Handle) -> Vec<R> {
        match ancestor.0 {
            Kind::Event => Vec::new(),
            _ => self.evict(|kept| kept.ancestors.contains(&ancestor.1)),
        }
    }

    pub fn evict(&mut self, goes: impl Fn(&Kept<R>) -> bool) -> Vec<R> {
        if !self.kept.iter().any(&goes) {
            return Vec::new();
        }
        let (gone, left): (VecDeque<_>, _) =
            std::mem::take(&mut self.kept).into_iter().partition(goes);
        self.kept = left;
        gone.into_iter().map(|kept| self.give_up(kept)).collect()
    }

    fn give_up(&mut self, kept: Kept<R>) -> R {
        self.kept_bytes -= kept.bytes;
        self.objects.entry(kept.object).and_modify(|object| object.is_kept = false);
        kept.release
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A program's calls at random, surplus releases among them, against plain counts.
    #[test]
    fn the_driver_gets_each_reference_back_once_and_no_live_object_counts_as_dead() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..300 {
            let mut table = Table::default();
            // Each object's parent, the program's references, and the driver's count of those.
            let mut objects: Vec<(Option<usize>, u32, u32)> = Vec::new();
            let handle = |index: usize| (Kind::Mem, index as u64 + 1);
            for _ in 0..60 {
                let is_alive = |index: usize| {
                    let family =
                        |child| std::iter::successors(Some(child), |&c: &usize| objects[c].0);
                    (0..objects.len())
                        .any(|child| objects[child].1 > 0 && family(child).any(|a| a == index))
                };
                (0..objects.len())
                    .for_each(|i| assert_eq!(table.is_dead(handle(i), false), !is_alive(i)));
                let chosen = random.choice(0..objects.len());
                match (random.u8(..6), chosen, chosen.filter(|&index| is_alive(index))) {
                    (0, _, parent) | (_, None, parent) => {
                        table.create(handle(objects.len()), parent.map(handle));
                        objects.push((parent, 1, 1));
                    }
                    (1, _, Some(index)) => {
                        table.retain(handle(index));
                        (objects[index].1, objects[index].2) =
                            (objects[index].1 + 1, objects[index].2 + 1);
                    }
                    (2, _, Some(index)) => table.never_keep(handle(index)),
                    (_, Some(index), _) => {
                        let released = match table.release(handle(index), false) {
                            Release::Forward(below) => [below, vec![index]].concat(),
                            Release::Surplus => Vec::new(),
                            Release::Keep => table.keep(handle(index), 100 << 20, index),
                        };
                        objects[index].1 = objects[index].1.saturating_sub(1);
                        released.into_iter().for_each(|index| objects[index].2 -= 1);
                        assert!(table.kept.len() <= 2);
                    }
                }
            }
            table.evict(|_| true).into_iter().for_each(|index| objects[index].2 -= 1);
            assert!(objects.iter().all(|object| object.1 == object.2));
        }
    }
}
