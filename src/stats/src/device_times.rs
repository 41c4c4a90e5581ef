//! Puts the device times of a `--profile` trace on the host's axis.
//!
//! Most drivers cannot read both clocks at once. But a command is queued during its call and ends
//! before its times are noted, which bounds the distance between the clocks. Each batch of times
//! moves the estimate as little as those bounds require, and so follows the clocks' drift.

use cltap_api::Kind;
use cltap_model::{Model, ObjectId};
use cltap_trace::note::DeviceTimes;
use cltap_trace::{Call, Note, Reader};
use rustc_hash::FxHashMap;
use serde::Serialize;

/// Further commands get no times while this many await theirs.
const MAX_AWAITED: usize = 1 << 20;
/// The clocks of this many queues and devices are remembered.
const MAX_CLOCKS: usize = 1 << 16;

/// In this order, and none before the command's call began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub start: u64,
    pub end: u64,
}

/// A command, and the part of its call during which it was queued.
#[derive(Clone, Copy)]
struct Enqueue {
    queue: u64,
    device: u64,
    between: [u64; 2],
}

/// Matches commands with their times. `T` is what the reader keeps about each meanwhile.
#[derive(Clone)]
pub struct Profiled<T> {
    awaited: FxHashMap<u64, (Enqueue, T)>,
    /// Host time minus device time.
    offsets: FxHashMap<u64, i128>,
    /// When each queue's latest command ended, on the device's clock and on the host's.
    ends: FxHashMap<u64, (u64, u64)>,
    batch: Vec<(Enqueue, T, [u64; 4])>,
}

impl<T> Default for Profiled<T> {
    fn default() -> Self {
        Profiled {
            awaited: FxHashMap::default(),
            offsets: FxHashMap::default(),
            ends: FxHashMap::default(),
            batch: Vec::new(),
        }
    }
}

/// The queue of the current call's command.
fn queue_of(model: &Model) -> Option<ObjectId> {
    let frame = model.frame();
    frame.first(Kind::Queue).or_else(|| model.commands.get(frame.command?)?.queue)
}

/// The handle of a queue's device, or 0.
pub fn device_of(model: &Model, queue: ObjectId) -> u64 {
    let device = model.objects.get(queue).and_then(|queue| model.objects.get(queue.parent?));
    device.map_or(0, |device| device.address)
}

impl<T> Profiled<T> {
    /// Roughly the bytes that a copy takes.
    pub fn footprint(&self) -> usize {
        self.awaited.capacity() * size_of::<(u64, Enqueue, T)>() + self.ends.capacity() * 24
    }

    /// Takes in the note that `reader` has just read and `model` applied. `describe` gets each
    /// command's call and queue, and `timed` each command whose times have come.
    #[inline]
    pub fn take_in(
        &mut self,
        reader: &Reader,
        model: &Model,
        describe: impl FnOnce(&Call, ObjectId) -> T,
        timed: impl FnMut(T, Times),
    ) {
        match (reader.note(), reader.enclosing_call()) {
            (&Note::Profiled { ticket }, Some(call))
                if self.awaited.len() < MAX_AWAITED && call.seq > reader.resumed_after() =>
            {
                let Some(queue) = queue_of(model) else { return };
                let device = device_of(model, queue);
                let between = [call.start, reader.time()];
                let enqueue = Enqueue { queue: queue.number(), device, between };
                self.awaited.insert(ticket, (enqueue, describe(call, queue)));
            }
            (Note::DeviceTimes(noted), _) => self.place(noted, reader.time(), timed),
            _ => {}
        }
    }

    fn place(&mut self, noted: &[DeviceTimes], now: u64, mut timed: impl FnMut(T, Times)) {
        let mut least = i128::MIN;
        let mut most = i128::MAX;
        for entry in noted {
            let Some((enqueue, kept)) = self.awaited.remove(&entry.ticket) else { continue };
            let Some(times) = entry.times() else { continue };
            let distance = |host: u64, device: u64| i128::from(host) - i128::from(device);
            least = least.max(distance(enqueue.between[0], times[0]));
            most = most.min(distance(enqueue.between[1], times[0])).min(distance(now, times[3]));
            self.batch.push((enqueue, kept, times));
        }
        let Some(first) = self.batch.first() else { return };
        if self.offsets.len().max(self.ends.len()) >= MAX_CLOCKS {
            self.offsets = FxHashMap::default();
            self.ends = FxHashMap::default();
        }
        let offset = self.offsets.entry(first.0.device).or_insert(least);
        *offset = (*offset).min(most).max(least);
        let last = self.ends.entry(first.0.queue).or_default();
        self.batch.sort_by_key(|command| command.2[2]);
        for (_, kept, [queued, submitted, start, end]) in self.batch.drain(..) {
            let host = |time| (i128::from(time) + *offset).clamp(0, i64::MAX.into()) as u64;
            let length = end.saturating_sub(start);
            let follows = start >= last.0;
            let queued = host(queued);
            // A new estimate must not make a command overlap the one that it followed.
            let start = host(start).max(queued).max(if follows { last.1 } else { 0 });
            let submitted = host(submitted).clamp(queued, start);
            let times = Times { queued, submitted, start, end: start.saturating_add(length) };
            *last = (last.0.max(end), last.1.max(times.end));
            timed(kept, times);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_a_clock_that_is_far_off_and_drifts() {
        let mut random = fastrand::Rng::with_seed(6);
        for parts_per_million in [-200, 0, 200] {
            let mut profiled = Profiled::default();
            let mut now = 0;
            let mut ticket = 0;
            let mut last_end = 0;
            let on_device = |time: u64| {
                (time + (1 << 60)).wrapping_add_signed(time as i64 * parts_per_million / 1_000_000)
            };
            for _ in 0..2000 {
                let mut noted = Vec::new();
                for _ in 0..random.u32(1..20) {
                    let queued = now + random.u64(200..2000);
                    let between = [now, queued + random.u64(200..2000)];
                    let start = queued + random.u64(..50);
                    let length = random.u64(..100_000);
                    let enqueue = Enqueue { queue: 1, device: 1, between };
                    profiled.awaited.insert(ticket, (enqueue, (between[0], start, length)));
                    let [queued, begun] = [queued, start].map(on_device);
                    let times = [queued, queued, begun, begun + length];
                    noted.push(DeviceTimes::new(ticket, Some(times)));
                    now = between[1].max(start + length);
                    ticket += 1;
                }
                profiled.place(&noted, now, |(called, start, length), times| {
                    assert!(times.queued >= called && times.start >= last_end);
                    assert!(times.start.abs_diff(start) < 3000, "{times:?}, not {start}");
                    assert_eq!(times.end - times.start, length);
                    last_end = times.end;
                });
            }
            assert!(profiled.awaited.is_empty() && last_end > 0);
        }
    }
}
