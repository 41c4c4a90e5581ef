//! A mapped range, for the rules that must know of one until it is unmapped.

use cltap_api::Use;
use cltap_model::{Access, CallRef, Command, CommandId, Object, maps_for_writing};
use cltap_trace::Call;
use cltap_trace::earlier::Fact;

use crate::context::View;

pub struct Map {
    /// `None` if it had completed before the trace's checkpoint.
    pub command: Option<CommandId>,
    pub call: CallRef,
    pub access: Access,
    pub pointer: u64,
    pub is_writable: bool,
}

impl Map {
    /// Of a map call that has returned.
    pub fn new(call: &Call, command: &Command) -> Option<Map> {
        Some(Map {
            command: Some(command.id),
            call: call.into(),
            access: *command.accesses.first()?,
            pointer: call.arg("svm_ptr").number().unwrap_or(call.returned),
            is_writable: maps_for_writing(call),
        })
    }

    /// The object that is mapped, unless the program has released it.
    pub fn object<'a>(&self, view: View<'a>) -> Option<&'a Object> {
        view.model.objects.get(self.access.object?).filter(|object| object.references > 0)
    }

    pub fn to_fact(&self, view: View<'_>) -> Option<Fact> {
        let object = self.object(view)?;
        Some(Fact::Mapped {
            object: (object.id.kind, object.address),
            call: self.call.into(),
            extent: self.access.extent,
            pointer: self.pointer,
            is_writable: self.is_writable,
        })
    }

    pub fn from_fact(view: View<'_>, fact: &Fact) -> Option<Map> {
        let &Fact::Mapped { call, extent, pointer, is_writable, .. } = fact else { return None };
        let whole = view.model.objects.access(view.object_of(fact)?, None, Use::Maps, None)?;
        let command = view.pending().map(|command| command.id).find(|id| id.seq == call.seq);
        let (call, access) = (view.earlier_call(call)?, Access { extent, ..whole });
        Some(Map { command, call, access, pointer, is_writable })
    }
}
