//! Where things are in a trace file: what writer and reader must agree on.

use std::time::Duration;

pub const FORMAT_VERSION: u64 = 4;
pub const MAGIC: [u8; 8] = *b"\x89CLTAP\r\n";

/// Whether a file that begins with these bytes is a trace.
pub fn is_trace(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

/// The file header's little-endian 64-bit words, in order.
#[derive(Clone, Copy)]
pub enum Field {
    Magic,
    Version,
    Packed,
    PointerWidth,
    Pid,
    DescriptionBytes,
    FirstChunk,
    Length,
    Clock,
    StartTicks,
    StartMonotonicNs,
    StartUnixNs,
    /// The bits of an `f64`.
    NsPerTick,
    Stop,
    StopTicks,
    Ending,
    /// The offset of the checkpoint, or 0; and how many there have been.
    Checkpoint,
    Checkpoints,
    /// 1 if a run's process wrote this beside the trace that has the run's own name.
    Beside,
    /// These three are a [`crate::Sighting`].
    SeenNs,
    OverdueNs,
    Activity,
}

pub const HEADER_BYTES: usize = 192;

#[derive(Clone, Default)]
pub struct Header(pub [u64; HEADER_BYTES / 8]);

impl Header {
    pub fn from_bytes(bytes: &[u8; HEADER_BYTES]) -> Header {
        let words = bytes.as_chunks().0;
        Header(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|word| word.to_le_bytes()).collect()
    }
}

impl std::ops::Index<Field> for Header {
    type Output = u64;
    fn index(&self, field: Field) -> &u64 {
        &self.0[field as usize]
    }
}

impl std::ops::IndexMut<Field> for Header {
    fn index_mut(&mut self, field: Field) -> &mut u64 {
        &mut self.0[field as usize]
    }
}

/// Why recording stopped while the program ran on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    SizeLimit = 1,
    WriteFailed = 2,
    Fault = 3,
}

impl Stop {
    pub(crate) fn from_word(word: u64) -> Option<Stop> {
        [Stop::SizeLimit, Stop::WriteFailed, Stop::Fault].into_iter().find(|&s| s as u64 == word)
    }
}

/// How the traced process ended, as its launcher saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// By a signal as Linux numbers them, or by an exception with this code on Windows.
    Signaled(i32),
    /// `--on-stall kill` ended it.
    KilledForStall,
    /// It became another program, by `exec`.
    Replaced,
}

impl From<std::process::ExitStatus> for Ending {
    fn from(status: std::process::ExitStatus) -> Ending {
        crate::sys::ending(status)
    }
}

impl Ending {
    /// Windows ends a process with the code of the exception that nothing handled.
    pub fn from_windows_status(status: i32) -> Ending {
        const CPP_EXCEPTION: u32 = 0xE06D_7363;
        match status as u32 {
            0x8000_0001..=0x8000_0004 | 0xC000_0001..=0xC000_FFFF | CPP_EXCEPTION => {
                Ending::Signaled(status)
            }
            _ => Ending::Exited(status),
        }
    }

    /// What a shell's exit status says of the program that it ran.
    pub fn from_shell_status(status: i32) -> Ending {
        match status {
            129..=192 if cfg!(unix) => Ending::Signaled(status - 128),
            _ => Ending::from_windows_status(status),
        }
    }

    /// The exit status as a shell gives it, if the process ended by itself.
    pub fn shell_status(self) -> Option<i32> {
        match self {
            Ending::Signaled(signal @ 0..128) => Some(128 + signal),
            Ending::Exited(status) | Ending::Signaled(status) => Some(status),
            Ending::KilledForStall | Ending::Replaced => None,
        }
    }

    pub(crate) fn to_word(self) -> u64 {
        let (kind, code) = match self {
            Ending::Exited(code) => (1, code),
            Ending::Signaled(signal) => (2, signal),
            Ending::KilledForStall => (3, 0),
            Ending::Replaced => (4, 0),
        };
        kind << 32 | u64::from(code as u32)
    }

    pub(crate) fn from_word(word: u64) -> Option<Ending> {
        let code = word as i32;
        [Ending::Exited(code), Ending::Signaled(code), Ending::KilledForStall, Ending::Replaced]
            .into_iter()
            .find(|ending| ending.to_word() == word)
    }
}

pub const CHUNK_HEADER_BYTES: usize = 48;
/// No record spans chunks, so this is also the limit on a record.
pub const MAX_CHUNK_BYTES: usize = 64 << 20;
/// A reader unpacks a whole chunk for the least piece of data in it.
pub const MAX_DATA_CHUNK_BYTES: u64 = 4 << 20;

