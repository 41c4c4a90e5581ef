//! Writes a new trace from a reader's steps. Only what is encoded again can reach it: no data chunk,
//! and no byte of the old records.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use cltap_api::{Api, Element, Returns, Scalar, Type};
use rustc_hash::FxHashMap;
use zstd::bulk::Compressor;

use crate::bookmark::{Bookmark, OpenCall, ThreadMark};
use crate::call::Value;
use crate::layout::{ChunkHeader, Field, HEADER_BYTES, Header, RecentWords, STACK_MARK, op, tag};
use crate::write::Encoder;
use crate::{Call, Error, Note, Reader, Step, Trace, expansion, sys};

/// Chunks are written once all threads' together hold this much.
const HELD_BYTES: usize = 1 << 20;

struct Chunk {
    start: u64,
    last: u64,
    records: Vec<u8>,
    recent: RecentWords,
}

pub struct Rewriter<'a> {
    output: BufWriter<&'a File>,
    compressor: Compressor<'static>,
    api: &'static Api,
    header: Header,
    is_cut: bool,
    /// Takes the steps that stand in for dropped calls, of which this many are yet to come.
    checkpoint: Option<(Bookmark, usize)>,
    chunks: FxHashMap<u32, Chunk>,
    held: usize,
    /// The checkpoint and the records so far, before compression.
    expanded: u64,
    serial: u64,
    /// Nanoseconds serve as ticks. No two records share one, which keeps the threads in order.
    ticks: u64,
    scratch: Vec<u8>,
}

