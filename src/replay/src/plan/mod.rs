//! A capture as steps that can be taken again: by a replay, a reduction or a C program.
//!
//! Planning reads the trace twice. The first pass finds what a step must know of later ones, such
//! as how large a block of host memory is, and plans only the calls that bear on that. The second gives the steps one by one.

mod callbacks;
mod calls;
mod memory;
mod narrow;
mod notes;
mod older;
mod outputs;
mod planner;
mod special;
mod step;
mod uploads;
mod values;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cltap_model::Numbering;
use cltap_trace::note::Device;
use cltap_trace::{Content, Data, Ending};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub use self::memory::Block;
pub use self::older::Older;
pub use self::planner::Steps;
pub use self::step::*;
use crate::Result;
use crate::types::{Type, Types};

/// The most bytes of one transfer that are taken into memory at once.
pub const MAX_TRANSFER: u64 = 16 << 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    #[serde(with = "any_bytes")]
    pub path: PathBuf,
    /// The program's name, and the device of its first queue or context. Safe to print.
    pub program: String,
    pub device: Option<Device>,
    /// Steps name calls by position. Whatever users read or give has numbers.
    pub numbering: Numbering,
    /// No call has a higher number.
    pub last_number: u64,
    /// The first calls that listed platforms and devices, which a replay's own stand for; or 0.
    pub listings: [u64; 2],
    /// The host memory that calls use, in order of address.
    pub blocks: Vec<Block>,
    #[serde(skip)]
    pub ending: Option<Ending>,
    /// What a reader of the outcome should know.
    pub remarks: Vec<String>,
    /// It was recorded with `--verify`.
    pub is_verified: bool,
    pub longest_call_ns: u64,
    /// Some memory object starts with bytes that nothing has set.
    pub has_fresh_memory: bool,
    /// Names a function whose calls are not in the trace. They may explain any difference.
    pub lacks_calls: Option<String>,
    /// The first call of a callback's that needs another thread than the one that made it.
    pub adds_thread_at: Option<u64>,
    /// The host writes device USM, which only a CPU device allows.
    pub needs_cpu: bool,
    /// The calls with results that are not compared, because their data may not have been final.
    reads_in_doubt: std::collections::BTreeSet<u64>,
    /// The calls whose commands are settled before any replayed wait covers them.
    unawaited: FxHashSet<u64>,
    /// What whole objects held, by ticket.
    snapshots: FxHashMap<u64, Content>,
    #[serde(skip)]
    types: Arc<OnceLock<Types>>,
}

/// Serde refuses a path that is not UTF-8, but takes any `OsString`.
mod any_bytes {
    use super::*;

    pub fn serialize<S: serde::Serializer>(
        path: &Path,
        to: S,
    ) -> std::result::Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'a, D: serde::Deserializer<'a>>(
        from: D,
    ) -> std::result::Result<PathBuf, D::Error> {
        std::ffi::OsString::deserialize(from).map(Into::into)
    }
}

impl Plan {
    pub fn open(path: &Path) -> Result<Arc<Plan>> {
        let plan = Steps::new(path, None)?.survey()?;
        Ok(Arc::new(Plan { path: std::path::absolute(path)?, ..plan }))
    }

    pub fn steps(self: &Arc<Plan>) -> Result<Steps> {
        Steps::new(&self.path, Some(self.clone()))
    }

    pub fn data(&self) -> Result<Data> {
        Ok(Data::open(&self.path)?)
    }

    /// The number of the call at this position.
    pub fn number(&self, seq: u64) -> u64 {
        self.numbering.number(seq)
    }

    /// The first use reads the whole trace.
    pub(crate) fn types(&self) -> &Types {
        self.types.get_or_init(|| Types::of_capture(&self.path))
    }

    /// Of what the call `seq` gives from a buffer or an allocation.
    pub(crate) fn type_of(&self, seq: u64, origin: &Origin) -> Option<Type> {
        let object = origin.object.filter(|_| origin.image.is_none())?;
        self.types().after(seq, object, origin.extent?)
    }

    /// Names the reads that cannot be compared.
    pub fn describe_reads_in_doubt(&self) -> Option<String> {
        let first = self.number(*self.reads_in_doubt.first()?);
        let count = self.reads_in_doubt.len() as u64;
        Some(format!(
            "not compared: {}, from #{first} on, whose data may not have been final when a \
             callback, a later command or another thread showed the end",
            cltap_hazards::plural(count, "read")
        ))
    }

    pub fn has_snapshots(&self) -> bool {
        !self.snapshots.is_empty()
    }

    /// Whether the call's command needs an event for its [`Action::Settle`] to wait on.
    pub fn needs_event(&self, seq: u64) -> bool {
        self.unawaited.contains(&seq)
    }
}
