//! The data that memory objects are made from.

use cltap_api::cl::{CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_api::{Function, Kind, Role, arg, id};
use cltap_core::call::{Call, Hook};
use cltap_core::state::{initial_bytes, objects};
use cltap_trace::Captured;

use super::{Capture, missing, note};

pub struct Creations(pub &'static Capture);

impl Hook for Creations {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        function.makes(Kind::Mem)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.id() == id::clImportMemoryARM {
            missing("imported memory");
        } else if !call.driver_sizes_pixels() {
            self.note_initial_bytes(call);
        }
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let Some(made) = call.made() else { return };
        if call.driver_sizes_pixels() {
            self.note_initial_bytes(call);
        }
        if let Some(mem) = objects::mem(made.handle()).filter(|_| call.role() == Role::Wrap) {
            note(Captured::SharedBuffer { size: mem.size });
        }
    }
}

impl Creations {
    fn note_initial_bytes(&self, call: &Call<'_>) {
        let address = call.get(arg::host_ptr);
        let from_host = call.get(arg::flags) & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        if address != 0 && from_host && self.0.allocations.owner(address).is_none() {
            match initial_bytes(call) {
                Some(extent) => self.0.note_stored(extent),
                None => missing("an image of a format whose pixel size is unknown"),
            }
        }
    }
}
