//! Whether the program gets over a failure, judged by what its thread does next.

use cltap_api::cl::CL_MAP_READ;
use cltap_api::{Kind, Role, Use};
use cltap_model::ObjectId;
use cltap_trace::Call;

use crate::context::View;
use crate::findings::is_query;

/// Calls of any thread after which a failure is taken to be over.
const PATIENCE: u32 = 1 << 16;

/// What has followed the latest failure that is no sequel of another.
pub struct Aftermath {
    thread: u32,
    function: usize,
    is_query: bool,
    patience: u32,
    /// The thread has done further work.
    pub went_on: bool,
    /// It has released something.
    pub tidied_up: bool,
    /// Until the next launch: the arguments of one that was refused, or none if its kernel is unknown.
    unwritten: Option<Vec<ObjectId>>,
}

impl Aftermath {
    pub fn of(view: View<'_>, call: &Call) -> Aftermath {
        let mut aftermath = Aftermath {
            thread: call.thread,
            function: call.function.id,
            is_query: is_query(&call.function.name),
            patience: PATIENCE,
            went_on: false,
            tidied_up: false,
            unwritten: None,
        };
        aftermath.failed_again(view, call);
        aftermath
    }

    /// Whether `call`, which has failed, is better taken as part of this than as a new failure.
    pub fn includes(&self, call: &Call, is_sequel: bool) -> bool {
        // A program that is giving up may ask for logs and names in vain.
        let is_aside = !self.went_on && !self.is_query && is_query(&call.function.name);
        let is_probe = self.is_query && self.went_on;
        call.thread == self.thread && (is_aside || (is_sequel && !is_probe))
    }

    pub fn failed_again(&mut self, view: View<'_>, call: &Call) {
        // Releasing what was never made is part of tidying up.
        self.went_on &= call.function.role == Role::Release;
        if call.function.role == Role::Launch && call.function.enqueues {
            let kernel = view.model.frame().first(Kind::Kernel);
            let bound = view.model.objects.bound_to(kernel).filter(|id| id.kind == Kind::Mem);
            let bound: Vec<_> = bound.collect();
            self.unwritten = (kernel.is_none() || !bound.is_empty()).then_some(bound);
        }
    }

    pub fn is_of_query(&self) -> bool {
        self.is_query
    }

    pub fn is_open(&self) -> bool {
        self.patience > 0 && (!self.went_on || self.unwritten.is_some())
    }

    /// Takes in a call that has succeeded. Gives what it reads, if a refused launch has left that
    /// unwritten.
    pub fn succeeded(&mut self, view: View<'_>, call: &Call) -> Option<ObjectId> {
        self.patience -= 1;
        self.went_on |= self.patience == 0;
        let function = call.function;
        if call.thread != self.thread {
            return None;
        }
        match function.role {
            Role::Release | Role::Free => self.tidied_up = true,
            Role::Unmap | Role::Unacquire | Role::Flush | Role::Finish | Role::Callback => {}
            _ if self.is_query || function.id == self.function => self.went_on = true,
            Role::Retain | Role::Wait | Role::Marker | Role::Barrier | Role::SetStatus => {}
            _ => self.went_on |= !is_query(&function.name),
        }
        if function.role == Role::Launch {
            self.unwritten = None;
        }
        let region = function.mem_regions().next()?;
        let maps_to_read =
            call.arg("map_flags").number().is_some_and(|flags| flags & CL_MAP_READ != 0);
        let read = view.model.frame().object(region.base)?;
        let unwritten = self.unwritten.as_mut()?;
        let is_among = unwritten.is_empty() || unwritten.contains(&read);
        if maps_to_read || function.host_region(Use::Writes).is_some() {
            return is_among.then_some(read);
        }
        // The program has put something else there.
        if is_among && region.usage != Use::Reads && !unwritten.is_empty() {
            unwritten.retain(|&id| id != read);
            self.unwritten.take_if(|rest| rest.is_empty());
        }
        None
    }
}
