//! Makes the last event of a [`super::Chain`] answer as the program's own command would.
//!
//! It needs the program's references to events counted, since the last release ends a disguise.

use cltap_api::cl::*;
use cltap_api::{Function, arg, id};
use cltap_core::call::{Alarm, Call, Hook, Object};
use cltap_core::state::Reference;
use cltap_core::state::objects::Tag;

#[derive(Clone)]
struct Disguise {
    command_type: u32,
    /// The command began with this event.
    first: Option<Reference>,
}

static DISGUISE: Tag<Disguise> = Tag::new();
static DISGUISED_EVENT: Alarm = Alarm::new();

/// For an event that is about to go to the program.
pub(super) fn disguise(event: Object<'_>, command_type: u32, first: Option<Reference>) {
    DISGUISE.put(event, Disguise { command_type, first });
    DISGUISED_EVENT.set(true);
}

pub struct Disguises;

impl Hook for Disguises {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        [id::clGetEventInfo, id::clGetEventProfilingInfo].contains(&function.id)
    }

    fn only_queries(&self, function: &Function) -> Option<&'static [u32]> {
        (function.id == id::clGetEventInfo).then_some(&[CL_EVENT_COMMAND_TYPE])
    }

    fn sleeps_until(&self, _: &Function) -> Option<&'static Alarm> {
        Some(&DISGUISED_EVENT)
    }

    fn after(&self, call: &mut Call<'_>, (): ()) {
        let name = call.get(arg::param_name);
        let is_time = (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_COMPLETE).contains(&name);
        if !(is_time || name == CL_EVENT_COMMAND_TYPE) || !call.succeeded() {
            return;
        }
        let Some(disguise) = DISGUISE.get(call.get(arg::event)) else { return };
        if !is_time {
            call.amend_answer(name, |_: u32| disguise.command_type);
        } else if let Some(first) = disguise.first
            && let Some(of_first) = first.object().profiling_info(name).value::<u64>()
        {
            // On NVIDIA's driver, the last command's end may lie before the first's start.
            let is_end = name > CL_PROFILING_COMMAND_START;
            call.amend_answer(
                name,
                |of_last| if is_end { of_first.max(of_last) } else { of_first },
            );
        }
    }
}
