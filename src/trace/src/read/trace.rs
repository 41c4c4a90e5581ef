//! An open trace file: its header, its description and its chunks.

use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use cltap_api::Api;

use super::descriptor::Descriptor;
use super::thread::Timescale;
use crate::bookmark::ChunkMark;
use crate::layout::{
    CHUNK_HEADER_BYTES, ChunkHeader, Ending, FORMAT_VERSION, Field, HEADER_BYTES, Header, LIVE_LAG,
    MAGIC, Stop,
};
use crate::{Bookmark, Clock, Error, Sighting, sys};

const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Trace {
    pub(crate) file: Arc<Descriptor>,
    pub(crate) header: Header,
    file_size: u64,
    live: bool,
    /// How many checkpoints there had been when it was opened.
    checkpoints: u64,
    api: &'static Api,
}

/// A chunk's header and where it stands.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChunkPlace {
    pub offset: u64,
    pub header: ChunkHeader,
}

impl ChunkPlace {
    pub fn body(&self) -> u64 {
        self.offset + CHUNK_HEADER_BYTES as u64
    }

    pub fn mark(&self) -> ChunkMark {
        ChunkMark { offset: self.offset, serial: self.header.serial }
    }

    pub fn end(&self) -> u64 {
        self.body() + u64::from(self.header.stored)
    }

    /// Unpacks a whole chunk into `records`, which has room for it.
    pub(super) fn unpack(&self, packed: &[u8], records: &mut Vec<u8>) -> Result<(), Error> {
        let unpacked = zstd::bulk::Decompressor::new()?.decompress_to_buffer(packed, records);
        if unpacked.map_err(|error| Error::damaged(self.offset, error))?
            != self.header.written as usize
        {
            return Err(Error::damaged(
                self.offset,
                "the records are not as long as their header says",
            ));
        }
        Ok(())
    }
}

impl Trace {
    pub fn open(path: &Path) -> Result<Trace, Error> {
        Trace::from_file(Descriptor::open(path)?)
    }

    /// The same file as it is now.
    pub fn reopen(&self) -> Result<Trace, Error> {
        let mut trace = Trace::from_file(self.file.renewed()?)?;
        trace.header[Field::Ending] |= self.header[Field::Ending];
        Ok(trace)
    }

