//! Leaves a place in a trace, and comes back to it.

use rustc_hash::FxHashSet;

use super::Reader;
use super::thread::Thread;
use crate::bookmark::{ChunkMark, OpenCall, ThreadMark};
use crate::layout::RecentWords;
use crate::{Bookmark, Error, Trace};

impl Reader {
    /// The place after the last step, with no notes.
    pub fn bookmark(&self) -> Bookmark {
        let mark = |thread: &Thread| {
            let unfinished =
                thread.growing || thread.next.is_some() || thread.position < thread.records.len();
            let chunks =
                unfinished.then_some(&thread.chunk).into_iter().chain(&thread.later_chunks);
            let (position, recent, ticks) =
                match thread.later_chunks.front().filter(|_| !unfinished) {
                    Some(chunk) => (0, RecentWords::EMPTY.0, chunk.header.start_ticks),
                    None => (thread.position as u32, thread.recent.0, thread.ticks),
                };
            ThreadMark {
                number: thread.number,
                chunks: chunks.map(|chunk| chunk.mark()).collect(),
                position,
                recent: recent.into(),
                ticks,
                next: thread.next,
                open_calls: thread.calls[..thread.depth].iter().map(OpenCall::new).collect(),
            }
        };
        let threads = self
            .threads
            .iter()
            .map(mark)
            .filter(|mark| !mark.chunks.is_empty() || !mark.open_calls.is_empty());
        let last = self.last_chunk.map(|chunk| chunk.mark());
        Bookmark {
            seq: self.shared.seq,
            ticks: self.at.ticks,
            last,
            threads: threads.collect(),
            notes: Vec::new(),
        }
    }

    /// Reads on from a bookmark of the same file. The first steps are the bookmark's notes, then
    /// the entries of the calls that were open, under their old numbers.
    pub fn resume(trace: Trace, bookmark: Bookmark) -> Result<Reader, Error> {
        let mut reader = Reader::before_start(trace);
        reader
            .go_to(bookmark)
            .and_then(|()| reader.catch_up(false))
            .map_err(|error| reader.trace.blame(error))?;
        Ok(reader)
    }

    fn go_to(&mut self, bookmark: Bookmark) -> Result<(), Error> {
        let bad = || Error::damaged(0, "bad checkpoint");
        let last = bookmark.last.map_or(0, |last| last.serial);
        let mut serials = FxHashSet::default();
        for chunk in bookmark.threads.iter().flat_map(|thread| &thread.chunks) {
            let is_new = serials.insert(chunk.serial);
            if !is_new || chunk.serial > last {
                return Err(bad());
            }
        }
        self.shared.seq = bookmark.seq;
        self.resumed_after = bookmark.seq;
        self.at.ticks = bookmark.ticks;
        self.last_chunk = bookmark.last.map(|mark| self.trace.marked_chunk(mark)).transpose()?;
        self.opening_notes = bookmark.notes.into();
        for mark in bookmark.threads {
            let slot = self.slot_for(mark.number)?;
            let chunks = mark.chunks.iter().map(|&mark: &ChunkMark| self.trace.marked_chunk(mark));
            let calls = mark
                .open_calls
                .iter()
                .map(|call| call.restore(self.shared.api, mark.number, slot as u32));
            let thread = &mut self.threads[slot];
            if slot + 1 != self.slots.len() || thread.depth != 0 || !thread.records.is_empty() {
                return Err(bad());
            }
            thread.later_chunks = chunks.collect::<Result<_, _>>()?;
            thread.calls = calls
                .collect::<Option<Vec<_>>>()
                .filter(|calls| calls.iter().all(|c| c.seq <= bookmark.seq))
                .ok_or_else(bad)?;
            thread.depth = thread.calls.len();
            self.shared.calls += thread.depth;
            self.shared.check_calls()?;
            self.shared.memory_bytes +=
                thread.calls.iter().map(|call| call.footprint()).sum::<usize>();
            self.reentered.extend((0..thread.depth).map(|depth| (slot, depth)));
            if let Some(chunk) = thread.later_chunks.pop_front() {
                thread.begin(chunk);
                self.read_chunk(slot)?;
                let thread = &mut self.threads[slot];
                thread.position = Some(mark.position as usize)
                    .filter(|&at| at <= thread.records.len())
                    .ok_or_else(bad)?;
                thread.recent = RecentWords(mark.recent.try_into().map_err(|_| bad())?);
                thread.ticks = mark.ticks;
                thread.next = mark.next;
            }
        }
        (0..self.threads.len()).try_for_each(|slot| self.schedule(slot))
    }
}
