//! What the host has mapped.
//!
//! An unmap names only a pointer. Where several maps have that pointer, the trace cannot tell which
//! of them ends, and each reader needs to err on its own side. So an unmap ends one map under each
//! [`Pairing`], and a map is kept until it has ended under all three. Nearly always they agree.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use smallvec::SmallVec;

use crate::{Access, CallRef, CommandId, ObjectId, PerObject};

/// Past this many, a program is not unmapping, and the older half is forgotten.
const MAX_MAPS: usize = 1 << 16;
/// An unmap ends one of the newest maps at its pointer.
const MAX_AT_ONE_POINTER: usize = 256;

/// Which of several maps at one pointer an unmap is taken to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// The newest, as in a stack.
    Newest,
    /// The one that forbids most, so that what is left surely belongs to the host.
    LeavingLeast,
    /// The shortest, so that what is left covers all that may be mapped.
    LeavingMost,
}

#[derive(Clone, Debug)]
pub struct Map {
    pub call: CallRef,
    /// `None` if it was over before the trace's checkpoint.
    pub command: Option<CommandId>,
    pub access: Access,
    pub pointer: u64,
    pub is_writable: bool,
    /// `None` where the trace does not tell what its unmap does.
    pub(crate) on_unmap: Option<Unmapping>,
    /// Counts the maps, in the order that they returned.
    serial: u64,
    /// By [`Pairing`].
    is_open: [bool; 3],
}

/// What an unmap does.
#[derive(Clone, Debug)]
pub(crate) struct Unmapping {
    /// What the host loses.
    pub addresses: Option<Range<u64>>,
    /// The bytes that the host may have changed, which now go to the object.
    pub written: Option<Access>,
}

impl Map {
    pub(crate) fn new(call: CallRef, access: Access, pointer: u64, is_writable: bool) -> Map {
        Map {
            call,
            command: None,
            access,
            pointer,
            is_writable,
            on_unmap: None,
            serial: 0,
            is_open: [true; 3],
        }
    }

    fn is_open(&self, pairing: Pairing) -> bool {
        self.is_open[pairing as usize]
    }
}

/// The maps that have returned, and have had no unmap.
#[derive(Clone, Default)]
pub struct Maps {
    /// Oldest first. They go when another object takes their storage's slot.
    by_storage: PerObject<VecDeque<Map>>,
    /// Each one's storage, by its pointer and its serial.
    by_pointer: BTreeMap<(u64, u64), ObjectId>,
    made: u64,
    /// The latest unmap that ended a map, and that map, as calls.
    last_pair: (u64, u64),
}

