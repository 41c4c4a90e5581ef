//! One thread's records.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use cltap_api::{Function, SHAPES, Shape, builtin};
use memmap2::MmapMut;

use super::arguments::{Memory, Outcome};
use super::encoder::Encoder;
use super::polls::{Poll, Run};
use super::sink::{PAGE, Sink};
use crate::layout::{
    CHUNK_HEADER_BYTES, ChunkHeader, MAX_CHUNK_BYTES, POLL_RUN, RecentWords, Stop, op,
};
use crate::{Clock, Note};

struct Chunk(MmapMut);

impl Chunk {
    /// The header's `u32` at this offset, and the records.
    #[inline(always)]
    fn split(&mut self, offset: usize) -> (&AtomicU32, &mut [u8]) {
        let start = self.0.as_mut_ptr();
        let size = self.0.len();
        // SAFETY: the mapping is page-aligned and at least a page long; the two do not overlap.
        unsafe {
            let records = std::slice::from_raw_parts_mut(
                start.add(CHUNK_HEADER_BYTES),
                size - CHUNK_HEADER_BYTES,
            );
            (AtomicU32::from_ptr(start.add(offset).cast()), records)
        }
    }

    #[inline(always)]
    fn publish(&mut self, offset: usize, value: usize) {
        self.split(offset).0.store(value as u32, Ordering::Release);
    }

    fn records(&mut self) -> &mut [u8] {
        self.split(0).1
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.publish(ChunkHeader::CLOSED_AT, 1);
    }
}

/// A poll between its entry and its exit.
struct OpenPoll {
    entry: Range<usize>,
    /// `position` and `last_ticks` from before it.
    undo: (usize, u64),
}

pub struct Stream {
    chunk: Option<Chunk>,
    position: usize,
    last_ticks: u64,
    clock: Clock,
    recent: RecentWords,
    sink: &'static Sink,
    thread: u32,
    run: Run,
    open_poll: Option<OpenPoll>,
    folded: bool,
    /// Kept, so that small notes allocate nothing.
    note_bytes: Vec<u8>,
}

impl Stream {
    /// A thread may have one stream after another, but never two at once.
    ///
    /// It has over a kilobyte, and is inlined so that it can be built where it is to stay.
    #[inline(always)]
    pub fn new(sink: &'static Sink, thread: u32) -> Stream {
        sink.streams.fetch_add(1, Ordering::Relaxed);
        Stream {
            chunk: None,
            position: 0,
            last_ticks: 0,
            clock: sink.clock,
            recent: RecentWords::EMPTY,
            sink,
            thread,
            run: Run::default(),
            open_poll: None,
            folded: false,
            note_bytes: Vec::new(),
        }
    }

    /// Records that the function `id` is about to be called.
    pub fn enter(&mut self, id: usize, caller: u64, args: &[u64], memory: &impl Memory) {
        if builtin().functions[id].poll {
            self.enter_poll(id, caller, args, memory);
        } else {
            self.enter_shaped(id, SHAPES[id], caller, args, memory);
        }
    }

    /// [`Stream::enter`] for a function that is no poll; a constant `shapes` specialises the code.
    #[inline(always)]
    pub fn enter_shaped(
        &mut self,
        id: usize,
        shapes: &[Shape],
        caller: u64,
        args: &[u64],
        memory: &impl Memory,
    ) {
        self.append(
            op::ENTER + id as u64,
            true,
            #[inline(always)]
            |encoder, written| {
                entry(encoder, written, shapes, caller, args, memory);
            },
        );
        self.commit();
    }

    /// Records the return of the thread's innermost open call.
    pub fn exit(&mut self, id: usize, args: &[u64], outcome: Outcome, memory: &impl Memory) {
        let function = &builtin().functions[id];
        if function.poll {
            return self.exit_poll(function, args, outcome, memory);
        }
        self.append_exit(outcome.status, |encoder| {
            encoder.outputs(function, args, outcome, memory)
        });
    }

    /// [`Stream::exit`] for a function that is no poll and gives only a status.
    #[inline(always)]
    pub fn exit_with_status(&mut self, status: i32) {
        if status != 0 {
            return self.exit_with_error(status);
        }
        self.append_exit(0, |_| {});
    }

    #[cold]
    #[inline(never)]
    fn exit_with_error(&mut self, status: i32) {
        self.append_exit(status, |_| {});
    }

