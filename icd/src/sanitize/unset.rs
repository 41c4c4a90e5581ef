//! Which bytes of each buffer that was made without data have been set since.
//!
//! Twins mark what they write, and the host's writes are marked ahead of the next launch. Once
//! anything else may have written to a buffer, all of it counts as set.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_MAP_READ, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_api::{Function, Kind, Role, Use, arg, id};
use cltap_core::call::{Call, Hook, Object, PerProcess, lock};
use cltap_core::state::{MAY_HAVE_UNKNOWN_OBJECTS, Reference, extent, objects};
use cltap_trace::sanitized::Gap;
use rustc_hash::FxHashMap;

use super::contexts::{self, Context};
use super::memories::Part;
use super::shadows::Shadow;
use super::twins::Target;

/// Beyond this many ranges that wait to be marked, the gaps between them count as set too.
const MAX_RANGES: usize = 64;

/// A command buffer's kernels have been given other arguments, which nothing here follows.
static HAS_UPDATES: PerProcess<AtomicBool> = PerProcess::new();

pub struct Blank {
    size: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// With its device. A byte of it is 1 where the buffer's is set.
    shadow: Option<(u64, Shadow)>,
    /// A thread has taken the shadow, to fill it.
    is_in_use: bool,
    unmarked: Vec<Range<u64>>,
    /// Counts the host's writes. Each queue has the count at its latest.
    writes: u64,
    latest_writes: FxHashMap<u64, u64>,
    is_forgotten: bool,
    /// Writes from now on are not counted.
    is_out_of_sight: bool,
}

impl Blank {
    pub fn lose_sight(&self) {
        lock(&self.state).is_out_of_sight = true;
    }
}

/// A blank buffer in one launch.
pub struct Watched {
    blank: Arc<Blank>,
    /// The launch's, if it is in order.
    queue: Option<u64>,
    earlier_writes: u64,
}

impl Watched {
    /// Whether a write that was enqueued after the launch may have run before it.
    pub fn may_be_overtaken(&self) -> bool {
        let state = lock(&self.blank.state);
        let mut later = state.latest_writes.iter().filter(|write| *write.1 > self.earlier_writes);
        state.is_out_of_sight || later.any(|write| Some(*write.0) != self.queue)
    }
}

fn blank_of(buffer: u64) -> Option<Arc<Blank>> {
    let context = contexts::get(objects::get(buffer)?.parent)?;
    lock(&context.blanks).get(&buffer).cloned()
}

/// From now on, all of this buffer counts as set.
pub fn forget(buffer: u64) {
    let context = objects::get(buffer).and_then(|known| contexts::get(known.parent));
    let Some(blank) = context.and_then(|context| lock(&context.blanks).remove(&buffer)) else {
        return;
    };
    let mut state = lock(&blank.state);
    state.is_forgotten = true;
    let shadow = state.shadow.take();
    drop(state);
    drop(shadow);
}

/// For a write on this queue, or on none, that may go anywhere in the memory object's buffer.
pub fn set_all(mem: u64, queue: u64) {
    if let Some(part) = Part::of(mem) {
        take_in_write(part.buffer, queue, std::iter::once(0..u64::MAX));
    }
}

fn take_in_write(buffer: u64, queue: u64, ranges: impl Iterator<Item = Range<u64>>) {
    let Some(blank) = blank_of(buffer) else { return };
    let mut state = lock(&blank.state);
    state.writes += 1;
    let count = state.writes;
    state.latest_writes.insert(queue, count);
    for range in ranges {
        add_range(&mut state.unmarked, range.start.min(blank.size)..range.end.min(blank.size));
    }
    let is_whole = state.unmarked.contains(&(0..blank.size));
    drop(state);
    if is_whole {
        forget(buffer);
    }
}

fn add_range(ranges: &mut Vec<Range<u64>>, mut new: Range<u64>) {
    if new.is_empty() {
        return;
    }
    let is_full = ranges.len() >= MAX_RANGES;
    let (start, end) = (new.start, new.end);
    for other in
        ranges.extract_if(.., |other| is_full || (other.start <= end && start <= other.end))
    {
        new = new.start.min(other.start)..new.end.max(other.end);
    }
    ranges.push(new);
}

/// A buffer's shadow for a launch, with the event that the launch must wait for.
pub struct Ready {
    pub shadow: Reference,
    pub filled: Option<Reference>,
    pub watched: Watched,
}

