//! Reading. A [`Trace`] is the open file; a [`Reader`] merges its threads' records by time.

mod ahead;
mod data;
mod decoder;
mod descriptor;
mod effort;
mod paused;
mod reader;
mod resume;
mod thread;
mod trace;

pub use data::Data;
pub use paused::Paused;
pub use reader::{Reader, Step};
pub(crate) use trace::ChunkPlace;
pub use trace::Trace;