/// What precedes one thread's run of records.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChunkHeader {
    pub thread: u32,
    /// Bytes that follow in the file.
    pub stored: u32,
    /// Bytes of records that will not change.
    pub committed: u32,
    /// Also counts a call's entry that is not committed yet. It holds once the process is gone.
    pub written: u32,
    /// No record will be added.
    pub closed: bool,
    pub start_ticks: u64,
    /// Counts the chunks of records from 1.
    pub serial: u64,
    /// The next chunk's offset; 0 if it follows directly.
    pub next: u64,
}

impl ChunkHeader {
    /// First, so that a reader who sees it set goes on to see the final lengths.
    pub const CLOSED_AT: usize = 8;
    pub const COMMITTED_AT: usize = 12;
    pub const WRITTEN_AT: usize = 16;
    pub const NEXT_AT: usize = 40;
    /// In `next`: there is none yet.
    pub const LAST: u64 = u64::MAX;
    const MARK: u32 = u32::from_le_bytes(*b"CHNK");

    /// A chunk of captured bytes: `written` of them, from the position in `start_ticks` on.
    pub fn holds_data(&self) -> bool {
        self.thread == DATA_THREAD
    }

    pub fn to_bytes(self) -> [u8; CHUNK_HEADER_BYTES] {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let words = [
            pair(self.thread, self.stored),
            pair(self.closed.into(), self.committed),
            pair(self.written, Self::MARK),
            self.start_ticks,
            self.serial,
            self.next,
        ];
        std::array::from_fn(|index| words[index / 8].to_le_bytes()[index % 8])
    }

    pub fn from_bytes(bytes: &[u8; CHUNK_HEADER_BYTES]) -> Option<ChunkHeader> {
        let [thread, stored, closed, committed, written, mark] =
            std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]));
        let [_, _, _, start_ticks, serial, next] =
            std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        let fits = stored.max(committed).max(written) as usize <= MAX_CHUNK_BYTES;
        let header = ChunkHeader {
            thread,
            stored,
            committed,
            written,
            closed: closed != 0,
            start_ticks,
            serial,
            next,
        };
        (mark == Self::MARK && fits).then_some(header)
    }
}

/// In place of a thread, marks a data chunk.
pub const DATA_THREAD: u32 = 0;
/// Threads of the program count from 1, and the library's own from here.
pub const FIRST_OWN_THREAD: u32 = 1 << 31;
/// The caller of a call that cltap made itself, for a workaround.
pub const BY_CLTAP: u64 = u64::MAX;
/// A caller with these upper 32 bits has the number of a noted stack in its lower ones.
pub const STACK_MARK: u64 = 1 << 63;
/// Past this many stacks, a call with a new one has only its caller.
pub const MAX_STACKS: u32 = 1 << 18;
/// A deeper stack loses its outermost frames.
pub const MAX_FRAMES: usize = 128;

/// The number that opens a record.
pub mod op {
    pub const EXIT_OK: u64 = 0;
    pub const EXIT: u64 = 1;
    /// An exit followed by a count of identical calls and the ticks that they span.
    pub const EXIT_POLL: u64 = 2;
    pub const NOTE: u64 = 3;
    /// The thread's open calls will never return: the program jumped out of them.
    pub const ABANDON: u64 = 4;
    /// The same for its innermost one alone, which an exception or a cancellation has left.
    pub const UNWIND: u64 = 5;
    /// Plus the function's id.
    pub const ENTER: u64 = 8;
}

/// The number that opens what a pointer points to.
pub mod tag {
    pub const NULL: u64 = 0;
    /// The memory was not read; its address follows.
    pub const UNREAD: u64 = 1;
    /// Plus the number of items.
    pub const ITEMS: u64 = 2;
}

/// A run of polls is updated in place for this long at most.
pub const POLL_RUN: Duration = Duration::from_millis(250);
/// A reader of a live trace stays this far behind, where runs of polls are final.
pub const LIVE_LAG: Duration = Duration::from_millis(300);

/// Addresses that a chunk has seen lately, so that most take one byte: their slot.
#[derive(Clone)]
pub struct RecentWords(pub [u64; 128]);

impl RecentWords {
    pub const EMPTY: RecentWords = RecentWords([0; 128]);
    /// Eight bytes follow, and take their slot.
    pub const REMEMBER: u8 = 0x80;
    /// Eight bytes follow, and leave the table alone.
    pub const LITERAL: u8 = 0x81;

    #[inline(always)]
    pub fn slot(word: u64) -> usize {
        (word.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 57) as usize
    }
}
