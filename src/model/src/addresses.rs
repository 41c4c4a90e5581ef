//! Which object has an address now.

use cltap_api::Kind;
use rustc_hash::FxHashMap;

use crate::ObjectId;

const RECENT_BITS: u32 = 8;

#[derive(Clone)]
pub struct Addresses {
    by_kind: [FxHashMap<u64, ObjectId>; Kind::ALL.len()],
    /// Entries that calls have named lately. Programs name the same few objects over and over.
    recent: [(u64, Option<ObjectId>); 1 << RECENT_BITS],
}

impl Default for Addresses {
    fn default() -> Addresses {
        Addresses { by_kind: Default::default(), recent: [(0, None); 1 << RECENT_BITS] }
    }
}

#[inline(always)]
fn place(address: u64) -> usize {
    (address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - RECENT_BITS)) as usize
}

impl Addresses {
    #[inline]
    pub fn get(&self, kind: Kind, address: u64) -> Option<ObjectId> {
        self.by_kind[kind as usize].get(&address).copied()
    }

    /// [`Addresses::get`] for an address that is likely to come again.
    #[inline(always)]
    pub fn recall(&mut self, kind: Kind, address: u64) -> Option<ObjectId> {
        match self.recent[place(address)] {
            (known, Some(id)) if known == address && id.kind == kind => Some(id),
            _ => self.remember(kind, address),
        }
    }

    #[inline(never)]
    fn remember(&mut self, kind: Kind, address: u64) -> Option<ObjectId> {
        let id = self.get(kind, address)?;
        self.recent[place(address)] = (address, Some(id));
        Some(id)
    }

    /// Gives the object of the same kind that had the address.
    #[inline]
    pub fn insert(&mut self, address: u64, id: ObjectId) -> Option<ObjectId> {
        self.recent[place(address)] = (address, Some(id));
        self.by_kind[id.kind as usize].insert(address, id)
    }

    pub fn remove(&mut self, kind: Kind, address: u64) {
        self.recent[place(address)].1 = None;
        self.by_kind[kind as usize].remove(&address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_recalled_is_what_the_table_has() {
        let mut addresses = Addresses::default();
        let mut random = fastrand::Rng::with_seed(1);
        for number in 1..20_000 {
            let kind = Kind::ALL[random.usize(..3)].0;
            let address = random.u64(..400) << 4;
            match random.u8(..4) {
                0 => _ = addresses.insert(address, ObjectId::new(kind, number, 0)),
                1 => addresses.remove(kind, address),
                _ => {}
            }
            assert_eq!(addresses.recall(kind, address), addresses.get(kind, address));
        }
    }
}
