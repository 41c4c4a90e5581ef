//! One process's packets: its tracks, the names that it has interned, and events.

use super::wire::{Wire, annotation, event, interned, packet, trace, track};

/// The name of an event's detail.
#[derive(Clone, Copy)]
pub enum Key {
    Call = 1,
    Result,
    Repeat,
    Kernel,
    WorkSize,
    Bytes,
    QueuedNs,
    SubmittedNs,
    DurationNs,
    Finding,
}

const KEYS: [&str; Key::Finding as usize] = [
    "call",
    "result",
    "repeat",
    "kernel",
    "work_size",
    "bytes",
    "queued_ns",
    "submitted_ns",
    "duration_ns",
    "finding",
];

impl Wire {
    #[inline(always)]
    pub fn detail(&mut self, key: Key, value: u64) {
        self.message(event::ANNOTATIONS, |wire| {
            wire.number(annotation::NAME_IID, key as u64);
            wire.number(annotation::UINT, value);
        });
    }

    pub fn text_detail(&mut self, key: Key, text: &str) {
        self.message(event::ANNOTATIONS, |wire| {
            wire.number(annotation::NAME_IID, key as u64);
            wire.text(annotation::STRING, text);
        });
    }
}

/// Packets of different sequences may be mixed in a file.
pub struct Sequence {
    pub wire: Wire,
    /// From 2: Perfetto's own service has 1.
    id: u64,
    sequences: u64,
    /// When the trace began, on the axis of all.
    origin: u64,
    tracks: u64,
    interned: Vec<bool>,
}

impl Sequence {
    /// The sequence at `position` among `sequences`.
    pub fn new(position: usize, sequences: usize, origin: u64) -> Sequence {
        let id = position as u64 + 2;
        let sequences = sequences as u64;
        let mut sequence = Sequence {
            wire: Wire::default(),
            id,
            sequences,
            origin,
            tracks: 0,
            interned: Vec::new(),
        };
        sequence.packet(packet::STATE_CLEARED, |wire| {
            wire.message(packet::INTERNED_DATA, |wire| {
                for (iid, key) in (1..).zip(KEYS) {
                    name(wire, interned::ANNOTATION_NAMES, iid, key);
                }
            });
        });
        sequence
    }

    /// Makes a number of this sequence differ from those of all others, and keeps it short.
    #[inline]
    pub fn unique(&self, number: u64) -> u64 {
        number.wrapping_mul(self.sequences).wrapping_add(self.id)
    }

    /// A moment of the trace, on the axis of all.
    #[inline]
    pub fn on_axis(&self, time: u64) -> u64 {
        self.origin.saturating_add(time).min(i64::MAX as u64)
    }

    #[inline(always)]
    fn packet(&mut self, flags: u64, body: impl FnOnce(&mut Wire)) {
        self.wire.message(trace::PACKET, |wire| {
            wire.number(packet::SEQUENCE_ID, self.id);
            wire.number(packet::SEQUENCE_FLAGS, flags);
            body(wire);
        });
    }

    pub fn track(&mut self, describe: impl FnOnce(&mut Wire)) -> u64 {
        let uuid = self.unique(self.tracks);
        self.tracks += 1;
        self.packet(packet::NEEDS_STATE, |wire| {
            wire.message(packet::TRACK_DESCRIPTOR, |wire| {
                wire.number(track::UUID, uuid);
                describe(wire);
            })
        });
        uuid
    }

    /// The `name_iid` for the name with this small number.
    #[inline]
    pub fn intern(&mut self, number: usize, text: &str) -> u64 {
        let iid = number as u64 + 1;
        if self.interned.get(number) != Some(&true) {
            self.interned.resize(self.interned.len().max(number + 1), false);
            self.interned[number] = true;
            self.packet(packet::NEEDS_STATE, |wire| {
                wire.message(packet::INTERNED_DATA, |w| name(w, interned::EVENT_NAMES, iid, text))
            });
        }
        iid
    }

    #[inline(always)]
    pub fn event(&mut self, track: u64, time: u64, sort: u64, rest: impl FnOnce(&mut Wire)) {
        let time = self.on_axis(time);
        self.packet(packet::NEEDS_STATE, |wire| {
            wire.number(packet::TIMESTAMP, time);
            wire.message(packet::TRACK_EVENT, |wire| {
                wire.number(event::TYPE, sort);
                wire.number(event::TRACK_UUID, track);
                rest(wire);
            });
        });
    }
}

fn name(wire: &mut Wire, table: u32, iid: u64, text: &str) {
    wire.message(table, |wire| {
        wire.number(interned::IID, iid);
        wire.text(interned::NAME, text);
    });
}
