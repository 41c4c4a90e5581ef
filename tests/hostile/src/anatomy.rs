//! A trace as parts that can be changed one by one.

use cltap_trace::{Bookmark, Note};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Anatomy {
    pub is_packed: bool,
    /// The header's word for how the process ended.
    pub ending: u64,
    pub checkpoint: Option<Bookmark>,
    pub records: Vec<Record>,
    /// The start of the captured bytes; zeros follow, up to `data_size`.
    pub data: Vec<u8>,
    pub data_size: u32,
    pub patches: Vec<Patch>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub thread: u32,
    pub elapsed: u32,
    pub what: What,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum What {
    /// A record's `op` and its body.
    Call(u64, Vec<Item>),
    Note(Note),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Item {
    Number(u64),
    Word(u64),
    Bytes(Vec<u8>),
    Text(String),
    List(Vec<Item>),
    /// Items with no count before them, such as a struct's fields.
    Fields(Vec<Item>),
    /// A poll's count or span.
    Tally(u32),
}

/// Where a patch applies: to the file, or to a part before it is compressed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Layer {
    Header,
    Description,
    ChunkHeaders,
    Records,
    Checkpoint,
    /// All that follows the description.
    Stored,
    /// The file ends here.
    Cut,
}

/// Overwrites bytes. The place counts modulo the layer's size.
#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    pub layer: Layer,
    pub place: u32,
    pub bytes: Vec<u8>,
}

impl Anatomy {
    /// The form in a fuzzer's corpus.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).unwrap()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Anatomy> {
        postcard::from_bytes(bytes).ok()
    }
}
