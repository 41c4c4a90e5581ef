use std::ops::Range;

use cltap_api::Use;
use cltap_api::cl::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR};
use cltap_model::{Access, Object, maps_for_writing};
use cltap_trace::sanitized::{Problem, Space};

use super::prelude::*;
use crate::in_kernel;

pub static HAZARD: Hazard = Hazard {
    id: "uninitialised-read",
    summary: "The host or a kernel reads memory that nothing has written",
    explanation: "\
A warning when the program reads, or maps for reading, a range of a buffer or an image that was
created without data, and that no transfer, map or kernel can have written since. The bytes are
zeros on some drivers and leftovers on others. The cause is often elsewhere: a launch that failed, an
argument that names another buffer, or an output that was created `CL_MEM_READ_ONLY`.

A launch counts as writing the whole of each argument that is not read-only, and the gaps between
written ranges count as written. It is a note once the program has called a function unknown to
cltap, and while `zero-init` is on.

With `--sanitize`, also a warning when a kernel reads local memory that its work-group has not set,
or bytes of such a buffer that no transfer, map or kernel has set. The value may go unused. A struct
counts as set if any part of it is. Private variables, images, SVM and USM are not followed.",
    fixes: &["zero-init"],
    is_symptom: false,
    rule: || Box::<UninitialisedRead>::default(),
};

#[derive(Default)]
struct UninitialisedRead {
    /// For objects that began blank: from the first byte that may have been written to the last.
    written: PerObject<Range<u64>>,
    /// A command buffer has been given other arguments, which the model does not follow.
    has_updates: bool,
}

fn is_blank(call: &Call, object: &Object) -> bool {
    const HAS_DATA: u64 = CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR;
    let is_plain = || {
        let name = &call.function.name;
        // Properties may import memory or ask for it to be cleared.
        (name.starts_with("clCreateBuffer") || name.starts_with("clCreateImage"))
            && call.arg("properties").items().len() <= 1
    };
    object.mem().is_some_and(|mem| mem.flags & HAS_DATA == 0 && mem.host_ptr == 0)
        && object.parent.is_none()
        && is_plain()
}

/// Whether the current call makes an image of a buffer that a checkpoint left out.
fn has_unknown_buffer(view: View<'_>, made: &Object) -> bool {
    let mut given = view.model.frame().all.iter().filter(|handle| handle.address != made.address);
    given.any(|handle| handle.kind == Kind::Mem && handle.object.is_none())
}

fn report_in_kernel(cx: &mut Context<'_>, change: &Change<'_>) {
    let Some(fault) = in_kernel::fault_in(change) else { return };
    let Problem::Unset { offset } = fault.problem else { return };
    in_kernel::report(cx, Warning, fault, None, |finding, scene| {
        finding.says(format!(
            "kernel {} reads bytes of {} that nothing has set",
            scene.kernel,
            scene.memory()
        ));
        scene.line(
            finding,
            &fault.place,
            format!("{}; {}", scene.position(offset as i64), scene.who()),
        );
        finding.cause(
            Fault::Program.in_words("the program; new memory holds whatever was there before"),
        );
        if fault.memory.as_ref().is_some_and(|memory| memory.space == Space::Local) {
            finding.fixes(&[]).advise("set all of it before the barrier, in every work-group");
        }
    });
}

impl UninitialisedRead {
    fn touch(
        &mut self,
        cx: &mut Context<'_>,
        call: &Call,
        command: &Command,
        access: &Access,
    ) -> Option<()> {
        let model = cx.view.model;
        let span = access.extent.span();
        let written = self.written.get_mut(access.storage?)?;
        let storage = model.objects.get(access.storage?)?;
        let may_write = match access.usage {
            // Programs map pinned memory for reading, and then have transfers fill it.
            Use::Maps => {
                maps_for_writing(call) || storage.mem()?.flags & CL_MEM_ALLOC_HOST_PTR != 0
            }
            usage => usage == Use::Writes,
        };
        if may_write {
            let known = if written.is_empty() { span.clone() } else { written.clone() };
            *written = known.start.min(span.start)..known.end.max(span.end);
            if written.start == 0 && Some(written.end) >= storage.mem()?.size {
                self.written.remove(storage.id);
            }
            return None;
        }
        let is_for_host =
            access.usage == Use::Maps || command.accesses.iter().any(|a| a.storage.is_none());
        let is_untouched =
            span.start.max(written.start) >= span.end.min(written.end) && !span.is_empty();
        // Behind a user event, it may run after a write that is enqueued later.
        let is_in_order = || command.order_is_known() && model.commands.gate(command).is_none();
        if !is_for_host || !is_untouched || !is_in_order() {
            return None;
        }
        let program = &model.program;
        let is_unsure = self.has_updates
            || program.kept_partly
            || program.has_unknown_function
            || program.has_fix("zero-init");
        cx.report(if is_unsure { Note } else { Warning }, command, |finding, view| {
            finding
                .says(format!("the host reads {}, which nothing has written", view.access(access)))
                .call(call, view.show(call))
                .cause(
                    Fault::Program
                        .in_words("the program; new memory holds whatever was there before"),
                )
                .advise(
                    "check that the command that should fill it succeeds, and names this object",
                );
            if let Some(created) = storage.created {
                finding.call(
                    created,
                    format!("{} made {} without data", created.function.name, storage.id),
                );
            }
        });
        Some(())
    }
}

impl Rule for UninitialisedRead {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Created(Kind::Mem) | Topic::Enqueued(_) | Topic::Note)
            || matches!(topic, Topic::Enter(f) if f.name.starts_with("clUpdateMutable"))
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Note(..) => report_in_kernel(cx, &change),
            Change::Enter(_) => self.has_updates = true,
            Change::Created { call, object, .. }
                if is_blank(call, object) && !has_unknown_buffer(cx.view, object) =>
            {
                self.written.entry(object.id);
            }
            Change::Enqueued { command, .. }
                if command.accesses.is_empty() && command.role() != Role::Unmap =>
            {
                // A native kernel or an acquire may write whatever it names.
                for &id in &command.held {
                    if let Some(storage) = cx.model.objects.storage_of(id) {
                        self.written.remove(storage);
                    }
                }
            }
            Change::Enqueued { call, command } => {
                for access in &command.accesses {
                    self.touch(cx, call, command, access);
                }
            }
            _ => {}
        }
    }

    fn keep(&self, view: View<'_>, keeping: &mut Keeping) {
        let objects = &view.model.objects;
        // A checkpoint does not keep what a command buffer writes.
        if objects.has_had(Kind::CommandBuffer) {
            return;
        }
        for (id, written) in self.written.iter() {
            if let Some(object) = objects.get(id).filter(|object| !object.is_dead()) {
                let written = (written.start, written.end);
                keeping.facts.push(Fact::Blank { mem: object.address, written });
            }
        }
    }

    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        let &Fact::Blank { written: (start, end), .. } = fact else { return None };
        *self.written.entry(view.object_of(fact)?.id) = start..end;
        Some(())
    }
}
