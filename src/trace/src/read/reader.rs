//! Merges the threads' records into one sequence.
//!
//! Chunks lie in the file in order of their start, so only those that are being read are in memory.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::ahead::Ahead;
use super::effort::Effort;
use super::thread::{Decoded, Shared, Thread, Timescale};
use super::{ChunkPlace, Trace};
use crate::layout::Field;
use crate::{Call, Error, Note, expansion};

const MAX_THREADS_AT_ONCE: usize = 1 << 16;
const MAX_MEMORY_BYTES: usize = 1 << 30;
const TOO_MUCH_MEMORY: Error = Error::Limit("the memory for chunks and open calls (1 GiB)");

/// What the reader has just read; its accessors give the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// [`Reader::call`] begins. Its outputs are missing.
    Enter,
    /// [`Reader::call`] returns.
    Exit,
    /// [`Reader::call`] will never return, though its thread goes on.
    Abandon,
    Note,
    /// The file is cut, and from here on some threads' records may be missing.
    Gap,
}

/// What comes when a thread's turn is over.
enum Turn {
    /// Another turn has begun.
    Begun,
    /// A step that is in no thread's records.
    Step(Step),
    End,
}

/// Where the last step was.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub slot: usize,
    /// Of the call, among its thread's.
    pub depth: usize,
    pub ticks: u64,
}

#[derive(Clone)]
pub struct Reader {
    pub(super) trace: Trace,
    pub(super) shared: Shared,
    pub(super) threads: Vec<Thread>,
    pub(super) slots: FxHashMap<u32, usize>,
    free_slots: Vec<usize>,
    /// Threads with a record at hand, but for `current`, by that record's time.
    ready: BinaryHeap<Reverse<(u64, usize)>>,
    current: Option<usize>,
    /// `current` may go on up to this time without looking at the others.
    turn_ends: u64,
    /// Nothing after this time is read.
    horizon: u64,
    pub(super) last_chunk: Option<ChunkPlace>,
    bytes_opened: u64,
    /// Bytes of records that have been read since the file stopped growing.
    expanded: u64,
    pub(super) effort: Effort,
    next_chunk: Option<ChunkPlace>,
    ahead: Ahead,
    gap_reported: bool,
    pub(super) at: Position,
    overtaken: bool,
    pub(super) resumed_after: u64,
    /// The first steps after a bookmark: its notes, and each open call's thread and depth.
    pub(super) opening_notes: VecDeque<Note>,
    pub(super) reentered: VecDeque<(usize, usize)>,
}

impl Reader {
    /// Reads what the trace holds now. If its writer drops the first calls before they are reached,
    /// reading begins at the newer checkpoint.
    pub fn new(mut trace: Trace) -> Result<Reader, Error> {
        loop {
            let checkpoint = trace.checkpoint().map_err(|error| trace.blame(error));
            match checkpoint.and_then(|checkpoint| Reader::resume(trace.clone(), checkpoint)) {
                Err(Error::Overwritten) if trace.has_newer_checkpoint() => {
                    trace = trace.reopen()?
                }
                outcome => return outcome,
            }
        }
    }

