//! A copy of a reader that is small enough to keep thousands of.

use super::Reader;
use super::thread::Thread;
use crate::{Call, Error};

/// Unlike one from a [`crate::Bookmark`], a reader from this makes exactly the steps that the
/// original would, so a copy of the model can go on with it.
pub struct Paused {
    /// Without its threads' records, which are read again.
    reader: Reader,
    lengths: Vec<usize>,
}

impl Reader {
    pub fn pause(&self) -> Paused {
        let mut reader = self.clone();
        let unload = |thread: &mut Thread| std::mem::take(&mut thread.records).len();
        Paused { lengths: reader.threads.iter_mut().map(unload).collect(), reader }
    }

    /// Roughly the bytes that [`Reader::pause`] would take.
    pub fn paused_size(&self) -> usize {
        let calls = self.threads.iter().flat_map(|thread| &thread.calls).map(Call::footprint);
        size_of_val(&self.threads[..]) + calls.sum::<usize>() + self.shared.stack_tops.len() * 32
    }
}

impl Paused {
    /// A reader from this place on. That of a live trace also gets what has been written since.
    pub fn resume(&self) -> Result<Reader, Error> {
        let mut reader = self.reader.clone();
        let trace = &reader.trace;
        let is_live = reader.trace.is_live();
        for (thread, &length) in reader.threads.iter_mut().zip(&self.lengths).filter(|t| *t.1 > 0) {
            trace.read_records(&thread.chunk, &mut thread.records)?;
            thread.records.resize(length, 0);
            if is_live {
                // Had it been dropped meanwhile, its header would have gone first.
                trace.marked_chunk(thread.chunk.mark()).map_err(|error| trace.blame(error))?;
            }
        }
        if is_live {
            reader.catch_up(false)?;
        }
        Ok(reader)
    }
}
