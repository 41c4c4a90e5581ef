//! A launch's sizes, and where the cells of each of its arguments lie in its shadow.

use cltap_api::{arg, id};
use cltap_core::call::Call;
use cltap_sanitize::{Cells, NO_CELL, Parameter, Twin};

use super::memories::Memory;

/// Each has a number for each dimension.
pub struct Shape {
    pub offset: Vec<u64>,
    pub global: Vec<u64>,
    /// Unless the driver chooses it.
    pub local: Option<Vec<u64>>,
}

impl Shape {
    pub fn of(call: &Call<'_>) -> Shape {
        if call.id() == id::clEnqueueTask {
            return Shape { offset: vec![0], global: vec![1], local: Some(vec![1]) };
        }
        let list = |name| call.items(name).take(3).collect::<Vec<_>>();
        let (mut offset, global, local) = (
            list(arg::global_work_offset),
            list(arg::global_work_size),
            list(arg::local_work_size),
        );
        offset.resize(global.len(), 0);
        Shape { offset, global, local: Some(local).filter(|local| !local.is_empty()) }
    }

    pub fn items(&self) -> u64 {
        product(self.global.iter().copied())
    }

    pub fn group_size(&self) -> Option<u64> {
        Some(product(self.local.as_ref()?.iter().copied()))
    }

    /// For groups that are one column wide, the first axis along which they are longer.
    pub fn first_long_axis(&self) -> Option<usize> {
        /// Of PoCL's groups. Its choice of a local size must divide the global size.
        const MAX_SIZE: u64 = 4096;
        let can_be_long =
            |size: &u64| (2..=MAX_SIZE.min(*size)).any(|part| size.is_multiple_of(part));
        let sizes = self.local.as_ref().unwrap_or(&self.global);
        sizes.iter().position(can_be_long).filter(|axis| (1..self.global.len()).contains(axis))
    }

    /// The offset, the global size and the local size, with this axis in the place of axis 0.
    pub fn swapped(&self, axis: usize) -> [Option<Vec<usize>>; 3] {
        [Some(&self.offset), Some(&self.global), self.local.as_ref()].map(|numbers| {
            let mut numbers: Vec<_> = numbers?.iter().map(|&number| number as usize).collect();
            numbers.swap(0, axis);
            Some(numbers)
        })
    }

    /// At most.
    pub fn groups(&self) -> u64 {
        let Some(local) = &self.local else { return self.items() };
        product(self.global.iter().zip(local).map(|(global, &local)| global.div_ceil(local.max(1))))
    }
}

fn product(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(1, u64::saturating_mul)
}

#[derive(Default)]
pub struct Layout {
    /// By parameter.
    pub first_cells: Vec<u64>,
    /// Of all arguments.
    pub cells: u64,
}

impl Layout {
    pub fn without_cells(parameters: usize) -> Layout {
        Layout { first_cells: vec![NO_CELL; parameters], cells: 0 }
    }

    pub fn of(twin: &Twin, memories: &[Memory]) -> Layout {
        let has_cells = |index: usize| {
            matches!(twin.parameters[index], Parameter::Buffer { has_cells: true, .. })
        };
        let shadowed =
            (0..memories.len()).filter(|&index| has_cells(index) && memories[index].storage != 0);
        match twin.global_cells {
            Some(cells) => Layout::arrange(cells, memories, shadowed.collect()),
            None => Layout::without_cells(memories.len()),
        }
    }

    /// Arguments that overlap share the cells of the bytes that they share.
    fn arrange(cells: Cells, memories: &[Memory], mut shadowed: Vec<usize>) -> Layout {
        shadowed.sort_by_key(|&index| (memories[index].storage, memories[index].range.start));
        let mut layout = Layout::without_cells(memories.len());
        let (mut stretch, mut first_cell) = (Memory::default(), 0);
        for index in shadowed {
            let memory = &memories[index];
            if !stretch.overlaps(memory) {
                (stretch, first_cell) = (memory.clone(), layout.cells);
            }
            stretch.range.end = stretch.range.end.max(memory.range.end);
            let first =
                first_cell.saturating_add(cells.count(memory.range.start - stretch.range.start));
            layout.first_cells[index] = first;
            layout.cells = layout.cells.max(first.saturating_add(cells.count(memory.size())));
        }
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_arguments_share_a_cell_just_where_they_share_a_byte() {
        let mut random = fastrand::Rng::with_seed(15);
        let cells = Cells { piece: 4, per_piece: 2 };
        for _ in 0..300 {
            let mut memory = || {
                let start = 16 * random.u64(..8);
                Memory {
                    storage: random.u64(1..3),
                    range: start..start + random.u64(1..40),
                    ..Memory::default()
                }
            };
            let memories = [(); 4].map(|()| memory());
            let layout = Layout::arrange(cells, &memories, (0..4).collect());
            let mut owners = std::collections::BTreeMap::new();
            let mut places = std::collections::BTreeMap::new();
            for (memory, first) in memories.iter().zip(layout.first_cells) {
                for byte in memory.range.clone() {
                    let (piece, cell) =
                        ((memory.storage, byte / 4), first + (byte - memory.range.start) / 4 * 2);
                    assert!(cell + 1 < layout.cells);
                    assert_eq!(*owners.entry(cell).or_insert(piece), piece);
                    assert_eq!(*places.entry(piece).or_insert(cell), cell);
                }
            }
        }
    }
}