    pub(super) fn before_start(trace: Trace) -> Reader {
        let timescale = Timescale::of(&trace);
        Reader {
            shared: Shared {
                api: trace.api(),
                timescale,
                seq: 0,
                note: Note::Overdue,
                stack_tops: FxHashMap::default(),
                memory_bytes: 0,
                calls: 0,
            },
            threads: Vec::new(),
            slots: FxHashMap::default(),
            free_slots: Vec::new(),
            ready: BinaryHeap::new(),
            current: None,
            turn_ends: 0,
            horizon: 0,
            last_chunk: None,
            bytes_opened: 0,
            expanded: 0,
            effort: Effort::for_file(trace.file_size()),
            next_chunk: None,
            ahead: Ahead::default(),
            gap_reported: false,
            at: Position::default(),
            overtaken: false,
            resumed_after: 0,
            opening_notes: VecDeque::new(),
            reentered: VecDeque::new(),
            trace,
        }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub fn trace_mut(&mut self) -> &mut Trace {
        &mut self.trace
    }

    /// Takes in what a live trace has gained. With `lag`, stays a moment behind the program, where
    /// the counts of polls are final.
    pub fn catch_up(&mut self, lag: bool) -> Result<(), Error> {
        let settled = self.trace.settled_ticks(lag);
        if self.trace.is_live() {
            self.trace.refresh()?;
            self.effort = Effort::for_file(self.trace.file_size());
        }
        let stopped = Some(self.trace.header[Field::StopTicks]).filter(|&ticks| ticks != 0);
        self.horizon =
            stopped.unwrap_or(u64::MAX).min(if self.trace.is_live() { settled } else { u64::MAX });
        self.shared.timescale = Timescale::of(&self.trace);
        self.take_in_growth().map_err(|error| self.trace.blame(error))
    }

    fn take_in_growth(&mut self) -> Result<(), Error> {
        self.next_chunk = self.trace.chunk_after(self.last_chunk.as_ref())?;
        self.end_turn()?;
        for slot in 0..self.threads.len() {
            if self.threads[slot].growing {
                let was_ready = self.threads[slot].next.is_some();
                self.read_chunk(slot)?;
                if !was_ready {
                    self.schedule(slot)?;
                }
            }
        }
        Ok(())
    }

    /// Moves to the next record. `None` is the end, or of a live trace the end for now.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<Step>, Error> {
        loop {
            if let Some(slot) = self.current {
                let thread = &mut self.threads[slot];
                match thread.decode(&mut self.shared, self.turn_ends) {
                    Some(Decoded::Step(step)) => {
                        let depth = thread.depth - usize::from(step == Step::Enter);
                        self.at = Position { slot, depth, ticks: thread.ticks };
                        if self.shared.memory_bytes > MAX_MEMORY_BYTES {
                            return Err(TOO_MUCH_MEMORY);
                        } else if self.effort.is_spent() {
                            return Err(Effort::LIMIT);
                        }
                        return Ok(Some(step));
                    }
                    Some(Decoded::AllAbandoned) => continue,
                    Some(Decoded::Nothing) => {}
                    None => self.bad_record(slot)?,
                }
            }
            match self.next_turn().map_err(|error| self.trace.blame(error))? {
                Turn::Begun => {}
                Turn::Step(step) => return Ok(Some(step)),
                Turn::End => return Ok(None),
            }
        }
    }

    /// The call of the last step, which was an entry, an exit or an abandonment.
    #[inline]
    pub fn call(&self) -> &Call {
        &self.threads[self.at.slot].calls[self.at.depth]
    }

    /// The note of the last step, which was one.
    pub fn note(&self) -> &Note {
        &self.shared.note
    }

    /// The open call that the last step's note was written in, or that its call is nested in.
    #[inline]
    pub fn enclosing_call(&self) -> Option<&Call> {
        self.threads.get(self.at.slot)?.calls.get(self.at.depth.checked_sub(1)?)
    }

    /// The last step's thread.
    pub fn thread(&self) -> u32 {
        self.threads.get(self.at.slot).map_or(0, |thread| thread.number)
    }

    /// A small number for the last step's thread, which no other thread with open calls has.
    #[inline]
    pub fn thread_slot(&self) -> usize {
        self.at.slot
    }

    /// Nanoseconds from the start of the trace to the last step.
    pub fn time(&self) -> u64 {
        self.shared.timescale.ns(self.at.ticks)
    }

    /// [`Reader::time`], or the later moment at which the process was seen stuck in a call.
    /// Meaningful at the trace's end.
    pub fn end_time(&self) -> u64 {
        let seen_ns = if self.trace.is_whole() { self.trace.sighting().seen_ns } else { 0 };
        self.time().max(seen_ns)
    }

