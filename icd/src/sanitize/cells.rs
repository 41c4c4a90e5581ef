//! The shadows that races are found in. A launch's cells count for nothing in the next, since the
//! work-items' numbers go on rising. So one shadow serves launch after launch without being cleared.

use std::sync::{Arc, Mutex};

use cltap_core::call::{Object, lock};
use cltap_sanitize::{Cells, MAX_ITEMS, NO_CELL};

use super::contexts::Context;
use super::shadows::Shadow;
use super::twins::Target;

/// Smaller ones would only have to be replaced soon.
const MIN_BYTES: u64 = 1 << 20;

/// Those that no thread is enqueuing a launch with.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Numbered>>);

pub struct Numbered {
    pub shadow: Shadow,
    device: u64,
    /// The number for the next launch's first work-item. 0 would be that of an empty cell.
    pub next_item: u64,
    /// Each pending launch has a clone.
    pub users: Arc<()>,
    /// Their queue, if it is in order.
    queue: Option<u64>,
}

impl Numbered {
    fn is_free_for(&self, ordered_queue: Option<u64>) -> bool {
        Arc::strong_count(&self.users) == 1
            || (ordered_queue.is_some() && self.queue == ordered_queue)
    }
}

/// The cells that a launch may plan with. It leaves room for other shadows.
pub fn room(context: &Context, device: Object<'_>) -> u64 {
    let largest = lock(&context.cells.0).iter().map(|one| one.shadow.size).max().unwrap_or(0);
    (largest.max(context.shadows.room(device) / 2) / Cells::BYTES).min(NO_CELL - 1)
}

/// A shadow with this many cells, for a launch of this many work-items. [`Pool::give_back`] follows
/// the enqueue.
pub fn take(
    context: &Context,
    target: Target<'_>,
    queue: Object<'_>,
    cells: u64,
    items: u64,
) -> Option<Numbered> {
    if items >= MAX_ITEMS || cells >= NO_CELL {
        return None;
    }
    let (bytes, device) = (cells * Cells::BYTES, target.device.handle());
    let ordered_queue = (!queue.is_out_of_order()).then(|| queue.handle());
    let is_free = |one: &mut Numbered| one.device == device && one.is_free_for(ordered_queue);
    let mut free: Vec<_> = lock(&context.cells.0).extract_if(.., is_free).collect();
    // The others are outgrown, or have run out of numbers.
    free.retain(|one| one.shadow.size >= bytes && one.next_item + items <= MAX_ITEMS);
    let taken = free.pop();
    lock(&context.cells.0).append(&mut free);
    let taken = taken.or_else(|| {
        let shadow = context.shadows.add(target, bytes.max(MIN_BYTES).next_multiple_of(16))?;
        Some(Numbered { shadow, device, next_item: 1, users: Arc::default(), queue: None })
    })?;
    Some(Numbered { queue: ordered_queue, ..taken })
}

impl Pool {
    pub fn give_back(&self, numbered: Numbered, items: u64) {
        lock(&self.0).push(Numbered { next_item: numbered.next_item + items, ..numbered });
    }
}
