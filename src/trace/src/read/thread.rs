//! One thread's place in its records, and its open calls.

use std::collections::VecDeque;

use cltap_api::Api;

use super::decoder::Decoder;
use super::{ChunkPlace, Step, Trace};
use crate::call::Call;
use crate::layout::{Field, RecentWords, op};
use crate::{Error, MAX_STACKS, Note, STACK_MARK};

const MAX_CALLS: usize = 1 << 16;

/// Turns ticks into nanoseconds since the trace began.
#[derive(Clone, Copy)]
pub struct Timescale {
    start_ticks: u64,
    /// Nanoseconds in 2^32 ticks.
    rate: u64,
}

impl Timescale {
    pub fn of(trace: &Trace) -> Timescale {
        let rate = (trace.ns_per_tick() * (1_u64 << 32) as f64) as u64;
        Timescale { start_ticks: trace.header[Field::StartTicks], rate }
    }

    #[inline(always)]
    pub fn ns(self, ticks: u64) -> u64 {
        ((u128::from(ticks.saturating_sub(self.start_ticks)) * u128::from(self.rate)) >> 32) as u64
    }
}

/// What decoding a record needs from, and gives to, the reader.
#[derive(Clone)]
pub struct Shared {
    pub api: &'static Api,
    pub timescale: Timescale,
    pub seq: u64,
    pub note: Note,
    /// The innermost frame of each noted stack.
    pub stack_tops: rustc_hash::FxHashMap<u32, u64>,
    /// Bytes that chunks and open calls take, over all threads.
    pub memory_bytes: usize,
    /// The deepest that each running thread's calls have nested, added up.
    pub calls: usize,
}

impl Shared {
    pub fn check_calls(&self) -> Result<(), Error> {
        if self.calls > MAX_CALLS {
            return Err(Error::Limit("calls inside each other or at once (65,536)"));
        }
        Ok(())
    }

    pub fn take_note(&mut self, note: Note) {
        if let Note::Stack { number: number @ ..=MAX_STACKS, frames } = &note {
            self.stack_tops.extend(frames.first().map(|&top| (*number, top)));
        }
        self.note = note;
    }
}

pub enum Decoded {
    Step(Step),
    /// An abandonment closes one call at a time, and has closed the last.
    AllAbandoned,
    /// No record begins in time. [`Thread::peek`] finds out why.
    Nothing,
}

#[derive(Clone)]
pub struct Thread {
    pub number: u32,
    slot: u32,
    pub chunk: ChunkPlace,
    /// More may be committed to `chunk`.
    pub growing: bool,
    pub later_chunks: VecDeque<ChunkPlace>,
    pub records: Vec<u8>,
    pub position: usize,
    pub recent: RecentWords,
    /// The time of the record in `next`, or else of the last one.
    pub ticks: u64,
    /// The record whose start has been decoded.
    pub next: Option<u64>,
    /// Open calls come first; the rest are kept for their buffers.
    pub calls: Vec<Call>,
    pub depth: usize,
}

impl Thread {
    pub fn new(number: u32, slot: u32) -> Thread {
        Thread {
            number,
            slot,
            chunk: ChunkPlace::default(),
            growing: false,
            later_chunks: VecDeque::new(),
            records: Vec::new(),
            position: 0,
            recent: RecentWords::EMPTY,
            ticks: 0,
            next: None,
            calls: Vec::new(),
            depth: 0,
        }
    }

    pub fn begin(&mut self, chunk: ChunkPlace) {
        self.chunk = chunk;
        self.ticks = chunk.header.start_ticks;
        self.position = 0;
        self.recent = RecentWords::EMPTY;
    }

    /// Gives up the rest of the chunk, and its memory.
    pub fn drop_records(&mut self, shared: &mut Shared) {
        shared.memory_bytes -= self.records.len();
        self.records = Vec::new();
        self.position = 0;
        self.next = None;
    }

