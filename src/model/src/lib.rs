//! Objects, lifetimes, commands and their ordering, rebuilt from a trace.
//!
//! A [`Model`] takes a reader's steps one by one and tells an [`Observer`] of each [`Change`] as it
//! happens. It keeps live objects and pending commands, so its size does not follow the trace's
//! length. A creation takes effect when it returns, a release and an enqueue when they are entered:
//! any other order would invent hazards between threads.

#![forbid(unsafe_code)]

mod access;
mod addresses;
mod apply;
pub mod build_log;
mod change;
mod checked;
mod command;
mod facts;
mod frame;
mod maps;
pub mod new_image;
mod numbering;
mod object;
mod objects;
mod order;
mod per_object;
mod program;
mod sharing;
pub mod show;
mod start_up;
mod summarize;
mod symbols;

pub use access::Access;
pub use apply::{frees_memory, maps_for_writing};
pub use change::{CallRef, Change, Finish, Observer};
pub use checked::{Checked, CheckedLaunch};
pub use command::{Command, CommandId, Commands};
pub use frame::{Frame, Handle};
pub use maps::{Map, Maps, Pairing};
pub use numbering::Numbering;
pub use object::{Detail, Event, Kernel, KernelArg, Mem, Object, ObjectId, Queue, Surface};
pub use objects::Objects;
pub use per_object::PerObject;
pub use program::Program;
pub use sharing::{Shared, Sharing};
pub use start_up::{DriverStart, StartUp};
pub use symbols::{Place, Symbols};

#[derive(Clone, Default)]
pub struct Model {
    pub objects: Objects,
    pub commands: Commands,
    pub program: Program,
    pub maps: Maps,
    pub sharing: Sharing,
    pub checked: Checked,
    pub numbering: Numbering,
    pub start_up: StartUp,
    frames: frame::Frames,
    /// The latest call entered.
    seq: u64,
    /// Counts the times that completion has been spread to earlier commands.
    sweep: u64,
    /// A sweep's lists of commands to visit and to finish, kept for their buffers.
    unvisited: Vec<CommandId>,
    over: Vec<CommandId>,
}

impl Model {
    /// Roughly the bytes that a copy takes.
    pub fn footprint(&self) -> usize {
        self.objects.footprint()
            + self.commands.footprint()
            + self.program.footprint()
            + self.maps.footprint()
            + self.sharing.footprint()
            + self.checked.footprint()
            + self.numbering.footprint()
    }
}