impl<'a> Rewriter<'a> {
    /// `file` must be empty. The steps must be all of a new reader's of `trace`.
    pub fn new(trace: &Trace, file: &'a File) -> Result<Rewriter<'a>, Error> {
        let (mut output, mut compressor) = (BufWriter::new(file), crate::pack::compressor()?);
        let (mut header, description) =
            (trace.header.clone(), compressor.compress(&trace.description()?)?);
        for (field, value) in [
            (Field::Version, crate::FORMAT_VERSION),
            (Field::Packed, 1),
            (Field::DescriptionBytes, description.len() as u64),
            (Field::FirstChunk, (HEADER_BYTES + description.len()) as u64),
            (Field::StartTicks, 0),
            (Field::StopTicks, 0),
            (Field::NsPerTick, 1_f64.to_bits()),
        ] {
            header[field] = value;
        }
        output.write_all(&[header.to_bytes(), description].concat())?;
        let old = trace.checkpoint()?;
        let steps = old.notes.len()
            + old.threads.iter().map(|thread| thread.open_calls.len()).sum::<usize>();
        Ok(Rewriter {
            output,
            compressor,
            api: trace.api(),
            header,
            is_cut: trace.is_cut(),
            checkpoint: trace
                .has_dropped()
                .then(|| (Bookmark { seq: old.seq, ..Bookmark::default() }, steps)),
            chunks: FxHashMap::default(),
            held: 0,
            expanded: 0,
            serial: 0,
            ticks: 0,
            scratch: Vec::new(),
        })
    }

    /// The checkpoint, if the step that is being added belongs in it.
    fn opening(&mut self) -> Option<&mut Bookmark> {
        let (bookmark, left) = self.checkpoint.as_mut()?;
        *left = left.checked_sub(1)?;
        Some(bookmark)
    }

    /// Adds this in place of the note that the reader is at.
    pub fn note(&mut self, reader: &Reader, note: Option<Note>) -> Result<(), Error> {
        if let Some(bookmark) = self.opening() {
            bookmark.notes.extend(note);
            return Ok(());
        }
        let Some(bytes) = note.and_then(|note| postcard::to_allocvec(&note).ok()) else {
            return Ok(());
        };
        self.record(reader, op::NOTE, |encoder| {
            encoder.number(bytes.len() as u64);
            encoder.raw(&bytes);
        })
    }

    /// Adds this in place of the call that the reader is at.
    pub fn call(&mut self, reader: &Reader, step: Step, call: &Call) -> Result<(), Error> {
        if let Some(Bookmark { threads, .. }) = self.opening() {
            if threads.last().is_none_or(|last| last.number != call.thread) {
                let (chunks, recent, open_calls) = Default::default();
                threads.push(ThreadMark {
                    number: call.thread,
                    chunks,
                    position: 0,
                    recent,
                    ticks: 0,
                    next: None,
                    open_calls,
                });
            }
            threads
                .last_mut()
                .into_iter()
                .for_each(|mark| mark.open_calls.push(OpenCall::new(call)));
            return Ok(());
        }
        let values = Values { api: self.api, call };
        match step {
            Step::Enter => {
                let is_missing = |(param, value): (&cltap_api::Param, &Value)| {
                    matches!(param.shape.ty, Type::Scalar(_)) && *value == Value::Missing
                };
                // An entry with no arguments must be its chunk's last record.
                let is_bare = call.function.params.iter().zip(&call.values).any(is_missing);
                self.record(reader, op::ENTER + call.function.id as u64, |encoder| {
                    encoder.word(if call.stack == 0 {
                        call.caller
                    } else {
                        STACK_MARK | u64::from(call.stack)
                    });
                    if !is_bare {
                        values.params(encoder, true);
                    }
                })?;
                if is_bare { self.flush() } else { Ok(()) }
            }
            Step::Exit => {
                let span = call.end.unwrap_or(0).saturating_sub(reader.time()) as u32;
                let is_run = call.repeat > 1;
                self.record(reader, if is_run { op::EXIT_POLL } else { op::EXIT }, |encoder| {
                    encoder.number(u64::from(call.status.wrapping_neg() as u32));
                    if let Returns::Value(scalar) = call.function.returns {
                        values.scalar(encoder, scalar, Value::Number(call.returned));
                    }
                    values.params(encoder, false);
                    if is_run {
                        encoder.raw([call.repeat, span].map(u32::to_le_bytes).as_flattened());
                    }
                })
            }
            _ => self.record(reader, op::UNWIND, |_| {}),
        }
    }

    fn record(
        &mut self,
        reader: &Reader,
        op: u64,
        body: impl Fn(&mut Encoder<'_>),
    ) -> Result<(), Error> {
        let now = reader.time().max(self.ticks.saturating_add(1));
        self.ticks = now;
        let fresh =
            || Chunk { start: now, last: now, records: Vec::new(), recent: RecentWords::EMPTY };
        let chunk = self.chunks.entry(reader.thread()).or_insert_with(fresh);
        let encode = |buffer: &mut [u8], recent| {
            let mut encoder = Encoder { buffer, position: 0, recent };
            encoder.number(op);
            encoder.number(now - chunk.last);
            body(&mut encoder);
            encoder.position
        };
        // With no table of addresses, a record takes the most room that it can.
        let most = encode(&mut [], None);
        self.scratch.resize(self.scratch.len().max(most), 0);
        let length = encode(&mut self.scratch, Some(&mut chunk.recent));
        chunk.records.extend_from_slice(&self.scratch[..length]);
        (chunk.last, self.held) = (now, self.held + length);
        if self.held > HELD_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        if let Some((bookmark, _)) = self.checkpoint.take() {
            self.expanded += bookmark.plain_size();
            self.header[Field::Checkpoint] = self.output.stream_position()?;
            self.output
                .write_all(&bookmark.encode().ok_or(Error::Limit("the size of a checkpoint"))?)?;
            self.header[Field::FirstChunk] = self.output.stream_position()?;
        }
        let mut chunks: Vec<_> = self.chunks.drain().collect();
        chunks.sort_unstable_by_key(|(_, chunk)| chunk.start);
        for (thread, chunk) in chunks {
            let (packed, length) =
                (self.compressor.compress(&chunk.records)?, chunk.records.len() as u32);
            self.serial += 1;
            let header = ChunkHeader {
                thread,
                stored: packed.len() as u32,
                committed: length,
                written: length,
                closed: true,
                start_ticks: chunk.start,
                serial: self.serial,
                next: 0,
            };
            self.output.write_all(&[&header.to_bytes()[..], &packed].concat())?;
        }
        self.expanded += std::mem::take(&mut self.held) as u64;
        Ok(())
    }

    /// Gives the file's size.
    pub fn finish(mut self) -> Result<u64, Error> {
        self.flush()?;
        expansion::pad(&mut self.output, self.expanded)?;
        let size = self.output.stream_position()?;
        // The copy of a trace that is cut off is cut off too.
        self.header[Field::Length] = size + u64::from(self.is_cut);
        sys::write_at(self.output.get_ref(), &self.header.to_bytes(), 0)?;
        Ok(size)
    }
}

/// Encodes a decoded call's values: the reverse of the decoder.
struct Values<'a> {
    api: &'static Api,
    call: &'a Call,
}

impl Values<'_> {
    fn params(&self, encoder: &mut Encoder<'_>, inputs: bool) {
        for (param, &value) in self.call.function.params.iter().zip(&self.call.values) {
            if param.shape.is_input() == inputs && (inputs || param.shape.ty != Type::Errcode) {
                self.value(encoder, param.shape.ty, value);
            }
        }
    }

