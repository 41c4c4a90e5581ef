//! What is kept of the part of a trace that was dropped: live objects, pending commands, findings.
//! The encoding is positional, as for every note.

use cltap_api::{Extent, Image, Kind};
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

/// What [`Earlier`] has no field for. Checkpoints of cltap 0.1 lack it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    /// The live objects that there was no room for.
    pub left_out: Vec<Pile>,
    /// How many findings there was no room for.
    pub lost_findings: u64,
    /// One for each of [`Earlier::findings`].
    pub sorts: Vec<Option<Sort>>,
    /// Likewise: equal for findings that say the same. It outlasts their text, which `strip` removes.
    pub wordings: Vec<u64>,
}

/// Tells apart the findings of one hazard at one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sort {
    /// As in [`Call`].
    pub function: u32,
    /// The hazard's own distinction, such as an error code.
    pub detail: u64,
}

/// The unreleased objects of one kind from one call site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pile {
    pub first: Name,
    pub first_call: Call,
    pub last_call: u64,
    pub objects: u64,
    pub bytes: u64,
    /// The size of each, if they all have the same.
    pub bytes_each: Option<u64>,
    /// The program holds more than one reference to some.
    pub is_retained: bool,
    /// There may be more than `objects`: some calls could not be matched with their objects.
    pub is_lower_bound: bool,
}

/// Something that a hazard must know of dropped calls to judge later ones. Memory objects and
/// allocations go by their addresses. Add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    /// A map that has not been unmapped. `extent` is within the object that owns the bytes.
    Mapped { object: (Kind, u64), call: Call, extent: Extent, pointer: u64, is_writable: bool },
    /// A memory object began without data, and only bytes in this range may have been written.
    Blank { mem: u64, written: (u64, u64) },
    /// The latest call that wrapped, acquired or handed back a shared object.
    Shared { mem: u64, changed_by: Call },
    /// A memory object on the program's own memory, and the first command that used it.
    OnHostMemory { mem: u64, first_use: Option<Call> },
    /// A surface, as in [`Detail::Mem`], whose memory object has been released.
    ReleasedSurface {
        surface: (u64, u64),
        name: Name,
        wrapped: Call,
        released: Call,
        was_held: bool,
    },
    /// `work` is the process's so far.
    Streak { streak: Box<Streak>, work: Work },
}

/// Commands, counted from some point on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub commands: u64,
    pub launches: u64,
    pub downloads: u64,
}

/// The objects that one call site has made on one thread, and that the program has not come back to.
/// A round is a run of creations with no work between them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Streak {
    pub kind: Kind,
    /// The latest creation, and the number of the first.
    pub latest: Call,
    pub since: u64,
    pub objects: u64,
    pub bytes: u64,
    /// How many more have been used or released long after their round.
    pub returned: u64,
    /// The first calls of the latest rounds, oldest first.
    pub rounds: [u64; Streak::FRESH_ROUNDS],
    /// The most objects at the start of a round, and how often that has risen.
    pub peak: u64,
    pub steps: u64,
    /// Earlier streaks of the site show that this many steps are no leak.
    pub bar: u64,
    /// The process's work at `since`, at the last step, and at `latest`.
    pub first_work: Work,
    pub peak_work: Work,
    pub latest_work: Work,
}

impl Streak {
    /// An object of one of so many latest rounds is still in its first use.
    pub const FRESH_ROUNDS: usize = 4;

    pub fn new(kind: Kind, latest: Call) -> Streak {
        Streak {
            kind,
            latest,
            since: latest.seq,
            objects: 0,
            bytes: 0,
            returned: 0,
            rounds: [0; Streak::FRESH_ROUNDS],
            peak: 0,
            steps: 0,
            bar: 0,
            first_work: Work::default(),
            peak_work: Work::default(),
            latest_work: Work::default(),
        }
    }
}

impl Fact {
    /// The live object that it is about.
    pub fn object(&self) -> Option<(Kind, u64)> {
        match *self {
            Fact::Mapped { object, .. } => Some(object),
            Fact::Blank { mem, .. } | Fact::Shared { mem, .. } | Fact::OnHostMemory { mem, .. } => {
                Some((Kind::Mem, mem))
            }
            Fact::ReleasedSurface { .. } | Fact::Streak { .. } => None,
        }
    }
}