    /// The threads that are in a call and have no later record so far: their open calls, outermost
    /// first, and the time of their last record.
    pub fn silent_threads(&self) -> impl Iterator<Item = (&[Call], u64)> {
        self.spend(4 * self.threads.len());
        let silent = self.threads.iter().filter(|thread| {
            thread.depth > 0 && thread.next.is_none() && thread.position == thread.records.len()
        });
        silent.map(|thread| {
            let calls = &thread.calls[..thread.depth];
            // A checkpoint may have kept the calls, and none of their thread's records.
            (calls, self.shared.timescale.ns(thread.ticks).max(calls[thread.depth - 1].start))
        })
    }

    /// Calls that have been entered and have not returned; each thread's outermost first.
    pub fn open_calls(&self) -> impl Iterator<Item = &Call> {
        self.spend(4 * (self.threads.len() + self.shared.calls));
        self.threads.iter().flat_map(|thread| &thread.calls[..thread.depth])
    }

    /// Bytes of the file that have been read.
    pub fn progress(&self) -> u64 {
        self.bytes_opened
    }

    /// The latest call before the place where reading began; 0 at the start of a whole trace.
    pub fn resumed_after(&self) -> u64 {
        self.resumed_after
    }

    /// The serial of the latest chunk that has been opened.
    #[inline]
    pub fn latest_chunk(&self) -> u64 {
        self.last_chunk.map_or(0, |chunk| chunk.header.serial)
    }

    /// Whether a live trace gained a record older than one already read, because its thread was
    /// held up for long. The order read is valid, but a new reader may number calls differently.
    pub fn was_overtaken(&self) -> bool {
        self.overtaken
    }

    /// Picks the thread that goes on.
    #[inline(never)]
    fn next_turn(&mut self) -> Result<Turn, Error> {
        if self.effort.is_spent() {
            return Err(Effort::LIMIT);
        } else if let Some(note) = self.opening_notes.pop_front() {
            self.shared.take_note(note);
            return Ok(Turn::Step(Step::Note));
        } else if let Some((slot, depth)) = self.reentered.pop_front() {
            self.at.slot = slot;
            self.at.depth = depth;
            return Ok(Turn::Step(Step::Enter));
        }
        self.end_turn()?;
        let earliest = |ready: &BinaryHeap<Reverse<(u64, usize)>>| {
            ready.peek().map_or(u64::MAX, |next| next.0.0)
        };
        while let Some(chunk) = self.next_chunk
            && chunk.header.start_ticks <= self.horizon
            && (self.ready.is_empty() || chunk.header.start_ticks < earliest(&self.ready))
        {
            self.open_chunk(chunk)?;
        }
        let Some(&Reverse((ticks, slot))) =
            self.ready.peek().filter(|next| next.0.0 <= self.horizon)
        else {
            return Ok(Turn::End);
        };
        if self.trace.is_cut()
            && !self.gap_reported
            && self.next_chunk.is_none()
            && self.a_thread_may_miss_records(ticks)
        {
            self.gap_reported = true;
            return Ok(Turn::Step(Step::Gap));
        }
        self.ready.pop();
        self.overtaken |= ticks < self.at.ticks;
        self.current = Some(slot);
        let next_chunk_ticks = self.next_chunk.map_or(u64::MAX, |chunk| chunk.header.start_ticks);
        self.turn_ends = earliest(&self.ready).min(next_chunk_ticks).max(ticks).min(self.horizon);
        Ok(Turn::Begun)
    }

    /// Lost chunks began after the last one that is left, each once its thread's previous ran out.
    fn a_thread_may_miss_records(&self, ticks: u64) -> bool {
        let ran_out = self.ready.len() < self.threads.len();
        ran_out && self.last_chunk.is_none_or(|chunk| ticks > chunk.header.start_ticks)
    }

    fn end_turn(&mut self) -> Result<(), Error> {
        self.current.take().map_or(Ok(()), |slot| self.schedule(slot))
    }