impl Maps {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_pointer.is_empty()
    }

    /// In order of their pointers.
    pub fn all(&self, pairing: Pairing) -> impl Iterator<Item = &Map> {
        let maps = self.by_pointer.iter().filter_map(|entry| self.look_up(entry));
        maps.filter(move |map| map.is_open(pairing))
    }

    /// Those of a buffer or an allocation, and of its sub-buffers and images. Newest first.
    #[inline]
    pub fn of_storage(&self, storage: ObjectId, pairing: Pairing) -> impl Iterator<Item = &Map> {
        let maps = self.by_storage.get(storage).into_iter().flat_map(|maps| maps.iter().rev());
        maps.filter(move |map| map.is_open(pairing))
    }

    /// The nearest few that begin at or below `address`, nearest first.
    pub fn near(&self, address: u64, pairing: Pairing) -> impl Iterator<Item = &Map> {
        const NEARBY: usize = 16;
        let below = self.by_pointer.range(..=(address, u64::MAX)).rev().take(NEARBY);
        below.filter_map(|entry| self.look_up(entry)).filter(move |map| map.is_open(pairing))
    }

    /// The map that an unmap would end under [`Pairing::Newest`].
    pub fn newest_at(&self, object: ObjectId, pointer: u64) -> Option<&Map> {
        let is_it = |map: &&Map| map.is_open(Pairing::Newest) && map.access.object == Some(object);
        self.at_pointer(pointer).find(is_it)
    }

    /// The call whose map the call `unmap`, which has just returned, ended under
    /// [`Pairing::Newest`].
    pub fn ended_by(&self, unmap: u64) -> Option<u64> {
        let (last_unmap, map) = self.last_pair;
        (last_unmap == unmap).then_some(map)
    }

    /// Of those that are open under any pairing.
    pub fn count(&self) -> usize {
        self.by_pointer.len()
    }

    pub(crate) fn footprint(&self) -> usize {
        self.by_storage.footprint() + self.count() * 2 * size_of::<Map>()
    }

    /// Newest first.
    fn at_pointer(&self, pointer: u64) -> impl Iterator<Item = &Map> {
        let entries = self.by_pointer.range((pointer, 0)..=(pointer, u64::MAX));
        entries.rev().take(MAX_AT_ONE_POINTER).filter_map(|entry| self.look_up(entry))
    }

    fn look_up(&self, (&(_, serial), &storage): (&(u64, u64), &ObjectId)) -> Option<&Map> {
        let maps = self.by_storage.get(storage)?;
        maps.get(position(maps, serial)?)
    }

    fn get_mut(&mut self, storage: ObjectId, serial: u64) -> Option<&mut Map> {
        let maps = self.by_storage.get_mut(storage)?;
        maps.get_mut(position(maps, serial)?)
    }

    pub(crate) fn add(&mut self, mut map: Map) {
        let (Some(object), Some(storage)) = (map.access.object, map.access.storage) else { return };
        if self.count() >= MAX_MAPS {
            self.forget_older_half();
        }
        // An unmap may now end either. Any earlier one at this pointer has been through this.
        if let Some(other) = self.newest_at(object, map.pointer).map(|other| other.serial)
            && let Some(other) = self.get_mut(storage, other)
        {
            other.on_unmap = None;
            map.on_unmap = None;
        }
        for old in self.by_storage.evict_for(storage).into_iter().flatten() {
            self.by_pointer.remove(&(old.pointer, old.serial));
        }
        self.made += 1;
        map.serial = self.made;
        self.by_pointer.insert((map.pointer, map.serial), storage);
        self.by_storage.entry(storage).push_back(map);
    }

    /// Takes in the call `unmap`. Gives what it does, if the trace tells.
    pub(crate) fn unmap(
        &mut self,
        unmap: u64,
        object: ObjectId,
        storage: ObjectId,
        pointer: u64,
    ) -> Option<Unmapping> {
        let alike: SmallVec<[&Map; 2]> =
            self.at_pointer(pointer).filter(|map| map.access.storage == Some(storage)).collect();
        let open = |pairing| alike.iter().filter(move |map| map.is_open(pairing));
        let is_of_object = |map: &Map| map.access.object == Some(object);
        let bytes = |map: &Map| map.access.extent.bytes();

        // Among equals, each takes the newest.
        let newest = open(Pairing::Newest).find(|map| is_of_object(map));
        let strictest = open(Pairing::LeavingLeast)
            .max_by_key(|map| (is_of_object(map), map.is_writable, bytes(map), map.serial));
        let shortest = open(Pairing::LeavingMost).min_by_key(|map| bytes(map));
        let unmapping = newest.and_then(|map| map.on_unmap.clone());
        let pair = newest.map(|map| (unmap, map.call.seq));
        let ended = [
            (Pairing::Newest, newest.map(|map| map.serial)),
            (Pairing::LeavingLeast, strictest.map(|map| map.serial)),
            (Pairing::LeavingMost, shortest.map(|map| map.serial)),
        ];
        drop(alike);

        self.last_pair = pair.unwrap_or_default();
        for (pairing, serial) in ended {
            if let Some(serial) = serial {
                self.end(storage, serial, pairing);
            }
        }
        unmapping
    }

    fn end(&mut self, storage: ObjectId, serial: u64, pairing: Pairing) {
        let Some(maps) = self.by_storage.get_mut(storage) else { return };
        let Some(position) = position(maps, serial) else { return };
        let map = &mut maps[position];
        map.is_open[pairing as usize] = false;
        if !map.is_open.contains(&true) {
            self.by_pointer.remove(&(map.pointer, serial));
            maps.remove(position);
        }
    }

    #[cold]
    fn forget_older_half(&mut self) {
        let mut serials: Vec<u64> = self.by_pointer.keys().map(|&(_, serial)| serial).collect();
        serials.sort_unstable();
        let oldest_kept = serials[serials.len() / 2];
        self.by_pointer.retain(|&(_, serial), _| serial >= oldest_kept);
        for maps in self.by_storage.values_mut() {
            maps.retain(|map| map.serial >= oldest_kept);
            maps.shrink_to_fit();
        }
    }
}

