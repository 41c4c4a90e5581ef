//! Fetches captured bytes by reference.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::{ChunkPlace, Trace};
use crate::layout::{Field, MAX_DATA_CHUNK_BYTES};
use crate::{Content, Error, expansion, sys};

/// Decompressed chunks that are kept, for the small pieces that lie side by side in them.
const KEPT_CHUNKS: usize = 4;

/// A trace's data chunks, as they were when it was opened.
pub struct Data {
    trace: Trace,
    /// In order of position.
    chunks: Vec<ChunkPlace>,
    unpacked: Mutex<VecDeque<(u64, Arc<Vec<u8>>)>>,
    taken_out: Mutex<u64>,
}

impl Data {
    pub fn open(path: &Path) -> Result<Data, Error> {
        let trace = Trace::open(path)?;
        Ok(Data {
            chunks: trace.data_chunks()?,
            trace,
            unpacked: Mutex::default(),
            taken_out: Mutex::default(),
        })
    }

    /// Fills `bytes` with the content from `skip` bytes in.
    pub fn read(
        &self,
        content: &Content,
        mut skip: u64,
        mut bytes: &mut [u8],
    ) -> Result<(), Error> {
        for &(position, length) in &content.runs {
            let taken = length.saturating_sub(skip).min(bytes.len() as u64);
            if let Some(part) = bytes.split_off_mut(..taken as usize) {
                self.read_run(position.saturating_add(skip), part)?;
            }
            // Only the last run is not whole pieces. Many short ones would each unpack a chunk.
            if bytes.is_empty() || length == 0 || length % Content::PIECE as u64 != 0 {
                break;
            }
            skip = skip.saturating_sub(length);
        }
        if bytes.is_empty() { Ok(()) } else { Err(Error::MissingData) }
    }

    /// The whole content, which a caller expects to have `most` bytes at most.
    pub fn bytes(&self, content: &Content, most: u64) -> Result<Vec<u8>, Error> {
        self.check(content)?;
        let mut bytes = Vec::new();
        let too_large = || Error::Limit("the size of one piece of captured data");
        let size = usize::try_from(content.size()).ok().filter(|&size| size as u64 <= most);
        let size = size.ok_or_else(too_large)?;
        bytes.try_reserve_exact(size).map_err(|_| too_large())?;
        bytes.resize(size, 0);
        self.read(content, 0, &mut bytes).map(|()| bytes)
    }

    /// Refuses content that is not all there, before anyone makes room for it.
    pub fn check(&self, content: &Content) -> Result<(), Error> {
        let last = self.chunks.last().map(|chunk| chunk.header).unwrap_or_default();
        let end = last.start_ticks + u64::from(last.written);
        let is_whole = content.runs.iter().all(|run| run.0.saturating_add(run.1) <= end);
        if is_whole { Ok(()) } else { Err(Error::MissingData) }
    }

    /// [`Data::check`] for content that is about to be written out or worked through. It also
    /// refuses once all such content is more than a capture of this size refers to.
    pub fn take_out(&self, content: &Content) -> Result<(), Error> {
        self.check(content)?;
        let mut taken_out = self.taken_out.lock().unwrap_or_else(PoisonError::into_inner);
        *taken_out = taken_out.saturating_add(content.size());
        expansion::check_data(*taken_out, self.trace.file_size())
    }

    fn read_run(&self, mut position: u64, mut bytes: &mut [u8]) -> Result<(), Error> {
        while !bytes.is_empty() {
            let after = self.chunks.partition_point(|chunk| chunk.header.start_ticks <= position);
            let chunk = self.chunks[..after].last().ok_or(Error::MissingData)?;
            let inside = position - chunk.header.start_ticks;
            let length = u64::from(chunk.header.written).saturating_sub(inside);
            let part = bytes.split_off_mut(..length.min(bytes.len() as u64) as usize);
            let part = part.filter(|part| !part.is_empty()).ok_or(Error::MissingData)?;
            if self.trace.is_packed() {
                let whole = self.unpack(chunk)?;
                let stored = whole.get(inside as usize..inside as usize + part.len());
                part.copy_from_slice(stored.ok_or(Error::MissingData)?);
            } else if chunk.body() + inside + part.len() as u64 > self.trace.file_size() {
                return Err(Error::MissingData);
            } else {
                sys::read_at(&self.trace.file, part, chunk.body() + inside)?;
            }
            position = position.saturating_add(part.len() as u64);
        }
        Ok(())
    }

    fn unpack(&self, chunk: &ChunkPlace) -> Result<Arc<Vec<u8>>, Error> {
        let mut kept = self.unpacked.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, bytes)) = kept.iter().find(|entry| entry.0 == chunk.offset) {
            return Ok(bytes.clone());
        }
        let mut bytes = Vec::new();
        self.trace.read_records(chunk, &mut bytes)?;
        let bytes = Arc::new(bytes);
        kept.truncate(KEPT_CHUNKS - 1);
        kept.push_front((chunk.offset, bytes.clone()));
        Ok(bytes)
    }
}

impl Trace {
    pub(crate) fn data_chunks(&self) -> Result<Vec<ChunkPlace>, Error> {
        let mut offset = self.header[Field::FirstChunk];
        let mut chunks = Vec::new();
        let mut position = 0;
        // A capture never drops chunks, and those of a trace that has do not lie end to end.
        while !self.has_dropped()
            && let Some(chunk) = self.any_chunk_at(offset)?
        {
            let size = u64::from(chunk.header.written);
            if chunk.header.holds_data() && size > 0 {
                if chunk.header.start_ticks != position || size > MAX_DATA_CHUNK_BYTES {
                    return Err(Error::damaged(offset, "bad chunk of data"));
                }
                position += size;
                chunks.push(chunk);
            }
            offset = chunk.end();
        }
        Ok(chunks)
    }

    /// The room that captured bytes take, before compression.
    pub fn data_bytes(&self) -> Result<u64, Error> {
        Ok(self.data_chunks()?.iter().map(|chunk| u64::from(chunk.header.written)).sum())
    }
}
