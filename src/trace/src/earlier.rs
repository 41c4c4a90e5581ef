//! What is kept of the part of a trace that was dropped: live objects, pending commands, findings.
//! The encoding is positional, as for every note.

use cltap_api::{Image, Kind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    /// The last call that was dropped, and how many of the program's calls there were.
    pub seq: u64,
    pub calls: u64,
    pub threads: u32,
    pub exiting: Option<(u32, u64)>,
    pub has_unknown_function: bool,
    /// The highest number so far of each kind.
    pub numbered: Vec<(Kind, u64)>,
    /// Each after its context and its parent.
    pub objects: Vec<Object>,
    /// Oldest first.
    pub commands: Vec<Command>,
    /// There was no room for some live objects or commands.
    pub partial: bool,
    pub findings: Vec<Finding>,
}

/// `mem#12`.
pub type Name = (Kind, u64);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub seq: u64,
    pub thread: u32,
    /// Its position in the trace's description.
    pub function: u32,
    pub caller: u64,
    pub stack: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    pub name: Name,
    pub address: u64,
    pub created: Option<Call>,
    pub released: Option<Call>,
    pub references: u32,
    pub holders: u32,
    pub context: Option<Name>,
    pub parent: Option<Name>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Detail {
    None,
    Context {
        devices: Vec<Name>,
    },
    Queue {
        out_of_order: bool,
        flushed_through: u64,
    },
    /// A surface is its resource and its part; the rest follows from the creating function.
    Mem {
        flags: u64,
        size: Option<u64>,
        host_ptr: u64,
        offset: u64,
        row_pitch: u64,
        image: Option<Image>,
        surface: Option<(u64, u64)>,
    },
    Kernel {
        name: Option<String>,
        args: Vec<Option<(Call, Option<Name>)>>,
    },
    Event {
        status: Option<i32>,
    },
    Semaphore,
    CommandBuffer {
        held: Vec<Name>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub call: Call,
    pub enqueued_at: u64,
    pub queue: Option<Name>,
    pub event: Option<Name>,
    pub kernel: Option<Name>,
    pub status: Option<i32>,
    pub follows_all: bool,
    pub returned: bool,
    /// The calls that made the commands in its wait list.
    pub waits: Vec<u64>,
    pub held: Vec<Name>,
    pub ticket: Option<u64>,
    pub unblocked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    /// 0 for a note, 1 for a warning, 2 for an error.
    pub severity: u8,
    /// Where it is, for repeats to fold into it.
    pub caller: u64,
    pub kernel: Option<String>,
    pub count: u64,
    pub message: String,
    pub cause: String,
    pub advice: Option<String>,
    pub fixes: Vec<String>,
    pub evidence: Vec<(Call, String)>,
    pub remarks: Vec<String>,
}
