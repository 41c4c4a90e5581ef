//! Unpacks the next chunk on another thread while the one before it is being read.

use std::thread::{Builder, JoinHandle};

use super::{ChunkPlace, Trace};
use crate::Error;

/// A smaller chunk is unpacked in less time than a thread takes to start.
const MIN_BYTES: u32 = 128 << 10;

type Records = Result<Vec<u8>, Error>;

/// The offset of the chunk that is being unpacked, and the thread that does it.
#[derive(Default)]
pub struct Ahead(Option<(u64, JoinHandle<Records>)>);

impl Clone for Ahead {
    /// A copy of a reader unpacks its next chunk itself.
    fn clone(&self) -> Ahead {
        Ahead(None)
    }
}

impl Ahead {
    /// `None` where it does not pay or cannot be done, and the chunk is then read in its turn.
    pub fn start(trace: &Trace, chunk: ChunkPlace) -> Option<Ahead> {
        if !trace.is_packed() || trace.cuts(&chunk) || chunk.header.written < MIN_BYTES {
            return None;
        }
        let packed = trace.packed_records(&chunk).ok()?;
        let mut records = Vec::with_capacity(chunk.header.written as usize);
        let unpack = move || chunk.unpack(&packed, &mut records).map(|()| records);
        Some(Ahead(Some((chunk.offset, Builder::new().spawn(unpack).ok()?))))
    }

    /// The records of `chunk`, if that is the one.
    pub fn take(&mut self, chunk: &ChunkPlace) -> Option<Records> {
        let (_, thread) = self.0.take_if(|ahead| ahead.0 == chunk.offset)?;
        Some(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
