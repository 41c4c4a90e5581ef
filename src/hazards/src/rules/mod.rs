//! The catalogue. Each file holds one hazard's explanation, messages and check.

/// What a rule's file needs.
mod prelude {
    pub use cltap_api::{Kind, Role};
    pub use cltap_model::{CallRef, Change, Command, ObjectId, PerObject};
    pub use cltap_trace::earlier::Fact;
    pub use cltap_trace::{Call, Sighting};
    pub use rustc_hash::FxHashMap;

    pub use crate::Severity::{Error, Note, Warning};
    pub use crate::bearing::SURFACE;
    pub use crate::context::{Context, Fate, Site, View};
    pub use crate::earlier::Keeping;
    pub use crate::findings::Occurrence;
    pub use crate::hang::Hang;
    pub use crate::rule::{Hazard, Rule, Topic};
    pub use crate::stall::Stall;
    pub use crate::{Cause, Fault, Finding, Severity};
}

mod acquire_never_completes;
pub mod address_reuse;
mod barrier_divergence;
mod blocking_call_in_callback;
mod buffer_overrun;
mod call_after_teardown;
mod call_failed;
mod command_failed;
mod crash_in_call;
mod crash_outside_call;
pub mod cross_thread_release;
mod data_race;
mod dx9_adapter_type;
mod exit_with_work_pending;
mod extension_not_advertised;
mod freed_in_flight;
mod host_memory_changed;
mod host_pointer_overlap;
mod interop_device_mismatch;
mod interop_double_copy;
mod interop_state;
mod kernel_arg_race;
mod leak;
mod misaligned_access;
mod missing_flush;
mod nan_origin;
mod out_of_bounds;
mod pitch_mismatch;
mod read_only_written;
mod release_behind_user_event;
mod slow_interop;
mod stalled_command;
mod transfer_overrun;
mod uninitialised_read;
mod unordered_access;
mod use_after_fork;
mod use_after_release;
mod use_while_mapped;
mod wait_returned_early;
mod wrong_context;

pub static HAZARDS: &[&crate::Hazard] = &[
    &acquire_never_completes::HAZARD,
    &address_reuse::HAZARD,
    &barrier_divergence::HAZARD,
    &blocking_call_in_callback::HAZARD,
    &buffer_overrun::HAZARD,
    &call_after_teardown::HAZARD,
    &call_failed::HAZARD,
    &command_failed::HAZARD,
    &crash_in_call::HAZARD,
    &crash_outside_call::HAZARD,
    &cross_thread_release::HAZARD,
    &data_race::HAZARD,
    &dx9_adapter_type::HAZARD,
    &exit_with_work_pending::HAZARD,
    &extension_not_advertised::HAZARD,
    &freed_in_flight::HAZARD,
    &host_memory_changed::HAZARD,
    &host_pointer_overlap::HAZARD,
    &interop_device_mismatch::HAZARD,
    &interop_double_copy::HAZARD,
    &interop_state::HAZARD,
    &kernel_arg_race::HAZARD,
    &leak::HAZARD,
    &misaligned_access::HAZARD,
    &missing_flush::HAZARD,
    &nan_origin::HAZARD,
    &out_of_bounds::HAZARD,
    &pitch_mismatch::HAZARD,
    &read_only_written::HAZARD,
    &release_behind_user_event::HAZARD,
    &slow_interop::HAZARD,
    &stalled_command::HAZARD,
    &transfer_overrun::HAZARD,
    &uninitialised_read::HAZARD,
    &unordered_access::HAZARD,
    &use_after_fork::HAZARD,
    &use_after_release::HAZARD,
    &use_while_mapped::HAZARD,
    &wait_returned_early::HAZARD,
    &wrong_context::HAZARD,
];
