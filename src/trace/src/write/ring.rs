//! The flight recorder: at the size limit, the oldest chunks make room for new ones.
//!
//! Before any is dropped, a thread of the library's reads it and prepares a checkpoint that stands
//! in for it. That thread works an eighth of the file ahead, so the program only waits for it when
//! it makes calls faster than they can be checked.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::sink::{PAGE, Sink};
use crate::Bookmark;

/// The share of the file that is dropped at a time.
const STEPS: u64 = 8;
const MAX_CHECKPOINT_BYTES: u64 = 32 << 20;

/// What the next checkpoint must be like.
#[derive(Clone, Copy)]
pub struct Need {
    /// It should lie past the chunk with this serial.
    pub past_chunk: u64,
    /// It has room for about this many objects, commands and findings.
    pub items: usize,
}

pub struct Checkpoint {
    pub bytes: Vec<u8>,
    last: u64,
    kept: FxHashSet<u64>,
}

pub struct Ring {
    state: Mutex<State>,
    changed: Condvar,
    /// Starts the thread that calls [`Sink::prepare_checkpoints`].
    start: fn(&'static Sink) -> bool,
    step: u64,
    /// Checkpoints take turns in two slots at the end of the file.
    slots: Range<u64>,
}

#[derive(Default)]
struct State {
    /// Ends by starts.
    free: BTreeMap<u64, u64>,
    /// Serials and places, oldest first.
    chunks: VecDeque<(u64, Range<u64>)>,
    /// The last chunk that the current checkpoint has opened.
    covered: u64,
    ready: Option<Checkpoint>,
    commits: u64,
    started: bool,
    /// A thread is waiting for room.
    wanted: bool,
    failed: bool,
}

impl State {
    fn free_bytes(&self) -> u64 {
        self.free.iter().map(|(start, end)| end - start).sum()
    }

    /// Always from the start of a free range, so a dropped chunk's header goes before its records.
    fn take(&mut self, needed: u64, wanted: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.free.iter().find(|(start, end)| *end - *start >= needed)?;
        let taken = start..end.min(start + wanted.max(needed));
        self.free.remove(&start);
        if taken.end < end {
            self.free.insert(taken.end, end);
        }
        Some(taken)
    }

    fn give_back(&mut self, mut range: Range<u64>) {
        range.end = self.free.remove(&range.end).unwrap_or(range.end);
        let before =
            self.free.range(..range.start).next_back().filter(|before| *before.1 == range.start);
        self.free.insert(before.map_or(range.start, |before| *before.0), range.end);
    }

    fn drop_before(&mut self, checkpoint: &Checkpoint) {
        let is_needed =
            |chunk: &(u64, _)| chunk.0 > checkpoint.last || checkpoint.kept.contains(&chunk.0);
        let (kept, dropped): (_, VecDeque<_>) =
            std::mem::take(&mut self.chunks).into_iter().partition(is_needed);
        self.chunks = kept;
        self.covered = checkpoint.last;
        self.commits += 1;
        for chunk in dropped {
            self.give_back(chunk.1);
        }
    }
}

impl Ring {
    /// `None` if the room is too small to turn over.
    pub fn new(room: Range<u64>, start: fn(&'static Sink) -> bool) -> Option<Ring> {
        let pages = |bytes: u64| bytes / PAGE as u64 * PAGE as u64;
        let size = pages(room.end.checked_sub(room.start)?);
        let slot = pages(size / 16).min(MAX_CHECKPOINT_BYTES);
        let slots = room.start + size - 2 * slot..room.start + size;
        let state =
            Mutex::new(State { free: [(room.start, slots.start)].into(), ..State::default() });
        let step = (slots.start - room.start) / STEPS;
        (slot > 0).then(|| Ring { state, changed: Condvar::new(), start, step, slots })
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn slot_bytes(&self) -> u64 {
        (self.slots.end - self.slots.start) / 2
    }

    /// What all threads' open chunks together should not exceed, since those cannot be dropped.
    pub fn open_budget(&self) -> u64 {
        self.step / 2
    }

    /// Room for the chunk `serial`. `commit` writes a checkpoint at an offset and makes it current.
    pub fn place(
        &self,
        sink: &'static Sink,
        serial: u64,
        [needed, wanted]: [u64; 2],
        mut commit: impl FnMut(&[u8], u64) -> Option<()>,
    ) -> Option<Range<u64>> {
        let mut state = self.lock();
        for _ in 0..2 * STEPS {
            let taken = state.take(needed, wanted);
            state.chunks.extend(taken.clone().map(|taken| (serial, taken)));
            state.wanted = taken.is_none();
            if state.wanted || state.free_bytes() < self.step {
                state.failed |= !std::mem::replace(&mut state.started, true) && !(self.start)(sink);
                self.changed.notify_all();
            }
            if taken.is_some() {
                return taken;
            }
            let waiting =
                self.changed.wait_while(state, |state| state.ready.is_none() && !state.failed);
            state = waiting.unwrap_or_else(PoisonError::into_inner);
            let checkpoint = state.ready.take()?;
            commit(&checkpoint.bytes, self.slots.start + state.commits % 2 * self.slot_bytes())?;
            state.drop_before(&checkpoint);
        }
        None
    }

    /// Returns when `make` fails or panics; recording then stops at the limit.
    pub fn serve(&self, mut make: impl FnMut(Need) -> Option<Bookmark>) {
        struct Resign<'a>(&'a Ring);
        impl Drop for Resign<'_> {
            fn drop(&mut self) {
                self.0.lock().failed = true;
                self.0.changed.notify_all();
            }
        }
        let _resign = Resign(self);
        while let Some(checkpoint) = self.fit(self.await_need(), &mut make) {
            self.lock().ready = Some(checkpoint);
            self.changed.notify_all();
        }
    }

    fn await_need(&self) -> u64 {
        let idle = |state: &mut State| {
            state.ready.is_some() || (!state.wanted && state.free_bytes() >= self.step)
        };
        let state =
            self.changed.wait_while(self.lock(), idle).unwrap_or_else(PoisonError::into_inner);
        let mut passed = 0;
        let uncovered = state.chunks.iter().filter(|chunk| chunk.0 > state.covered);
        let within_step = uncovered
            .take_while(|(_, place)| (passed < self.step, passed += place.end - place.start).0);
        within_step.last().map_or(state.covered, |chunk| chunk.0)
    }

    fn fit(
        &self,
        past_chunk: u64,
        make: &mut impl FnMut(Need) -> Option<Bookmark>,
    ) -> Option<Checkpoint> {
        let mut items = self.slot_bytes() as usize / 32;
        loop {
            let mut bookmark = make(Need { past_chunk, items })?;
            if let Some(bytes) =
                bookmark.encode().filter(|bytes| bytes.len() as u64 <= self.slot_bytes())
            {
                let last = bookmark.last?.serial;
                return Some(Checkpoint {
                    bytes,
                    last,
                    kept: bookmark.chunks().map(|chunk| chunk.serial).collect(),
                });
            }
            items = items.checked_sub(1)? / 2;
        }
    }
}
