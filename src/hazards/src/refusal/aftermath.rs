//! Whether the program gets over a failure, judged by what it does next.

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, Use, names};
use cltap_model::ObjectId;
use cltap_trace::Call;
use cltap_trace::python::address_of;

use crate::context::View;
use crate::findings::is_query;

/// Calls after which a failure is taken to be over. Programs probe for what they can create, and
/// seldom with commands.
const PATIENCE_AFTER_CREATION: u32 = 256;
const PATIENCE_AFTER_COMMAND: u32 = 1 << 16;

/// What has followed a failure that is no sequel of another.
pub struct Aftermath {
    thread: u32,
    caller: u64,
    function: &'static Function,
    /// The kernel and the index, for an argument.
    argument: Option<(ObjectId, u64)>,
    /// What a transfer or a fill was to write.
    written: Option<ObjectId>,
    /// Its own function, and those of its sequels.
    failed: Vec<&'static Function>,
    patience: u32,
    /// The program has found another way, or gone on for long.
    pub is_over: bool,
    /// Some call other than a query has succeeded since.
    pub was_followed: bool,
    /// And one that does not tidy up either.
    has_worked: bool,
    /// Until the next launch: the arguments of one that was refused, or none if its kernel is unknown.
    unwritten: Option<Vec<ObjectId>>,
}

fn argument_of(view: View<'_>, call: &Call) -> Option<(ObjectId, u64)> {
    let kernel = view.model.frame().first(Kind::Kernel)?;
    Some((kernel, call.arg("arg_index").number()?))
}

fn written_by(view: View<'_>, call: &Call) -> Option<ObjectId> {
    let region = call.function.mem_regions().find(|region| region.usage == Use::Writes)?;
    view.model.frame().object(region.base)
}

/// Whether a failure of `function` can be why a later call has earned `error`.
fn leads_to(function: &Function, error: i32) -> bool {
    let leaves_null = |kind| function.makes(kind) && names::invalid_handle(kind) == Some(error);
    match error {
        CL_INVALID_KERNEL_ARGS => function.role == Role::SetArg,
        CL_INVALID_PROGRAM_EXECUTABLE | CL_INVALID_OPERATION => function.role == Role::Build,
        CL_INVALID_EVENT_WAIT_LIST => function.makes(Kind::Event),
        CL_INVALID_IMAGE_DESCRIPTOR => function.makes(Kind::Mem),
        CL_INVALID_VALUE => function.role == Role::Map,
        CL_INVALID_PLATFORM | CL_INVALID_DEVICE => function.name.ends_with("IDs"),
        _ => Kind::ALL.iter().any(|&(kind, _)| leaves_null(kind)),
    }
}

impl Aftermath {
    pub fn of(view: View<'_>, call: &Call) -> Aftermath {
        let function = call.function;
        let is_command = function.enqueues || function.role == Role::SetArg;
        let mut aftermath = Aftermath {
            thread: call.thread,
            caller: call.caller,
            function,
            argument: argument_of(view, call),
            written: written_by(view, call),
            failed: Vec::new(),
            patience: if is_command { PATIENCE_AFTER_COMMAND } else { PATIENCE_AFTER_CREATION },
            is_over: false,
            was_followed: false,
            has_worked: false,
            unwritten: None,
        };
        aftermath.add_sequel(view, call);
        aftermath
    }

    pub fn is_of_query(&self) -> bool {
        is_query(&self.function.name)
    }

    pub fn may_be_giving_up(&self) -> bool {
        !self.is_of_query() && !self.has_worked
    }

    /// The arguments of the launch that was refused have results all the same.
    pub fn excuse_reads(&mut self) {
        self.unwritten = None;
    }

    /// Whether it explains a later failure, for which the specification has `error`.
    pub fn explains(&self, error: i32) -> bool {
        !self.is_over && self.failed.iter().any(|function| leads_to(function, error))
    }

    pub fn add_sequel(&mut self, view: View<'_>, call: &Call) {
        if !self.failed.iter().any(|function| function.id == call.function.id) {
            self.failed.push(call.function);
        }
        if call.function.role == Role::Launch && call.function.enqueues {
            let kernel = view.model.frame().first(Kind::Kernel);
            let bound = view.model.objects.bound_to(kernel).filter(|id| id.kind == Kind::Mem);
            let bound: Vec<_> = bound.collect();
            self.unwritten = (kernel.is_none() || !bound.is_empty()).then_some(bound);
        }
    }

    /// Takes in a call that has succeeded. Gives what it reads, if a refused launch has left that
    /// unwritten.
    pub fn succeeded(&mut self, view: View<'_>, call: &Call) -> Option<ObjectId> {
        let function = call.function;
        let tidies_up = matches!(
            function.role,
            Role::Release
                | Role::Free
                | Role::Unmap
                | Role::Unacquire
                | Role::Flush
                | Role::Finish
                | Role::Callback
        );
        self.was_followed |= !is_query(&function.name);
        self.has_worked |= !is_query(&function.name) && !tidies_up;
        self.patience = self.patience.saturating_sub((!tidies_up).into());
        self.is_over |= self.patience == 0 || (!tidies_up && self.is_mended_by(view, call));
        self.unwritten_read_by(view, call)
    }

    fn is_mended_by(&self, view: View<'_>, call: &Call) -> bool {
        let (failed, function) = (self.function, call.function);
        let is_same = function.id == failed.id;
        let makes_another = |kind| failed.makes(kind) && function.makes(kind);
        match failed.role {
            _ if self.is_of_query() => call.thread == self.thread || function.role == Role::Launch,
            Role::Launch => function.role == Role::Launch,
            // A kernel would run on without the data that a transfer has not moved.
            _ if failed.enqueues => {
                let swaps_map_and_copy = (function.role == Role::Map) != (failed.role == Role::Map);
                let writes_the_same =
                    self.written.is_some() && written_by(view, call) == self.written;
                is_same || writes_the_same || (swaps_map_and_copy && !function.regions.is_empty())
            }
            _ if function.role == Role::Launch => true,
            Role::SetArg => {
                function.role == Role::SetArg && argument_of(view, call) == self.argument
            }
            Role::Build => function.role == Role::Build,
            _ if makes_another(Kind::Context)
                || makes_another(Kind::Queue)
                || makes_another(Kind::Program) =>
            {
                true
            }
            // Two creations may share one check, so only the same one counts. Python raises an error
            // at once, so there any line does.
            _ => is_same && address_of(call.caller) == address_of(self.caller),
        }
    }

    fn unwritten_read_by(&mut self, view: View<'_>, call: &Call) -> Option<ObjectId> {
        let unwritten = self.unwritten.as_mut().filter(|_| !self.is_over)?;
        let region = call.function.mem_regions().next()?;
        let object = view.model.frame().object(region.base)?;
        let map_flags = call.arg("map_flags").number().unwrap_or(0);
        if map_flags & CL_MAP_READ != 0 || call.function.host_region(Use::Writes).is_some() {
            return (unwritten.is_empty() || unwritten.contains(&object)).then_some(object);
        }
        // The program has put something else there.
        if region.usage != Use::Reads && unwritten.contains(&object) {
            unwritten.retain(|&id| id != object);
            self.unwritten.take_if(|rest| rest.is_empty());
        }
        None
    }
}
