//! What `--sanitize` notes. The encoding is positional, as for every note.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sanitized {
    /// The checks that are on, and the launches before this note. A process starts with one, and so
    /// does a checkpoint.
    Coverage(Coverage),
    /// A [`Place`] in the source that this call gives has this ticket.
    Source { ticket: u64 },
    /// This call launches its kernel with checks.
    Launched { ticket: u64 },
    /// This call launches its kernel as it is.
    Unchecked { kernel: String, why: Gap },
    /// It comes before its launch's [`Sanitized::Ended`].
    Fault(Box<Fault>),
    /// A launch's report has been read, or is lost. It was checked but for the gaps.
    Ended { ticket: u64, kernel: String, gaps: Vec<Gap> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checks {
    pub bounds: bool,
    pub races: bool,
    pub uninitialised: bool,
    pub nan: bool,
}

impl Checks {
    /// Each one's name for users, and its switch.
    pub fn by_name(&mut self) -> [(&'static str, &mut bool); 4] {
        let Checks { bounds, races, uninitialised, nan } = self;
        [("bounds", bounds), ("races", races), ("uninitialised", uninitialised), ("nan", nan)]
    }

    /// Of those that are on.
    pub fn names(mut self) -> Vec<&'static str> {
        self.by_name().into_iter().filter(|check| *check.1).map(|check| check.0).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub checks: Checks,
    pub launches: u64,
    /// The launches that were checked with no gap, and with some.
    pub checked: u64,
    pub partly_checked: u64,
    /// Those that run with checks, and whose reports have not been read.
    pub pending: u64,
    pub gaps: Vec<KernelGap>,
    /// Occurrences of gaps that there was no room to list.
    pub unlisted: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelGap {
    pub kernel: String,
    pub gap: Gap,
    pub launches: u64,
    /// Other checks did run in those launches.
    pub is_partial: bool,
}

/// Why a launch was not checked, or not in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    Binary,
    Il,
    /// Built-in kernels, and programs whose making cltap has not seen.
    NoSource,
    NoClang,
    /// What kept cltap from making a twin, such as a full disk.
    Trouble(String),
    /// With the first error.
    ClangRefused(String),
    DriverRefused(String),
    /// What the kernel uses.
    Unsupported(String),
    OldPlatform,
    CommandBuffer,
    /// Its twin was still to be built.
    InCallback,
    /// An argument is a buffer that the program has released, or that cltap has not seen being made.
    UnknownArgument,
    /// The driver's error for a launch with checks.
    LaunchRefused(i32),
    /// The launch failed, or its report could not be read.
    NoReport,
    NoRoomForRaces,
    NoRoomForUnset,
    TooManyBarriers,
    TooManyPlaces,
    /// The kernel gives memory to this function, whose accesses are not seen.
    UnknownFunction(String),
    /// The kernel used a pointer to memory that no argument names.
    OtherMemory,
    /// It had bad addresses while `bounds` was off.
    SkippedAccesses,
}

impl Gap {
    /// Its words, which may quote the source.
    pub fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Gap::Trouble(text)
            | Gap::ClangRefused(text)
            | Gap::DriverRefused(text)
            | Gap::Unsupported(text)
            | Gap::UnknownFunction(text) => Some(text),
            _ => None,
        }
    }
}

/// What went wrong at one place of one launch. The details are of the first work-item.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub ticket: u64,
    pub kernel: String,
    pub count: u64,
    pub place: Place,
    /// Its global id, with a number for each dimension of the launch.
    pub work_item: Vec<u64>,
    pub global_size: Vec<u64>,
    pub access: Access,
    /// The bytes that are accessed.
    pub size: u64,
    pub memory: Option<Memory>,
    pub problem: Problem,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The ticket of a [`Sanitized::Source`].
    pub source: u64,
    /// A header, or what `#line` has named.
    pub file: Option<String>,
    pub line: u32,
    /// The line, or a part of a long one.
    pub text: String,
    /// The first character of `text` that does the access, and how many do.
    pub mark: Option<(u32, u32)>,
    /// The access with its macros expanded.
    pub expression: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Read,
    Write,
    /// A read and a write, as by `+=`.
    Update,
    AtomicRead,
    AtomicWrite,
    AtomicUpdate,
}

impl Access {
    pub fn reads(self) -> bool {
        !matches!(self, Access::Write | Access::AtomicWrite)
    }

    pub fn writes(self) -> bool {
        !matches!(self, Access::Read | Access::AtomicRead)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Access::AtomicRead | Access::AtomicWrite | Access::AtomicUpdate)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Space {
    Global,
    Constant,
    Local,
    Private,
    Generic,
}

/// A kernel's argument or variable, or an allocation that it has a stored pointer to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// In the source; empty for such an allocation.
    pub name: String,
    pub space: Space,
    pub argument: Option<u32>,
    /// Where such an allocation starts, or 0.
    pub address: u64,
    /// In bytes, where the check has looked at it.
    pub size: Option<u64>,
}

/// Offsets are in bytes from the memory's start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Problem {
    Outside {
        offset: i64,
    },
    /// The address is in nothing that the kernel was given.
    Wild {
        address: u64,
    },
    Null,
    BadIndex {
        index: i64,
        length: u64,
    },
    OutsideImage {
        pixel: Vec<i64>,
        size: Vec<u64>,
    },
    Misaligned {
        offset: i64,
        alignment: u64,
    },
    Race(Race),
    Divergence(Divergence),
    Unset {
        offset: u64,
    },
    NotFinite {
        offset: u64,
        is_nan: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Race {
    pub offset: u64,
    pub other: Option<(Place, Access)>,
    pub other_work_item: Option<Vec<u64>>,
    pub between: Between,
    /// The other access names the same bytes by this argument.
    pub alias: Option<String>,
    /// The kernel has atomics or sub-group barriers that may put the two in order.
    pub may_be_ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Between {
    WorkItems,
    /// Work-items with a barrier between them, which lacks the fence for this memory.
    Unfenced,
    WorkGroups,
}

/// The fault's place is a barrier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Divergence {
    /// Another work-item of the group has ended without it.
    Ended,
    /// Another waits at this barrier instead.
    OtherBarrier(Place),
    /// This condition decides who gets there, and differs within the group.
    Condition(Place),
}
