//! Compresses a live trace's closed chunks, so that little is left to do once its process has ended.

use rustc_hash::FxHashMap;

use crate::pack::{compress_chunk, compressor};
use crate::read::ChunkPlace;
use crate::{Error, Trace};

/// Smaller chunks are those of threads that have done little, of which there may be thousands.
const MIN_CHUNK_BYTES: u32 = 16 << 10;
/// One step of work compresses about this much.
const STEP_BYTES: usize = 1 << 20;

/// The chunks are kept in memory: on disk, they would take room that the recording may need.
#[derive(Default)]
pub struct HeadStart {
    last: Option<ChunkPlace>,
    waiting: Vec<ChunkPlace>,
    packed: FxHashMap<Key, Vec<u8>>,
    bytes: usize,
    has_stopped: bool,
}

/// Tells a chunk's contents from all others, also in another trace.
type Key = (u64, u64, u32);

fn key(chunk: &ChunkPlace) -> Key {
    (chunk.header.serial, chunk.header.start_ticks, chunk.header.written)
}

impl HeadStart {
    /// Does a step of the work, unless it holds `most_bytes` already. Gives whether there is more.
    pub fn work(&mut self, trace: &Trace, most_bytes: usize) -> bool {
        if self.has_stopped || self.bytes >= most_bytes {
            return false;
        }
        // Whatever is wrong shows again when the trace is packed.
        let stepped = (!trace.has_dropped()).then(|| self.step(trace).ok()).flatten();
        if stepped.is_none() {
            *self = HeadStart { has_stopped: true, ..HeadStart::default() };
        }
        stepped.unwrap_or(false)
    }

    fn step(&mut self, trace: &Trace) -> Result<bool, Error> {
        while let Some(chunk) = trace.chunk_after(self.last.as_ref())? {
            self.waiting.extend((chunk.header.stored >= MIN_CHUNK_BYTES).then_some(chunk));
            self.last = Some(chunk);
        }
        let (mut compressor, mut records, mut read) = (compressor()?, Vec::new(), 0);
        for position in (0..self.waiting.len()).rev() {
            let chunk = trace.marked_chunk(self.waiting[position].mark())?;
            if read >= STEP_BYTES {
                return Ok(true);
            } else if chunk.header.closed && chunk.header.committed == chunk.header.written {
                let mut packed = compress_chunk(trace, &chunk, &mut compressor, &mut records)?;
                // Had it been dropped meanwhile, its header would have gone first.
                trace.marked_chunk(chunk.mark())?;
                packed.shrink_to_fit();
                (read, self.bytes) = (read + records.len(), self.bytes + packed.len());
                self.packed.insert(key(&chunk), packed);
                self.waiting.swap_remove(position);
            }
        }
        Ok(false)
    }

    /// The bytes that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn take(&mut self, chunk: &ChunkPlace) -> Option<Vec<u8>> {
        self.packed.remove(&key(chunk))
    }
}
