//! What several workarounds need, and nothing else does.

mod chain;
mod devices;
mod disguise;
pub mod extensions;
mod matches;
mod own_text;
mod say;
mod scratch;
pub mod staging;
mod transfers;
pub mod waits;

pub use chain::Chain;
pub use devices::device_matches;
pub use disguise::Disguises;
pub use matches::{name_unmatched_at_exit, note_match};
pub use own_text::OwnText;
pub use say::{cannot_apply, did, say_once};
pub use scratch::Scratch;
pub use transfers::{Direction, Pixels};
