//! Writing. Each thread appends to its own chunk of a shared file mapping, so a record costs no
//! lock, allocation or system call, and is in the file the moment it is written.

mod arguments;
mod encoder;
mod file;
mod polls;
mod ring;
mod sink;
mod store;
mod stream;

pub use arguments::{Memory, Outcome};
pub(crate) use encoder::Encoder;
pub use ring::Need;
pub use sink::Sink;
pub use store::Store;
pub use stream::Stream;