    #[inline(always)]
    fn append_exit(&mut self, status: i32, outputs: impl Fn(&mut Encoder<'_>)) {
        self.append(
            if status == 0 { op::EXIT_OK } else { op::EXIT },
            true,
            #[inline(always)]
            |encoder, _| {
                if status != 0 {
                    encoder.number(status.wrapping_neg() as u32 as u64);
                }
                outputs(encoder);
            },
        );
        self.commit();
    }

    /// A note too large for a record is left out.
    pub fn note(&mut self, note: &Note) {
        self.note_bytes.clear();
        let Ok(bytes) = postcard::to_extend(note, std::mem::take(&mut self.note_bytes)) else {
            return;
        };
        if bytes.len() < MAX_CHUNK_BYTES / 2 {
            self.append(op::NOTE, true, |encoder, _| {
                encoder.number(bytes.len() as u64);
                encoder.raw(&bytes);
            });
            self.commit();
        }
        if bytes.capacity() <= 2 * PAGE {
            self.note_bytes = bytes;
        }
    }

    /// Records that none of the thread's open calls will return.
    pub fn abandon(&mut self) {
        self.append(op::ABANDON, true, |_, _| {});
        self.commit();
    }

    /// Records that the thread's innermost open call will not return.
    pub fn unwind(&mut self) {
        self.append(op::UNWIND, true, |_, _| {});
        self.commit();
    }

    /// Whether the latest poll was counted in an earlier one's record, and so has no number.
    pub fn folded_last_poll(&self) -> bool {
        self.folded
    }

    fn enter_poll(&mut self, id: usize, caller: u64, args: &[u64], memory: &impl Memory) {
        let undo = (self.position, self.last_ticks);
        let entry = self.append(op::ENTER + id as u64, false, |encoder, written| {
            entry(encoder, written, SHAPES[id], caller, args, memory);
        });
        if self.run.end != undo.0 || self.last_ticks > self.run.deadline_ticks {
            self.run.restart(self.last_ticks + self.sink.ticks_in(POLL_RUN));
        }
        let Some(chunk) = &mut self.chunk else { return };
        if self.run.twin(chunk.records(), id, entry.clone()).is_some() {
            // Live readers must not see what may be taken back.
            chunk.publish(ChunkHeader::WRITTEN_AT, self.position);
        } else {
            self.commit();
        }
        self.open_poll = Some(OpenPoll { entry, undo });
    }

    fn exit_poll(
        &mut self,
        function: &Function,
        args: &[u64],
        outcome: Outcome,
        memory: &impl Memory,
    ) {
        self.folded = false;
        self.open_poll.take_if(|open| open.entry.end != self.position);
        let record = self.append(op::EXIT_POLL, false, |encoder, _| {
            encoder.number(outcome.status.wrapping_neg() as u32 as u64);
            encoder.outputs(function, args, outcome, memory);
            encoder.raw(&1_u32.to_le_bytes());
            encoder.raw(&0_u32.to_le_bytes());
        });
        if let (Some(open), Some(chunk)) = (self.open_poll.take(), &mut self.chunk) {
            let exit = record.start..record.end - super::polls::TALLY_BYTES;
            let poll = Poll {
                function: function.id,
                entry: open.entry,
                exit,
                exit_ticks: self.last_ticks,
            };
            self.folded = self.run.fold(chunk.records(), &poll);
            if self.folded {
                (self.position, self.last_ticks) = open.undo;
            } else {
                self.run.add(chunk.records(), poll);
            }
        }
        self.commit();
    }

    /// Writes a record, in a new chunk if need be, and gives the place of what `body` wrote.
    #[inline(always)]
    fn append(
        &mut self,
        op: u64,
        remember: bool,
        body: impl Fn(&mut Encoder<'_>, &AtomicU32),
    ) -> Range<usize> {
        let now = self.clock.now();
        loop {
            let mut needed = 0;
            if let Some(chunk) = &mut self.chunk {
                let (written, buffer) = chunk.split(ChunkHeader::WRITTEN_AT);
                let recent = remember.then_some(&mut self.recent);
                let mut encoder = Encoder { buffer, position: self.position, recent };
                let now = now.max(self.last_ticks);
                encoder.number(op);
                encoder.number(now - self.last_ticks);
                let start = encoder.position;
                body(&mut encoder, written);
                if encoder.position <= encoder.buffer.len() {
                    self.position = encoder.position;
                    self.last_ticks = now;
                    return start..self.position;
                }
                needed = encoder.position - self.position;
            }
            if !self.next_chunk(needed) {
                return 0..0;
            }
        }
    }

    #[inline(always)]
    fn commit(&mut self) {
        if let Some(chunk) = &mut self.chunk {
            chunk.publish(ChunkHeader::WRITTEN_AT, self.position);
            chunk.publish(ChunkHeader::COMMITTED_AT, self.position);
        }
    }

    #[cold]
    #[inline(never)]
    fn next_chunk(&mut self, needed: usize) -> bool {
        self.commit();
        // A short-lived thread takes a page; a busy one soon gets the largest chunks.
        let wanted =
            self.chunk.take().map_or(PAGE, |chunk| chunk.0.len() * crate::sys::CHUNK_GROWTH);
        self.position = 0;
        self.open_poll = None;
        // In place, since a new table would pass through the program's stack.
        self.recent.0.fill(0);
        self.run.restart(0);
        if CHUNK_HEADER_BYTES + needed > MAX_CHUNK_BYTES {
            self.sink.stop(Stop::Fault, None);
        }
        let Some((map, start_ticks)) =
            self.sink.chunk(self.thread, needed, wanted, self.last_ticks)
        else {
            return false;
        };
        self.chunk = Some(Chunk(map));
        self.last_ticks = start_ticks;
        true
    }
}

#[inline(always)]
fn entry(
    encoder: &mut Encoder<'_>,
    written: &AtomicU32,
    shapes: &[Shape],
    caller: u64,
    args: &[u64],
    memory: &impl Memory,
) {
    encoder.word(caller);
    if encoder.position <= encoder.buffer.len() {
        // Memory can vanish between being checked and being read. The call is then still there.
        written.store(encoder.position as u32, Ordering::Release);
        std::sync::atomic::compiler_fence(Ordering::SeqCst);
    }
    encoder.inputs(shapes, args, memory);
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.sink.streams.fetch_sub(1, Ordering::Relaxed);
    }
}