    fn scalar(&self, encoder: &mut Encoder<'_>, scalar: Scalar, value: Value) {
        let number = if let Value::Number(number) = value { number } else { 0 };
        if scalar.is_address() { encoder.word(number) } else { encoder.number(number) }
    }

    fn value(&self, encoder: &mut Encoder<'_>, ty: Type, value: Value) {
        match ty {
            Type::Scalar(scalar) => self.scalar(encoder, scalar, value),
            Type::Callback(_) => self.scalar(encoder, Scalar::Pointer, value),
            Type::Array(element, _) => self.pointee(encoder, element, value),
            Type::Properties(entry) => self.pointee(encoder, Element::Scalar(entry), value),
            Type::Text | Type::Bytes(..) | Type::Errcode => {
                self.pointee(encoder, Element::Text(None), value)
            }
        }
    }

    fn pointee(&self, encoder: &mut Encoder<'_>, element: Element, value: Value) {
        let items = match value {
            Value::Null => return encoder.number(tag::NULL),
            Value::Unread(address) => return encoder.unread(address),
            Value::Missing | Value::Number(_) => return encoder.unread(0),
            Value::Bytes(span) => return encoder.counted_bytes(&self.call.bytes[span.range()]),
            Value::List(span) => &self.call.values[span.range()],
        };
        encoder.number(tag::ITEMS + items.len() as u64);
        for &item in items {
            match (element, item) {
                (Element::Scalar(scalar), _) => self.scalar(encoder, scalar, item),
                (Element::Struct(index), Value::List(span)) => {
                    let fields = self.api.structs[usize::from(index)].fields.iter();
                    for (field, &value) in fields.zip(&self.call.values[span.range()]) {
                        self.value(encoder, field.shape.ty, value);
                    }
                }
                (Element::StructPointer(index), _) => {
                    self.pointee(encoder, Element::Struct(index), item)
                }
                _ => self.pointee(encoder, element, item),
            }
        }
    }
}

impl Call {
    /// Removes an argument, with all that it points to. A number becomes 0.
    pub fn erase(&mut self, param: usize) {
        let mut left = vec![param];
        while let Some(at) = left.pop() {
            let value = std::mem::replace(&mut self.values[at], Value::Missing);
            match value {
                Value::Bytes(span) => self.bytes[span.range()].fill(0),
                Value::List(span) => left.extend(span.range()),
                Value::Number(_) => self.values[at] = Value::Number(0),
                Value::Null => self.values[at] = value,
                Value::Missing | Value::Unread(_) => {}
            }
        }
    }
}
