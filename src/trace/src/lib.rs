//! The trace file: a crash-proof writer, and one reader for live, crashed and finished files.
//! `docs/trace-format.md` specifies the format.

pub mod answers;
mod bookmark;
mod call;
mod captured;
mod clock;
mod content;
pub mod earlier;
mod error;
mod expansion;
mod head_start;
mod layout;
pub mod note;
mod overwrite;
mod pack;
pub mod private;
pub mod python;
mod read;
mod rewrite;
pub mod sanitized;
mod sighting;
mod sys;
mod write;

pub use bookmark::Bookmark;
pub use call::{Arg, Call};
pub use captured::{Captured, Moment};
pub use clock::Clock;
pub use content::Content;
pub use error::Error;
pub use head_start::HeadStart;
pub use layout::{
    BY_CLTAP, Ending, FIRST_OWN_THREAD, FORMAT_VERSION, MAX_FRAMES, MAX_STACKS, STACK_MARK, Stop,
    is_trace,
};
pub use note::Note;
pub use overwrite::{Writing, may_write};
pub use pack::{Packed, pack};
pub use read::{Data, Paused, Reader, Step, Trace};
pub use rewrite::Rewriter;
pub use sighting::{Activity, Sighting, processor_time};
pub use sys::{NoCancellation, other_threads_were_killed};
pub use write::{Memory, Need, Outcome, Sink, Store, Stream};
