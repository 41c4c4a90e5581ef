//! Gives each download an event, to tell when `clFinish` has returned before the data is there, even
//! to a program that asks for none.

use cltap_api::{Function, Role, Use};
use cltap_core::call::{Call, Hook};
use cltap_core::state::commands::{Ticket, follow_by_ticket};
use cltap_core::state::{EventRequest, new_ticket, queue_handle};
use cltap_trace::Note;

pub struct Downloads;

impl Hook for Downloads {
    type Kept = EventRequest;

    fn wants(&self, function: &Function) -> bool {
        let brings_data = function.role == Role::Map || function.host_region(Use::Writes).is_some();
        function.enqueues && brings_data
    }

    fn before(&self, call: &mut Call<'_>) -> EventRequest {
        // The program's own events are always followed.
        if call.blocks() || call.event_is_programs() {
            return EventRequest::default();
        }
        EventRequest::new(call)
    }

    fn after(&self, call: &mut Call<'_>, request: EventRequest) {
        let Some(event) = request.take(call) else { return };
        let ticket = new_ticket();
        call.note(&Note::EventKept { ticket });
        follow_by_ticket(queue_handle(call), event, Ticket { ticket, is_timed: false });
    }
}
