//! Hostile traces, for the stress tests and for the fuzz targets in `fuzz/`.
//!
//! Changing a file's bytes mostly ends at a checksum or at a record that does not decode. So a trace
//! is taken apart into an [`Anatomy`], mutated there, and put together again with lengths and
//! checksums that fit.

mod anatomy;
mod assemble;
mod dissect;
pub mod exercise;
mod mutate;

pub use anatomy::{Anatomy, Item, Layer, Patch, Record, What};
pub use assemble::{Chunk, FIRST_CHUNK};
pub use mutate::{CLIMB, ESCAPE};