    fn open_chunk(&mut self, chunk: ChunkPlace) -> Result<(), Error> {
        self.last_chunk = Some(chunk);
        self.bytes_opened = self.bytes_opened + chunk.end() - chunk.offset;
        self.next_chunk = self.trace.chunk_after(Some(&chunk))?;
        let slot = self.slot_for(chunk.header.thread)?;
        let thread = &mut self.threads[slot];
        thread.later_chunks.push_back(chunk);
        if thread.next.is_none() {
            self.schedule(slot)?;
        }
        self.ahead =
            self.next_chunk.and_then(|next| Ahead::start(&self.trace, next)).unwrap_or_default();
        Ok(())
    }

    pub(super) fn slot_for(&mut self, number: u32) -> Result<usize, Error> {
        let slot = *self.slots.entry(number).or_insert_with(|| {
            self.free_slots.pop().unwrap_or_else(|| {
                self.threads.push(Thread::new(number, self.threads.len() as u32));
                self.threads.len() - 1
            })
        });
        if self.threads.len() > MAX_THREADS_AT_ONCE {
            return Err(Error::Limit("threads that run at once (65,536)"));
        }
        self.threads[slot].number = number;
        Ok(slot)
    }

    /// Queues a thread that is not queued, if it has a record.
    pub(super) fn schedule(&mut self, slot: usize) -> Result<(), Error> {
        loop {
            if self.threads[slot].peek(self.shared.api).is_none() {
                self.bad_record(slot)?;
            }
            let thread = &mut self.threads[slot];
            if thread.next.is_some() {
                self.ready.push(Reverse((thread.ticks, slot)));
                return Ok(());
            } else if thread.growing && thread.later_chunks.is_empty() {
                return Ok(());
            } else if thread.growing {
                // It was closed before the next one was made, and may have grown until then.
                self.read_chunk(slot)?;
                self.threads[slot].growing = false;
                continue;
            }
            thread.drop_records(&mut self.shared);
            let Some(chunk) = thread.later_chunks.pop_front() else {
                if thread.depth == 0 {
                    self.shared.calls -= thread.calls.len();
                    thread.calls.clear();
                    self.slots.remove(&thread.number);
                    self.free_slots.push(slot);
                }
                return Ok(());
            };
            thread.begin(chunk);
            self.read_chunk(slot)?;
        }
    }

    pub(super) fn read_chunk(&mut self, slot: usize) -> Result<(), Error> {
        let thread = &mut self.threads[slot];
        if !self.trace.is_packed() {
            thread.chunk = self.trace.marked_chunk(thread.chunk.mark())?;
        }
        thread.growing = self.trace.is_live() && !thread.chunk.header.closed;
        let known = thread.records.len();
        if !self.trace.is_live() {
            self.expanded += self.trace.most_records(&thread.chunk).saturating_sub(known) as u64;
            expansion::check(self.expanded, self.trace.file_size())?;
        }
        match self.ahead.take(&thread.chunk).filter(|_| known == 0) {
            Some(records) => thread.records = records?,
            None => self.trace.read_records(&thread.chunk, &mut thread.records)?,
        }
        self.shared.memory_bytes += thread.records.len() - known;
        if self.trace.is_live() {
            // Had it been dropped meanwhile, its header would have gone first.
            self.trace.marked_chunk(thread.chunk.mark())?;
        }
        if self.shared.memory_bytes > MAX_MEMORY_BYTES {
            return Err(TOO_MUCH_MEMORY);
        }
        Ok(())
    }

    /// A record that does not decode is damage, unless the file's cut goes through it.
    #[cold]
    fn bad_record(&mut self, slot: usize) -> Result<(), Error> {
        self.shared.check_calls()?;
        let thread = &mut self.threads[slot];
        if !self.trace.cuts(&thread.chunk) {
            return Err(Error::damaged(
                thread.chunk.offset,
                format!("bad record after call {}", self.shared.seq),
            ));
        }
        thread.drop_records(&mut self.shared);
        Ok(())
    }
}