fn position(maps: &VecDeque<Map>, serial: u64) -> Option<usize> {
    maps.binary_search_by_key(&serial, |map| map.serial).ok()
}

#[cfg(test)]
mod tests {
    use cltap_api::{Extent, Kind, Use};

    use super::*;

    const POINTER: u64 = 0x1000;

    fn buffer() -> ObjectId {
        ObjectId::new(Kind::Mem, 1, 0)
    }

    fn map(seq: u64, pointer: u64, bytes: u64) -> Map {
        let function = &cltap_api::builtin().functions[cltap_api::id::clEnqueueMapBuffer];
        let call = CallRef { seq, thread: 1, function, caller: 0, stack: 0 };
        let access = Access {
            object: Some(buffer()),
            storage: Some(buffer()),
            extent: Extent::linear(0, bytes),
            usage: Use::Maps,
            argument: None,
            is_vague: false,
        };
        let on_unmap = Unmapping { addresses: Some(pointer..pointer + bytes), written: None };
        Map { on_unmap: Some(on_unmap), ..Map::new(call, access, pointer, true) }
    }

    fn calls(maps: &Maps, pairing: Pairing) -> Vec<u64> {
        maps.all(pairing).map(|map| map.call.seq).collect()
    }

    #[test]
    fn each_pairing_ends_its_own_map_of_several_at_one_pointer() {
        let mut maps = Maps::default();
        for (seq, bytes) in [(1, 30), (2, 10), (3, 20)] {
            maps.add(map(seq, POINTER, bytes));
        }
        assert!(maps.unmap(4, buffer(), buffer(), POINTER).is_none());
        assert_eq!(maps.ended_by(4), Some(3));
        assert_eq!(calls(&maps, Pairing::Newest), [1, 2]);
        assert_eq!(calls(&maps, Pairing::LeavingLeast), [2, 3]);
        assert_eq!(calls(&maps, Pairing::LeavingMost), [1, 3]);

        for seq in [5, 6] {
            assert!(maps.unmap(seq, buffer(), buffer(), POINTER).is_none());
        }
        assert!(maps.is_empty());
    }

    #[test]
    fn the_only_map_at_a_pointer_tells_what_its_unmap_does() {
        let mut maps = Maps::default();
        maps.add(map(1, POINTER, 8));
        maps.add(map(2, POINTER + 8, 8));
        let unmapping = maps.unmap(3, buffer(), buffer(), POINTER).unwrap();
        assert_eq!(unmapping.addresses, Some(POINTER..POINTER + 8));
        assert_eq!(maps.ended_by(3), Some(1));
        assert_eq!(calls(&maps, Pairing::Newest), [2]);
    }

    #[test]
    fn maps_go_when_another_object_takes_their_storages_slot() {
        let mut maps = Maps::default();
        maps.add(map(1, POINTER, 8));
        let successor = ObjectId::new(Kind::Mem, 2, buffer().slot());
        let mut later = map(2, POINTER + 8, 8);
        later.access.object = Some(successor);
        later.access.storage = Some(successor);
        maps.add(later);
        assert_eq!(maps.count(), 1);
        maps.unmap(3, successor, successor, POINTER + 8);
        assert!(maps.is_empty());
    }

    #[test]
    fn a_program_that_never_unmaps_loses_its_oldest_maps() {
        let mut maps = Maps::default();
        let last = MAX_MAPS as u64 + 1;
        for seq in 1..=last {
            maps.add(map(seq, seq, 1));
        }
        let kept = Vec::from_iter(last / 2 + 1..=last);
        assert_eq!(calls(&maps, Pairing::Newest), kept);
        assert_eq!(maps.of_storage(buffer(), Pairing::Newest).count(), kept.len());
    }
}
