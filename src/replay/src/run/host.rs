//! The replay's host memory: the plan's blocks, and the spaces that the driver gives.

use std::alloc::{Layout, alloc_zeroed};
use std::collections::BTreeMap;
use std::sync::Arc;

use cltap_api::Extent;
use cltap_trace::{Content, Data};
use rustc_hash::FxHashMap;

use super::Stopped;
use crate::Plan;
use crate::plan::{Area, Base, Place};

const POINTER: usize = size_of::<usize>();

/// Memory that the driver gave.
#[derive(Clone, Copy)]
pub struct Space {
    pub address: u64,
    pub recorded: Extent,
    /// A mapped image may have other pitches than it had.
    pub actual: Extent,
    /// An allocation's address in the recording.
    pub was_at: Option<u64>,
}

pub struct Host {
    plan: Arc<Plan>,
    pub data: Data,
    /// 0 until a block is first used.
    blocks: Vec<u64>,
    spaces: FxHashMap<u64, Space>,
    /// Allocations by their recorded addresses. Freed ones stay, since pointers to them do.
    moved: BTreeMap<u64, Space>,
    piece: Vec<u8>,
}

impl Host {
    pub fn new(plan: Arc<Plan>) -> crate::Result<Host> {
        let data = plan.data()?;
        let blocks = vec![0; plan.blocks.len()];
        Ok(Host {
            plan,
            data,
            blocks,
            spaces: FxHashMap::default(),
            moved: BTreeMap::new(),
            piece: Vec::new(),
        })
    }

    pub fn open(&mut self, seq: u64, space: Space) {
        if let Some(start) = space.was_at {
            let inside = start..start.saturating_add(space.actual.width);
            while let Some((&old, _)) = self.moved.range(inside.clone()).next() {
                self.moved.remove(&old);
            }
            self.moved.insert(start, space);
        }
        self.spaces.insert(seq, space);
    }

    pub fn close(&mut self, seq: u64) {
        self.spaces.remove(&seq);
    }

    pub fn has(&self, base: Base) -> bool {
        match base {
            Base::Block(_) => true,
            Base::Space(seq) => self.spaces.contains_key(&seq),
        }
    }

    /// Blocks keep the alignment that they had, which decides how drivers treat them.
    fn block(&mut self, index: usize) -> Stopped<u64> {
        if self.blocks[index] == 0 {
            let block = self.plan.blocks[index];
            let alignment = block.alignment();
            let size = usize::try_from(block.size + block.slack + alignment).ok();
            let layout = size.and_then(|size| Layout::array::<u8>(size).ok());
            // SAFETY: the size is not 0.
            let start = layout.map_or(0, |layout| unsafe { alloc_zeroed(layout) } as u64);
            if start == 0 {
                return Err(format!("there is no room for {} bytes of host memory", block.size));
            }
            self.blocks[index] = start + block.address.wrapping_sub(start) % alignment;
        }
        Ok(self.blocks[index])
    }

    pub fn address(&mut self, place: Place) -> Stopped<u64> {
        match place.base {
            Base::Block(index) => Ok(self.block(index)? + place.offset),
            Base::Space(seq) => {
                let space = self.spaces.get(&seq).ok_or("the memory is no longer mapped")?;
                if space.actual != space.recorded && place.offset != 0 {
                    return Err(OTHER_PITCHES.into());
                }
                Ok(space.address + place.offset)
            }
        }
    }

    /// Whether the program's own arithmetic on the mapping still holds.
    pub fn check_pitches(&self, base: Base) -> Stopped<()> {
        let Base::Space(seq) = base else { return Ok(()) };
        let differs = self.spaces.get(&seq).is_some_and(|space| space.actual != space.recorded);
        if differs { Err(OTHER_PITCHES.into()) } else { Ok(()) }
    }

    /// The runs of bytes that an area stands for.
    fn runs(&mut self, area: &Area) -> Stopped<impl Iterator<Item = &'static mut [u8]> + use<>> {
        let start = self.address(Place { base: area.base, offset: 0 })?;
        let extent = match area.base {
            Base::Space(seq) if area.is_mapped_image => self.spaces[&seq].actual,
            base => self.check_pitches(base).map(|()| area.extent)?,
        };
        // SAFETY: the plan has checked that areas lie inside their blocks and spaces, and each run
        // is dropped before the next is made.
        Ok(extent.moved_by(start).runs().map(|run| unsafe {
            std::slice::from_raw_parts_mut(run.start as *mut u8, (run.end - run.start) as usize)
        }))
    }

    /// Makes pointers to the recording's allocations point to the replay's.
    pub fn relocate(&self, bytes: &mut [u8]) {
        let (Some(first), Some(last)) = (self.moved.first_key_value(), self.moved.last_key_value())
        else {
            return;
        };
        // A pointer just past the end of an allocation is one to it, unless another starts there.
        let all = *first.0..=last.0.saturating_add(last.1.actual.width);
        for word in bytes.as_chunks_mut::<POINTER>().0 {
            let value = usize::from_ne_bytes(*word) as u64;
            if all.contains(&value)
                && let Some((start, space)) = self.moved.range(..=value).next_back()
                && value - start <= space.actual.width
            {
                *word = ((space.address + (value - start)) as usize).to_ne_bytes();
            }
        }
    }

    /// Visits an area together with a content of its size, a part at a time.
    pub fn zip(
        &mut self,
        area: &Area,
        content: &Content,
        mut visit: impl FnMut(&[u8], &mut [u8]),
    ) -> Stopped<()> {
        let mut piece = std::mem::take(&mut self.piece);
        let mut position = 0;
        let mut used = 0;
        let mut filled = 0;
        piece.resize(Content::PIECE, 0);
        for mut run in self.runs(area)? {
            while !run.is_empty() {
                if used == filled {
                    used = 0;
                    filled = (content.size() - position).min(piece.len() as u64) as usize;
                    self.data
                        .read(content, position, &mut piece[..filled])
                        .map_err(|e| e.to_string())?;
                    self.relocate(&mut piece[..filled]);
                    position += filled as u64;
                }
                let length = run.len().min(filled - used);
                let part = run.split_off_mut(..length).filter(|_| length != 0);
                visit(&piece[used..used + length], part.ok_or("the mapping has another size")?);
                used += length;
            }
        }
        self.piece = piece;
        Ok(())
    }

    pub fn store(&mut self, area: &Area, content: &Content) -> Stopped<()> {
        match self.runs(area)?.next() {
            Some(run) if run.len() as u64 == content.size() && self.moved.is_empty() => {
                self.data.read(content, 0, run).map_err(|error| error.to_string())
            }
            _ => self.zip(area, content, |bytes, into| into.copy_from_slice(bytes)),
        }
    }

    pub fn load(&mut self, area: &Area) -> Stopped<Vec<u8>> {
        let mut bytes = Vec::new();
        for run in self.runs(area)? {
            bytes.extend_from_slice(run);
        }
        Ok(bytes)
    }
}

const OTHER_PITCHES: &str = "the program passes on a pointer into a mapped image, and this driver maps it with other pitches";