    fn from_file(file: Arc<Descriptor>) -> Result<Trace, Error> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(Error::NotATrace(if metadata.is_dir() {
                "it is a folder"
            } else {
                "it is not a regular file"
            }));
        }
        let mut start = vec![0; metadata.len().min(HEADER_BYTES as u64) as usize];
        sys::read_at(&file, &mut start, 0)?;
        if start.is_empty() {
            return Err(Error::NotATrace("the file is empty"));
        } else if !start.iter().zip(MAGIC).all(|(&found, wanted)| found == wanted) {
            return Err(Error::NotATrace("it does not begin with cltap's signature"));
        }
        let header = Header::from_bytes(start.first_chunk().ok_or(Error::CutInHeader)?);
        if header[Field::Version] > FORMAT_VERSION {
            return Err(Error::Newer(header[Field::Version]));
        } else if header[Field::Version] == 0 || ![4, 8].contains(&header[Field::PointerWidth]) {
            return Err(Error::damaged(0, "bad file header"));
        }
        let mut trace = Trace {
            checkpoints: header[Field::Checkpoints],
            file,
            header,
            file_size: 0,
            live: true,
            api: cltap_api::builtin(),
        };
        trace.refresh()?;
        trace.api = intern(trace.description()?)?;
        Ok(trace)
    }

    /// Looks again at a trace that was live.
    pub fn refresh(&mut self) -> Result<(), Error> {
        self.file = self.file.renewed()?;
        // First, so that a trace that is found dead is then read whole.
        self.live = !self.is_packed()
            && sys::is_marked_live(&self.file)
                .unwrap_or_else(|| sys::process_exists(self.header[Field::Pid]));
        let mut bytes = [0; HEADER_BYTES];
        sys::read_at(&self.file, &mut bytes, 0)?;
        self.header = Header::from_bytes(&bytes);
        self.file_size = self.file.metadata()?.len();
        Ok(())
    }

    pub(crate) fn description(&self) -> Result<Vec<u8>, Error> {
        let offset = HEADER_BYTES as u64;
        let size = self.header[Field::DescriptionBytes];
        if size > MAX_DESCRIPTION_BYTES as u64 {
            return Err(Error::Limit("the size of the function descriptions (1 MiB)"));
        } else if offset + size > self.file_size {
            return Err(Error::CutInHeader);
        }
        let mut bytes = vec![0; size as usize];
        sys::read_at(&self.file, &mut bytes, offset)?;
        if !self.is_packed() {
            return Ok(bytes);
        }
        zstd::bulk::decompress(&bytes, MAX_DESCRIPTION_BYTES).map_err(|e| Error::damaged(offset, e))
    }

    /// The functions as the trace's writer described them.
    pub fn api(&self) -> &'static Api {
        self.api
    }

    pub fn pid(&self) -> u32 {
        self.header[Field::Pid] as u32
    }

    /// Bytes in a pointer of the traced process.
    pub fn pointer_width(&self) -> usize {
        self.header[Field::PointerWidth] as usize
    }

    pub fn started(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.header[Field::StartUnixNs])
    }

    pub fn file_size(&self) -> u64 {
        self.file_size
    }

    /// Whether the traced process is still running.
    pub fn is_live(&self) -> bool {
        self.live
    }

    /// The writer's lock can outlast it for a moment, as when `ps` is reading its memory.
    pub fn writer_exists(&self) -> bool {
        sys::process_exists(self.header[Field::Pid])
    }

    /// Whether a run's process wrote this beside the trace that has the run's own name.
    pub fn is_beside(&self) -> bool {
        self.header[Field::Beside] != 0
    }

    /// Whether `path` names this file.
    pub fn is_at(&self, path: &Path) -> bool {
        let own = sys::identity(&self.file);
        own.is_some() && sys::identity_at(path).is_ok_and(|identity| identity == own)
    }

    pub fn is_packed(&self) -> bool {
        self.header[Field::Packed] != 0
    }

    /// Whether the file is shorter than it was written.
    pub fn is_cut(&self) -> bool {
        self.file_size < self.header[Field::Length]
    }

    /// Whether it has all that its process has recorded.
    pub fn is_whole(&self) -> bool {
        !self.is_cut() && self.stop().is_none()
    }

    pub fn stop(&self) -> Option<Stop> {
        Stop::from_word(self.header[Field::Stop])
    }

    /// `None` where no launcher saw the process end.
    pub fn ending(&self) -> Option<Ending> {
        Ending::from_word(self.header[Field::Ending])
    }

    /// Adds how the process ended to the file at `path`, which this trace was opened from.
    pub fn record_ending(&mut self, path: &Path, ending: Ending) -> Result<(), Error> {
        self.header[Field::Ending] = ending.to_word();
        let file = sys::open_to_record(path, false)?;
        if sys::identity(&file) == sys::identity(&self.file) {
            sys::write_at(&file, &ending.to_word().to_le_bytes(), Field::Ending as u64 * 8)?;
        }
        Ok(())
    }

    pub fn sighting(&self) -> Sighting {
        Sighting::of(&self.header)
    }

    /// Nanoseconds from the trace's start to this moment, on the machine that wrote it.
    pub fn time_now(&self) -> u64 {
        Timescale::of(self).ns(self.settled_ticks(false))
    }

    /// [`Trace::record_ending`], just after it, for a launcher that has not watched the calls. It
    /// kills for a stall after `patience` without progress.
    pub fn record_unwatched_ending(
        &mut self,
        path: &Path,
        ending: Ending,
        patience: Duration,
    ) -> Result<(), Error> {
        if ending == Ending::KilledForStall {
            let seen_ns = self.time_now();
            // The call was entered a moment after the last progress.
            let overdue_ns = seen_ns.saturating_sub(patience.as_nanos() as u64 / 2);
            self.record_sighting(path, Sighting { seen_ns, overdue_ns, ..Sighting::default() })?;
        }
        self.record_ending(path, ending)
    }

    /// Adds a sighting to the trace at `path`, which this one was opened from.
    pub fn record_sighting(&self, path: &Path, sighting: Sighting) -> Result<(), Error> {
        let file = sys::open_to_record(path, false)?;
        // The program may have put something else in its place.
        let mut signature = [0; MAGIC.len()];
        sys::read_at(&file, &mut signature, 0)?;
        if sys::identity(&file) == sys::identity(&self.file) && signature == MAGIC {
            let words = sighting.words().map(|(_, word)| word.to_le_bytes());
            sys::write_at(&file, words.as_flattened(), Sighting::FIRST as u64 * 8)?;
        }
        Ok(())
    }

    pub(crate) fn ns_per_tick(&self) -> f64 {
        f64::from_bits(self.header[Field::NsPerTick])
    }

    /// Records up to this time are final, provided that they are read after this call.
    pub(crate) fn settled_ticks(&self, lag: bool) -> u64 {
        let clock = if self.header[Field::Clock] == 0 { Clock::Monotonic } else { Clock::Counter };
        let lag = if lag { LIVE_LAG.as_nanos() as f64 / self.ns_per_tick() } else { 0.0 };
        clock.now().saturating_sub(lag as u64)
    }

    /// Whether it lacks its oldest calls, which made room for newer ones at the size limit.
    pub fn has_dropped(&self) -> bool {
        self.header[Field::Checkpoint] != 0
    }

    /// Where reading starts.
    pub(crate) fn checkpoint(&self) -> Result<Bookmark, Error> {
        let offset = self.header[Field::Checkpoint];
        let mut length = [0; 4];
        if offset == 0 {
            return Ok(Bookmark::default());
        }
        sys::read_at(&self.file, &mut length, offset).map_err(|_| Error::CutInHeader)?;
        let length = Some(u32::from_le_bytes(length))
            .filter(|&length| offset.saturating_add(4 + u64::from(length)) <= self.file_size);
        let mut frame = vec![0; length.ok_or(Error::CutInHeader)? as usize];
        sys::read_at(&self.file, &mut frame, offset + 4)?;
        Bookmark::decode(&frame, offset, self.file_size)
    }

    /// What looks like damage is not, if the writer has dropped chunks since the file was opened,
    /// or the program has taken the descriptor. Either way a new reader can start over.
    pub(crate) fn blame(&self, error: Error) -> Error {
        if self.has_newer_checkpoint() || self.file.is_lost() { Error::Overwritten } else { error }
    }

    /// Whether the writer has dropped chunks since the file was opened.
    pub(crate) fn has_newer_checkpoint(&self) -> bool {
        let mut count = self.checkpoints.to_le_bytes();
        _ = sys::read_at(&self.file, &mut count, Field::Checkpoints as u64 * 8);
        u64::from_le_bytes(count) != self.checkpoints
    }

    /// A chunk as it is now, provided that it is still there.
    pub(crate) fn marked_chunk(&self, mark: ChunkMark) -> Result<ChunkPlace, Error> {
        let chunk =
            self.any_chunk_at(mark.offset)?.filter(|chunk| chunk.header.serial == mark.serial);
        chunk.ok_or_else(|| Error::damaged(mark.offset, "a chunk is missing"))
    }

    /// The chunk of records after `last`, or the first.
    pub(crate) fn chunk_after(
        &self,
        last: Option<&ChunkPlace>,
    ) -> Result<Option<ChunkPlace>, Error> {
        let (offset, serial) = match last {
            None => (self.header[Field::FirstChunk], 1),
            Some(last) => {
                let next = if self.is_packed() {
                    last.header.next
                } else {
                    self.marked_chunk(last.mark())?.header.next
                };
                (if next == 0 { last.end() } else { next }, last.header.serial.wrapping_add(1))
            }
        };
        match self.chunk_at(offset)? {
            Some(chunk) if chunk.header.serial != serial => {
                Err(Error::damaged(offset, "chunks are out of order"))
            }
            chunk => Ok(chunk),
        }
    }

    /// The first chunk of records from `offset` on.
    fn chunk_at(&self, mut offset: u64) -> Result<Option<ChunkPlace>, Error> {
        loop {
            match self.any_chunk_at(offset)? {
                Some(chunk) if chunk.header.holds_data() => offset = chunk.end(),
                other => return Ok(other),
            }
        }
    }

    /// The chunk at `offset`, or `None` at the end of the file.
    pub(crate) fn any_chunk_at(&self, offset: u64) -> Result<Option<ChunkPlace>, Error> {
        if offset.saturating_add(CHUNK_HEADER_BYTES as u64)
            > self.header[Field::Length].min(self.file_size)
        {
            return Ok(None);
        }
        let mut bytes = [0; CHUNK_HEADER_BYTES];
        sys::read_at(&self.file, &mut bytes, offset)?;
        let header = ChunkHeader::from_bytes(&bytes)
            .ok_or_else(|| Error::damaged(offset, "bad chunk header"))?;
        Ok(Some(ChunkPlace { offset, header }))
    }

    /// Whether the file lacks some of the chunk's records.
    pub(crate) fn cuts(&self, chunk: &ChunkPlace) -> bool {
        let used = if self.is_packed() { chunk.header.stored } else { chunk.header.written };
        !self.live && chunk.body() + u64::from(used) > self.file_size
    }

    /// Adds to `records` what the chunk has beyond them.
    pub(crate) fn read_records(
        &self,
        chunk: &ChunkPlace,
        records: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let ChunkHeader { stored, committed, written, .. } = chunk.header;
        let size = if self.live { committed } else { written } as usize;

        if !self.is_packed() {
            if size > stored as usize {
                return Err(Error::damaged(
                    chunk.offset,
                    "more records than the chunk has room for",
                ));
            }
            let known = records.len();
            records.resize(size.min(self.present(chunk)).max(known), 0);
            return Ok(sys::read_at(
                &self.file,
                &mut records[known..],
                chunk.body() + known as u64,
            )?);
        }
        let packed = self.packed_records(chunk)?;
        records.reserve(size);
        if !self.cuts(chunk) {
            return chunk.unpack(&packed, records);
        }
        // The blocks before the cut are good; the error is about the rest.
        _ = zstd::Decoder::with_buffer(&packed[..])?.take(size as u64).read_to_end(records);
        Ok(())
    }

    /// The most bytes that [`Trace::read_records`] can give.
    pub(super) fn most_records(&self, chunk: &ChunkPlace) -> usize {
        let written = chunk.header.written as usize;
        if self.is_packed() { written } else { written.min(self.present(chunk)) }
    }

    /// How many of the chunk's stored bytes the file has.
    fn present(&self, chunk: &ChunkPlace) -> usize {
        self.file_size.saturating_sub(chunk.body()).min(chunk.header.stored.into()) as usize
    }

    pub(super) fn packed_records(&self, chunk: &ChunkPlace) -> Result<Vec<u8>, Error> {
        let mut packed = vec![0; self.present(chunk)];
        sys::read_at(&self.file, &mut packed, chunk.body())?;
        Ok(packed)
    }
}

/// Calls refer to their functions for good, so each distinct description is parsed once and kept.
fn intern(description: Vec<u8>) -> Result<&'static Api, Error> {
    static KNOWN: Mutex<Vec<(Vec<u8>, &'static Api)>> = Mutex::new(Vec::new());
    if description == cltap_api::DESCRIPTION.as_bytes() {
        return Ok(cltap_api::builtin());
    }
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, api)) = known.iter().find(|entry| entry.0 == description) {
        return Ok(api);
    }
    let api = Api::parse(&String::from_utf8_lossy(&description)).map_err(|cause| {
        Error::damaged(HEADER_BYTES as u64, format!("function descriptions, {cause}"))
    })?;
    let api = &*Box::leak(Box::new(api));
    known.push((description, api));
    Ok(api)
}
