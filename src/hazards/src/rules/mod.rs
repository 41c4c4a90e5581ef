//! The catalogue. Each file holds one hazard's explanation, messages and check.

/// What a rule's file needs.
mod prelude {
    pub use cltap_api::{Kind, Role};
    pub use cltap_model::{CallRef, Change, Command, ObjectId};
    pub use cltap_trace::Call;
    pub use rustc_hash::FxHashMap;

    pub use crate::Severity::{Error, Note, Warning};
    pub use crate::context::{Context, Fate, Site, View};
    pub use crate::findings::Ticket;
    pub use crate::rule::{Hazard, Rule, Topic};
    pub use crate::stall::Stall;
    pub use crate::{Finding, Severity};
}

mod acquire_never_completes;
mod address_reuse;
mod crash_in_call;
mod cross_thread_release;
mod host_memory_changed;
mod interop_device_mismatch;
mod pitch_mismatch;
mod stalled_command;
mod use_after_release;

pub static HAZARDS: &[&crate::Hazard] = &[
    &acquire_never_completes::HAZARD,
    &address_reuse::HAZARD,
    &crash_in_call::HAZARD,
    &cross_thread_release::HAZARD,
    &host_memory_changed::HAZARD,
    &interop_device_mismatch::HAZARD,
    &pitch_mismatch::HAZARD,
    &stalled_command::HAZARD,
    &use_after_release::HAZARD,
];
