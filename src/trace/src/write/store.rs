//! Writes captured bytes, each distinct piece once.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::Sink;
use crate::layout::MAX_DATA_CHUNK_BYTES;
use crate::{Content, expansion};

/// Chunks start small, so that a small capture makes a small file.
const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 16 << 10..=MAX_DATA_CHUNK_BYTES;
/// Bounds the table of pieces at about 50 MiB. When it is full, it starts afresh.
const MAX_KNOWN: usize = 1_500_000;

pub struct Store {
    sink: &'static Sink,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each piece's position, by its hash.
    known: FxHashMap<[u64; 2], u64>,
    /// The position of the next byte, its place in the file, and the room left in its chunk.
    position: u64,
    offset: u64,
    room: u64,
    /// The bytes of all contents so far, repeats included, and the padding written for them.
    referred_to: u64,
    padding: u64,
}

impl Store {
    /// A trace has one store at most.
    pub fn new(sink: &'static Sink) -> Store {
        Store { sink, state: Mutex::default() }
    }

    /// Adds `bytes` to the end of `content`, which must be a whole number of pieces long. They are
    /// in the file when this returns. `None` once recording has stopped.
    pub fn append(&self, content: &mut Content, bytes: &[u8]) -> Option<()> {
        for piece in bytes.chunks(Content::PIECE) {
            let hash = xxh3_128(piece);
            let key = [hash as u64, (hash >> 64) as u64];
            let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            self.pad(&mut state, piece.len())?;
            let position = match state.known.get(&key) {
                Some(&position) => position,
                None => {
                    let position = self.write(&mut state, piece)?;
                    if state.known.len() == MAX_KNOWN {
                        state.known.clear();
                    }
                    state.known.insert(key, position);
                    position
                }
            };
            content.push(position, piece.len() as u64, hash);
        }
        Some(())
    }

    pub fn put(&self, bytes: &[u8]) -> Option<Content> {
        let mut content = Content::default();
        self.append(&mut content, bytes).map(|()| content)
    }

    /// Keeps a capture of zeros or repeats within the reader's limit on captured data.
    fn pad(&self, state: &mut MutexGuard<'_, State>, more: usize) -> Option<()> {
        const BATCH: u64 = 16 << 10;
        state.referred_to += more as u64;
        if state.padding + BATCH <= expansion::data_padding(state.referred_to) {
            let places = (state.padding..state.padding + BATCH).step_by(size_of::<u128>());
            let noise = places.flat_map(|place| xxh3_128(&place.to_le_bytes()).to_le_bytes());
            self.write(state, &noise.collect::<Vec<_>>())?;
            state.padding += BATCH;
        }
        Some(())
    }

    fn write(&self, state: &mut MutexGuard<'_, State>, mut bytes: &[u8]) -> Option<u64> {
        let start = state.position;
        while !bytes.is_empty() {
            if state.room == 0 {
                let wanted = (state.position / 4).max(bytes.len() as u64);
                let wanted = wanted.clamp(*CHUNK_BYTES.start(), *CHUNK_BYTES.end());
                (state.offset, state.room) = self.sink.data_chunk(state.position, wanted)?;
            }
            let length = state.room.min(bytes.len() as u64);
            self.sink.write_data(bytes.split_off(..length as usize)?, state.offset)?;
            state.position += length;
            state.offset += length;
            state.room -= length;
        }
        Some(start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Data, Error};

    #[test]
    fn padding_keeps_a_capture_of_repeats_within_the_limit_on_what_is_taken_out() {
        let folder = tempfile::tempdir().unwrap();
        let live = folder.path().join("live");
        let path = folder.path().join("ended");
        let sink = Sink::create(&live, 1 << 30, Box::new(|_, _| {})).unwrap();
        let store = Store::new(Box::leak(Box::new(sink)));
        let mut content = store.put(&vec![7; Content::PIECE]).unwrap();
        // What `append` does for a piece that it knows, without the time that hashing takes.
        while content.size() < 4 << 30 {
            store.pad(&mut store.state.lock().unwrap(), Content::PIECE).unwrap();
            content.push(0, Content::PIECE as u64, 0);
        }
        std::fs::copy(&live, &path).unwrap();
        crate::pack(&path).unwrap();

        let data = Data::open(&path).unwrap();
        data.take_out(&content).unwrap();
        data.take_out(&content).unwrap();
        assert!(matches!(data.take_out(&content), Err(Error::Limit(_))));
    }
}
