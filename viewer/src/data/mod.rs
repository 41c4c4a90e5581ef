//! Memory objects' bytes, from a capture or a replay, and pictures of them.

mod blobs;
mod picture;
mod pieces;
mod pitches;
mod replay;

pub use blobs::{Blobs, Layout, Source};
pub use picture::{Picture, Viewport};
pub use pieces::{Piece, PieceFinder, Role};
pub use pitches::Pitches;
pub use replay::Replays;
#[cfg(test)]
pub use {picture::Survey, replay::ReplayOutcome};