/// `None` for a buffer that counts as set.
pub fn prepare(
    context: &Context,
    target: Target<'_>,
    queue: Object<'_>,
    buffer: u64,
) -> Result<Option<Ready>, Gap> {
    let Some(blank) = lock(&context.blanks).get(&buffer).cloned() else { return Ok(None) };
    let mut state = lock(&blank.state);
    let shadow = state.shadow.take();
    // Two devices would each change a copy of the shadow, and two threads fill it in any order.
    let is_shared = std::mem::replace(&mut state.is_in_use, true)
        || shadow.as_ref().is_some_and(|shadow| shadow.0 != target.device.handle());
    let (unmarked, earlier_writes) = (std::mem::take(&mut state.unmarked), state.writes);
    drop(state);
    if HAS_UPDATES.load(Ordering::Relaxed) || MAY_HAVE_UNKNOWN_OBJECTS.load(Ordering::Relaxed) {
        set_all(buffer, queue.handle());
        return Err(Gap::Unsupported(
            "finding unset bytes after calls that may write unseen".into(),
        ));
    } else if is_shared {
        set_all(buffer, queue.handle());
        return Ok(None);
    }
    let shadow = shadow
        .map(|shadow| shadow.1)
        .or_else(|| context.shadows.add(target, blank.size.next_multiple_of(16)));
    let mark = |mut shadow: Shadow| {
        unmarked.into_iter().try_for_each(|range| shadow.fill(range, 1)).map(|()| shadow)
    };
    let Some(mut shadow) = shadow.and_then(mark) else {
        set_all(buffer, queue.handle());
        return Err(Gap::NoRoomForUnset);
    };
    let (buffer, filled) = (shadow.buffer.clone(), shadow.pending_fill());
    let mut kept = Some((target.device.handle(), shadow));
    let mut state = lock(&blank.state);
    state.is_in_use = false;
    if !state.is_forgotten {
        state.shadow = kept.take();
    }
    drop(state);
    let queue = (!queue.is_out_of_order()).then(|| queue.handle());
    Ok(Some(Ready { shadow: buffer, filled, watched: Watched { blank, queue, earlier_writes } }))
}

pub struct Writes;

impl Hook for Writes {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Mem)
            || (function.takes(Kind::Mem) && function.enqueues && function.role != Role::Unmap)
            || function.mem_regions().next().is_some()
            || function.id == id::clUpdateMutableCommandsKHR
    }

    fn before(&self, call: &mut Call<'_>) {
        let queue = call.get(arg::command_queue);
        if call.id() == id::clUpdateMutableCommandsKHR {
            HAS_UPDATES.store(true, Ordering::Relaxed);
        } else if call.function().regions.is_empty()
            && call.id() != id::clCreateSubBuffer
            && !is_migration(call)
        {
            // Such as a native kernel, or an image that is made of a buffer.
            let mems = call.named_objects().filter(|object| object.kind() == Kind::Mem);
            mems.for_each(|mem| set_all(mem.handle(), queue));
        }
        let only_reads = call.get(arg::map_flags) == CL_MAP_READ;
        for region in
            call.function().mem_regions().filter(|region| region.usage != Use::Reads && !only_reads)
        {
            let mem = call.at(region.base);
            match (Part::of(mem), extent(call, region)) {
                (Some(part), Some(extent))
                    if extent.rows.saturating_mul(extent.slices) <= MAX_RANGES as u64 =>
                {
                    take_in_write(part.buffer, queue, extent.moved_by(part.origin).runs());
                }
                (Some(part), Some(extent)) => {
                    take_in_write(
                        part.buffer,
                        queue,
                        std::iter::once(extent.moved_by(part.origin).span()),
                    );
                }
                _ => set_all(mem, queue),
            }
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let is_plain = call.id() == id::clCreateBuffer
            || (call.id() == id::clCreateBufferWithProperties && !call.has_properties());
        // `--verify` adds data of its own.
        let has_data =
            call.as_given(arg::flags) & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        let Some(buffer) = call.made() else { return };
        // An earlier buffer at this address may have gone unseen.
        forget(buffer.handle());
        if is_plain && !has_data {
            let blank = Arc::new(Blank { size: call.as_given(arg::size), state: Mutex::default() });
            let context = contexts::get_or_add(call.get(arg::context));
            lock(&context.blanks).insert(buffer.handle(), blank);
        }
    }
}

fn is_migration(call: &Call<'_>) -> bool {
    call.id() == id::clEnqueueMigrateMemObjects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_cover_all_that_was_added_and_no_more_while_there_is_room() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..200 {
            let (mut ranges, mut is_set) = (Vec::new(), [false; 2000]);
            let count = random.usize(..3 * MAX_RANGES);
            for _ in 0..count {
                let start = random.usize(..1990);
                let end = start + random.usize(..10);
                is_set[start..end].fill(true);
                add_range(&mut ranges, start as u64..end as u64);
            }
            assert!(ranges.len() <= MAX_RANGES);
            for (byte, is_set) in (0..).zip(is_set) {
                let is_covered = ranges.iter().any(|range| range.contains(&byte));
                assert!(is_covered == is_set || (is_covered && count > MAX_RANGES));
            }
        }
    }
}
