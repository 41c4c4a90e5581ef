//! A place in a trace that reading can start from.

use serde::{Deserialize, Serialize};

use crate::call::Value;
use crate::{Call, Error, Note, expansion};

/// A checkpoint holds no more than this before compression.
const MAX_BYTES: usize = 256 << 20;

/// A trace that has dropped its oldest chunks holds one as its checkpoint, so the fields here are
/// part of the format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bookmark {
    /// The latest call that had been entered, and the time of the last record.
    pub(crate) seq: u64,
    pub(crate) ticks: u64,
    /// The latest chunk that had been opened; the next one follows from it.
    pub(crate) last: Option<ChunkMark>,
    pub(crate) threads: Vec<ThreadMark>,
    /// What a reader that starts here is told first, in place of all that came before.
    pub notes: Vec<Note>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ChunkMark {
    pub offset: u64,
    pub serial: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ThreadMark {
    pub number: u32,
    /// Those that it has not finished. The other fields are its place in the first.
    pub chunks: Vec<ChunkMark>,
    pub position: u32,
    pub recent: Vec<u64>,
    pub ticks: u64,
    pub next: Option<u64>,
    pub open_calls: Vec<OpenCall>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenCall {
    seq: u64,
    function: u32,
    caller: u64,
    stack: u32,
    start: u64,
    values: Vec<Value>,
    bytes: Vec<u8>,
}

impl OpenCall {
    pub fn new(call: &Call) -> OpenCall {
        let (Call { seq, caller, stack, start, values, bytes, .. }, function) =
            (call.clone(), call.function.id as u32);
        OpenCall { seq, function, caller, stack, start, values, bytes }
    }

    /// `None` unless it is a call that decoding could have given.
    pub fn restore(&self, api: &'static cltap_api::Api, thread: u32, slot: u32) -> Option<Call> {
        let OpenCall { seq, function, caller, stack, start, values, bytes } = self.clone();
        let function = api.functions.get(function as usize)?;
        // Lists form a tree: each value is in one at most, which comes before it. Depths count from 1.
        let (mut depths, mut unclaimed) = (vec![0_u8; values.len()], bytes.len());
        depths.get_mut(..function.params.len())?.fill(1);
        for (position, value) in values.iter().enumerate() {
            match *value {
                Value::Bytes(span) => {
                    unclaimed = unclaimed.checked_sub(bytes.get(span.range())?.len())?
                }
                Value::List(span) if depths[position] != 0 => {
                    let depth = depths[position].checked_add(1)?;
                    for item in depths.get_mut(span.range())? {
                        (std::mem::replace(item, depth) == 0).then_some(())?;
                    }
                    (span.range().start > position).then_some(())?;
                }
                _ => {}
            }
        }
        Some(Call { seq, thread, caller, stack, start, values, bytes, ..Call::new(function, slot) })
    }
}

impl Bookmark {
    /// The latest call that had been entered.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// The chunks up to `last` that are still needed.
    pub(crate) fn chunks(&mut self) -> impl Iterator<Item = &mut ChunkMark> {
        self.threads.iter_mut().flat_map(|thread| &mut thread.chunks).chain(&mut self.last)
    }

    /// Its length as a `u32`, then a Zstandard frame with a checksum.
    pub(crate) fn encode(&self) -> Option<Vec<u8>> {
        let plain = postcard::to_allocvec(self).ok().filter(|plain| plain.len() <= MAX_BYTES)?;
        let frame = crate::pack::compressor().ok()?.compress(&plain).ok()?;
        Some([&(frame.len() as u32).to_le_bytes(), &frame[..]].concat())
    }

    /// Its size before compression.
    pub(crate) fn plain_size(&self) -> u64 {
        postcard::experimental::serialized_size(self).unwrap_or(0) as u64
    }

    pub(crate) fn decode(frame: &[u8], offset: u64, file_size: u64) -> Result<Bookmark, Error> {
        let size = zstd::zstd_safe::get_frame_content_size(frame).ok().flatten().unwrap_or(0);
        expansion::check(size, file_size)?;
        let plain = zstd::bulk::decompress(frame, size.min(MAX_BYTES as u64) as usize)
            .map_err(|error| Error::damaged(offset, error))?;
        let bookmark: Bookmark =
            postcard::from_bytes(&plain).map_err(|error| Error::damaged(offset, error))?;
        if bookmark.seq > u64::MAX / 2 {
            Err(Error::damaged(offset, "bad checkpoint"))
        } else {
            Ok(bookmark)
        }
    }
}
