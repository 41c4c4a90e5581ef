//! `--profile`: gives every command an event, and notes its device times once it has ended.
//!
//! The times are collected in batches, inside the program's own calls. They are noted as the device
//! gives them; readers put them on the host's axis.

mod hide;

use cltap_api::Function;
use cltap_core::call::{Call, Hook};
use cltap_core::state::commands::{Ticket, follow_by_ticket};
use cltap_core::state::{EventRequest, new_ticket, queue_handle};
use cltap_trace::Note;
pub use hide::Hide;

pub struct Profiler;

impl Hook for Profiler {
    type Kept = EventRequest;

    fn wants(&self, function: &Function) -> bool {
        function.enqueues && function.event.is_some()
    }

    fn before(&self, call: &mut Call<'_>) -> EventRequest {
        EventRequest::new(call)
    }

    fn after(&self, call: &mut Call<'_>, request: EventRequest) {
        let Some(event) = request.take(call) else { return };
        let ticket = new_ticket();
        call.note(&Note::Profiled { ticket });
        follow_by_ticket(queue_handle(call), event, Ticket { ticket, is_timed: true });
    }
}