    /// Decodes the start of the next record, if the chunk has one.
    pub fn peek(&mut self, api: &'static Api) -> Option<()> {
        let rest = &self.records[self.position..];
        if self.next.is_none() && !rest.is_empty() {
            let mut decoder = Decoder { rest, recent: &mut self.recent, api };
            let (op, ticks) = decoder.head(self.ticks)?;
            self.next = Some(op);
            self.ticks = ticks;
            self.position = self.records.len() - decoder.rest.len();
        }
        Some(())
    }

    /// Decodes the next record, unless it is later than `until`. `None` is a bad record.
    #[inline(always)]
    pub fn decode(&mut self, shared: &mut Shared, until: u64) -> Option<Decoded> {
        let rest = &self.records[self.position..];
        let mut decoder = Decoder { rest, recent: &mut self.recent, api: shared.api };
        let head = match self.next {
            Some(op) => Some((op, self.ticks)),
            None => decoder.head(self.ticks),
        };
        let Some((op, ticks)) = head.filter(|head| head.1 <= until) else {
            return Some(Decoded::Nothing);
        };
        self.next = None;
        self.ticks = ticks;
        let step = match op {
            op::ENTER.. => {
                let function = shared.api.functions.get(usize::try_from(op - op::ENTER).ok()?)?;
                if self.depth == self.calls.len() {
                    shared.calls += 1;
                    if shared.calls > MAX_CALLS {
                        return None;
                    }
                    self.calls.push(Call::new(function, self.slot));
                }
                let call = &mut self.calls[self.depth];
                call.seq = shared.seq + 1;
                call.thread = self.number;
                call.function = function;
                call.caller = decoder.word()?;
                call.start = shared.timescale.ns(self.ticks);
                call.end = None;
                call.status = 0;
                call.returned = 0;
                call.repeat = 1;
                call.stack = 0;
                if call.caller >> 32 == STACK_MARK >> 32 {
                    call.stack = call.caller as u32;
                    call.caller = shared.stack_tops.get(&call.stack).copied().unwrap_or(0);
                }
                decoder.inputs(call)?;
                shared.seq = call.seq;
                shared.memory_bytes += call.footprint();
                self.depth += 1;
                Step::Enter
            }
            op::EXIT_OK | op::EXIT | op::EXIT_POLL => {
                let call = &mut self.calls[self.depth.checked_sub(1)?];
                let footprint = call.footprint();
                let mut ticks = self.ticks;
                if op != op::EXIT_OK {
                    call.status = (decoder.number()? as i32).wrapping_neg();
                }
                decoder.outputs(call)?;
                if op == op::EXIT_POLL {
                    call.repeat = u32::from_le_bytes(decoder.array()?).max(1);
                    ticks = ticks.checked_add(u32::from_le_bytes(decoder.array()?).into())?;
                }
                call.end = Some(shared.timescale.ns(ticks).max(call.start));
                self.depth -= 1;
                shared.memory_bytes -= footprint;
                Step::Exit
            }
            op::NOTE => {
                let length = usize::try_from(decoder.number()?).ok()?;
                let note = postcard::from_bytes(decoder.take(length)?).ok();
                // That one belongs in a checkpoint.
                shared.take_note(note.filter(|note| !Note::is_of_checkpoint(note))?);
                Step::Note
            }
            op::ABANDON if self.depth == 0 => {
                self.position = self.records.len() - decoder.rest.len();
                return Some(Decoded::AllAbandoned);
            }
            op::ABANDON | op::UNWIND => {
                self.depth = self.depth.checked_sub(1)?;
                if op == op::ABANDON {
                    self.next = Some(op);
                }
                shared.memory_bytes -= self.calls[self.depth].footprint();
                Step::Abandon
            }
            _ => return None,
        };
        self.position = self.records.len() - decoder.rest.len();
        Some(Decoded::Step(step))
    }
}
