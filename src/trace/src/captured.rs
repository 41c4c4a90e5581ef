//! The notes that `--capture` adds. Extents count from address 0 of the traced process, and their
//! contents hold the rows with no gaps.

use cltap_api::Extent;
use serde::{Deserialize, Serialize};

use crate::Content;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Captured {
    /// What the program had put in host memory when it made this call.
    Stored {
        extent: Extent,
        content: Content,
    },
    /// What a command left in host memory: this call's, or the one with this ticket.
    Loaded {
        ticket: Option<u64>,
        extent: Extent,
        content: Content,
    },
    /// The command of this call is followed under a ticket, until it is `Over`.
    Awaited {
        ticket: u64,
    },
    Over {
        ticket: u64,
    },
    /// The IL or the next binary that this call passes, or that it asks for.
    Code {
        content: Content,
    },
    /// The files that this build includes, and where to look for them. Paths are relative.
    Headers {
        folders: Vec<String>,
        files: Vec<(String, Content)>,
    },
    /// A whole memory object is read around this call's command. A `Snapshot` may follow.
    Reading {
        ticket: u64,
        mem: u64,
        moment: Moment,
    },
    Snapshot {
        ticket: u64,
        content: Content,
    },
    /// The size of the shared buffer that this call wraps.
    SharedBuffer {
        size: u64,
    },
    /// This call depends on something that the capture lacks.
    Missing {
        what: String,
    },
    /// The read with this ticket has no `Loaded`, since its data may not have arrived when it was `Over`.
    InDoubt {
        ticket: u64,
    },
    /// For a new kernel of a program without a source: each argument's type as the driver names it,
    /// such as `const float*`. Empty if the driver does not tell.
    ArgumentTypes {
        kernel: u64,
        types: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    Before,
    After,
}

impl Captured {
    /// The bytes that it refers to, where it has one run of them.
    pub fn content(&self) -> Option<&Content> {
        match self {
            Captured::Stored { content, .. }
            | Captured::Loaded { content, .. }
            | Captured::Code { content }
            | Captured::Snapshot { content, .. } => Some(content),
            _ => None,
        }
    }
}
