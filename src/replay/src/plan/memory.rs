//! Turns the traced process's addresses into places.
//!
//! Plain host memory is mirrored: ranges that ever overlap share a block, so one command's output
//! is another's input where it was in the recording. Blocks are never freed, which makes them safe
//! for any driver to use at any time, and they take about what the program's own memory did.

use std::collections::BTreeMap;

use cltap_api::Extent;
use serde::{Deserialize, Serialize};

use super::{Area, Base, Origin, Place};

/// No machine maps more for one transfer.
const MAX_BLOCK: u64 = 1 << 40;
/// Mappings may overlap; an address is looked for in this many that start below it.
const NEARBY_SPACES: usize = 64;
/// Addresses from here on are no process's, and serve for the replay's own blocks.
pub const OWN_ADDRESSES: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub address: u64,
    pub size: u64,
    /// Bytes to add for drivers that copy the padding after a last row.
    pub slack: u64,
}

impl Block {
    /// Its address is kept modulo this.
    pub fn alignment(&self) -> u64 {
        if self.size < 4096 { 256 } else { 4096 }
    }
}

/// Memory that a driver gave: a mapping, or an SVM or USM allocation. The model tells which calls
/// end it.
pub struct Space {
    /// In the traced process.
    pub extent: Extent,
    pub is_allocation: bool,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Addresses {
    /// By address; in the first pass, those found so far.
    blocks: BTreeMap<u64, (usize, Block)>,
    is_first_pass: bool,
    /// By address and the call that made them.
    spaces: BTreeMap<(u64, u64), Space>,
}

impl Addresses {
    pub fn new(blocks: Option<&[Block]>) -> Addresses {
        let numbered = blocks.into_iter().flatten().copied().enumerate();
        Addresses {
            blocks: numbered.map(|entry| (entry.1.address, entry)).collect(),
            is_first_pass: blocks.is_none(),
            spaces: BTreeMap::new(),
        }
    }

    pub fn into_blocks(self) -> Vec<Block> {
        self.blocks.into_values().map(|entry| entry.1).collect()
    }

    pub fn open(&mut self, seq: u64, space: Space) {
        self.spaces.insert((space.extent.offset, seq), space);
    }

    pub fn close(&mut self, address: u64, seq: u64) -> Option<Space> {
        self.spaces.remove(&(address, seq))
    }

    /// The call that made the latest allocation that starts at `address`.
    pub fn allocation_at(&self, address: u64) -> Option<u64> {
        let mut spaces = self.spaces.range((address, 0)..=(address, u64::MAX)).rev();
        spaces.find(|(_, space)| space.is_allocation).map(|(&(_, seq), _)| seq)
    }

    /// The spaces that hold `address`, with the calls that made them.
    fn spaces_around(&self, address: u64) -> impl Iterator<Item = (u64, &Space)> {
        let below = self.spaces.range(..=(address, u64::MAX)).rev().take(NEARBY_SPACES);
        below
            .map(|(key, space)| (key.1, space))
            .filter(move |s| s.1.extent.span().contains(&address))
    }

    /// A pointer into an allocation, or just past its end.
    pub fn pointer(&self, address: u64) -> Option<Place> {
        let mut around =
            self.spaces_around(address).chain(self.spaces_around(address.checked_sub(1)?));
        let (seq, space) = around.find(|(_, space)| space.is_allocation)?;
        Some(Place { base: Base::Space(seq), offset: address - space.extent.offset })
    }

    /// `extent` counts from address 0.
    pub fn area(&mut self, extent: Extent) -> Result<Area, String> {
        let span = extent.span();
        let from = |start: u64| Extent { offset: span.start - start, ..extent };
        let is_image = |space: &Space| space.origin.image.is_some();
        let whole = self.spaces_around(span.start).find(|s| is_image(s.1) && s.1.extent == extent);
        let holder = || self.spaces_around(span.start).find(|s| span.end <= s.1.extent.span().end);
        if let Some((seq, space)) = whole.or_else(holder) {
            let base = Base::Space(seq);
            let extent = from(space.extent.offset);
            return Ok(Area { base, extent, is_mapped_image: whole.is_some() });
        } else if self.spaces_around(span.start).next().is_some() {
            return Err("it reaches past the end of mapped or allocated memory".into());
        }
        let slack = if extent.slices > 1 { extent.slice_pitch } else { 0 };
        let slack = slack.max(extent.row_pitch.saturating_sub(extent.width));
        let size = (span.end - span.start).max(1);
        if size.max(slack).max(extent.bytes()) > MAX_BLOCK || span.end > OWN_ADDRESSES * 2 {
            return Err("its host memory is larger than any machine has".into());
        } else if self.is_first_pass {
            self.merge(Block { address: span.start, size, slack });
        }
        let block = self.blocks.range(..=span.start).next_back().map(|entry| *entry.1);
        let (index, block) = block
            .filter(|(_, block)| span.start + size <= block.address + block.size)
            .ok_or("the trace has changed while it was read")?;
        Ok(Area { base: Base::Block(index), extent: from(block.address), is_mapped_image: false })
    }

    fn merge(&mut self, mut new: Block) {
        while let Some((_, &(_, old))) = self.blocks.range(..new.address + new.size).next_back()
            && old.address + old.size > new.address
        {
            self.blocks.remove(&old.address);
            let end = (old.address + old.size).max(new.address + new.size);
            let address = old.address.min(new.address);
            new = Block { address, size: end - address, slack: old.slack.max(new.slack) };
        }
        self.blocks.insert(new.address, (0, new));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_overlap_in_their_blocks_as_they_did_in_the_program() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..200 {
            let extents: Vec<_> =
                (0..12).map(|_| Extent::linear(random.u64(1..400), random.u64(1..40))).collect();
            let mut first = Addresses::new(None);
            for &extent in extents.iter() {
                first.area(extent).unwrap();
            }
            let blocks = first.into_blocks();
            let mut second = Addresses::new(Some(&blocks));
            let areas: Vec<_> = extents.iter().map(|&e| second.area(e).unwrap()).collect();
            for (area, extent) in areas.iter().zip(&extents) {
                let Base::Block(index) = area.base else { panic!("no space is open") };
                assert!(area.extent.span().end <= blocks[index].size);
                for (other_area, other) in areas.iter().zip(&extents) {
                    let shared =
                        area.base == other_area.base && area.extent.overlaps(&other_area.extent);
                    assert_eq!(shared, extent.overlaps(other));
                }
            }
        }
    }

    #[test]
    fn lengths_that_no_memory_backs_are_refused() {
        let mut addresses = Addresses::new(None);
        let extent = Extent::linear(0x1000, 64);
        addresses.open(7, Space { extent, is_allocation: false, origin: Origin::default() });
        assert_eq!(addresses.area(Extent::linear(0x1010, 48)).unwrap().base, Base::Space(7));
        for (address, size) in [(0x1010, 49), (0x9000, 1 << 50), (u64::MAX - 4, 64)] {
            assert!(addresses.area(Extent::linear(address, size)).is_err());
        }
    }
}
