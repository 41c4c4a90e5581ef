use std::collections::VecDeque;
use std::ops::Range;

use cltap_api::cl::{CL_MEM_USE_HOST_PTR, CL_RUNNING};
use cltap_api::{Extent, Use};
use cltap_model::{CommandId, Model};
use cltap_trace::Note as Seen;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "host-memory-changed",
    summary: "The source of a non-blocking write changes before the write is over",
    explanation: "\
An error when the host memory that a non-blocking write reads is changed or unmapped before the
program could know that the write had completed. The driver may take the bytes at any moment until
then: one that copies at once hides the bug, and another uploads the next frame.

    clEnqueueWriteImage(queue, image, CL_FALSE, ..., pixels, ...);
    fill(pixels, next_frame);    // the write may not have begun
    clFinish(queue);

A wait, a later blocking call on an in-order queue, a poll and a callback all show completion. It is
legal for a queued command, such as a read, to fill or overwrite the source, and to reuse the source
of a write that a failed user event has cancelled.

By default a source of over 1 KiB is sampled in 16 places, so a small change can go unseen.
`--verify` compares every byte.",
    fixes: &["snapshot-writes"],
    is_symptom: false,
    rule: || Box::<HostMemoryChanged>::default(),
};

/// The most that the library watches, by default and with `--verify`.
const MAX_WATCHED: [usize; 2] = [64, 2048];

#[derive(Default)]
struct HostMemoryChanged {
    /// Pending writes whose sources no finished command can have changed. Oldest first.
    watched: VecDeque<Write>,
}

struct Write {
    ticket: u64,
    command: CommandId,
    source: Extent,
}

/// The host memory that a command may change, or tell the program by some other way to change.
fn changed_by<'a>(model: &'a Model, command: &'a Command) -> impl Iterator<Item = Range<u64>> {
    let anything = match command.role() {
        _ if command.id.seq <= model.program.dropped_through => true,
        Role::Map | Role::Unmap => command.mapped.is_none(),
        Role::Unacquire | Role::SignalSemaphores => true,
        _ => command.call.function.name == "clEnqueueNativeKernel",
    };
    let written = command.accesses.iter().filter(|access| access.usage != Use::Reads);
    let in_host_memory = written.filter_map(|access| {
        let Some(storage) = access.storage else { return Some(access.extent.span()) };
        let mem = model.objects.get(storage)?.mem()?;
        // An image's host memory has pitches of its own.
        let size = mem.size.filter(|_| mem.image.is_none() || mem.row_pitch == 0);
        let end = mem.host_ptr.saturating_add(size.unwrap_or(u64::MAX));
        (mem.flags & CL_MEM_USE_HOST_PTR != 0).then_some(mem.host_ptr..end)
    });
    anything.then_some(0..u64::MAX).into_iter().chain(command.mapped.clone()).chain(in_host_memory)
}

impl Write {
    fn overlaps(&self, bytes: &Range<u64>) -> bool {
        self.source.offset < bytes.end && bytes.start < self.source.span().end
    }
}

impl HostMemoryChanged {
    fn watch(&mut self, model: &Model, ticket: u64) -> Option<()> {
        let command = model.commands.get(model.frame().command?)?;
        let reads_host =
            |access: &&cltap_model::Access| access.usage == Use::Reads && access.storage.is_none();
        let source = command.accesses.iter().find(reads_host)?.extent;
        // Any kernel may write to shared virtual memory.
        if model
            .objects
            .find(Kind::Svm, source.offset)
            .and_then(|id| model.objects.get(id))
            .is_some_and(|svm| !svm.is_dead())
        {
            return None;
        }
        if self.watched.len() >= MAX_WATCHED[usize::from(model.program.process.verify)] {
            self.watched.pop_front();
        }
        self.watched.push_back(Write { ticket, command: command.id, source });
        Some(())
    }

    fn changed(
        &mut self,
        cx: &mut Context<'_>,
        ticket: u64,
        is_gone: bool,
        seen_in: Option<&Call>,
    ) -> Option<()> {
        let model = cx.view.model;
        let write = self.watched.remove(self.watched.iter().position(|w| w.ticket == ticket)?)?;
        let command = model.commands.get(write.command).filter(|c| !model.is_cancelled(c))?;
        // The library looks before the driver gets the blocking call that it is in.
        let has_begun = |other: &&Command| {
            seen_in.is_none_or(|call| call.seq != other.id.seq || !call.blocks())
        };
        let mut changes =
            cx.view.pending().filter(has_begun).flat_map(|other| changed_by(model, other));
        if changes.any(|bytes| write.overlaps(&bytes)) {
            return None;
        }
        cx.report(
            if model.program.kept_partly { Note } else { Error },
            command,
            |finding, view| {
                let what = if is_gone { "was unmapped" } else { "changed" };
                let bytes = write.source.bytes();
                finding.says(format!(
                    "the source of a non-blocking write {what} while the write was pending"
                ));
                let name = view.command(command);
                let bytes = crate::plural(bytes, "byte");
                let address = write.source.offset;
                finding.call(command.call, format!("{name} takes {bytes} from {address:#x}"));
                match seen_in {
                Some(call) => finding.call(
                    call,
                    format!(
                        "it {what} before this {}, and nothing earlier showed the write complete",
                        call.function.name
                    ),
                ),
                None => finding.remark(format!("it {what} before the program's callback ran")),
            };
                finding.is_contained_by("snapshot-writes", &view.model.program).cause(
                    Fault::Program.in_words(
                        "the program; the driver may read the source at any time until the \
                     write completes",
                    ),
                );
                finding.advise(
                    "make the write blocking, or wait for its event before touching the source",
                );
            },
        );
        Some(())
    }
}

impl Rule for HostMemoryChanged {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Progressed | Topic::Finished(_))
    }

    fn is_engaged(&self) -> bool {
        !self.watched.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let model = cx.view.model;
        match change {
            Change::Note(&Seen::Watched { ticket }, Some(_)) => _ = self.watch(model, ticket),

            Change::Note(&Seen::SourceChanged { ticket, is_gone }, seen_in) => {
                self.changed(cx, ticket, is_gone, seen_in);
            }
            // What a running command waited for is over.
            Change::Progressed(later) if later.status.is_some_and(|seen| seen.0 == CL_RUNNING) => {
                let is_over = |write: &Write| {
                    model.commands.get(write.command).is_none_or(|c| c.precedes(later))
                };
                self.watched.retain(|write| !is_over(write));
            }
            Change::Finished(command, _) => {
                // Writes mostly finish in order, and one that is left here does no harm.
                let is_over = |id| id == command.id || model.commands.get(id).is_none();
                while self.watched.front().is_some_and(|write| is_over(write.command)) {
                    self.watched.pop_front();
                }
                for bytes in changed_by(model, command) {
                    self.watched.retain(|write| !write.overlaps(&bytes));
                }
            }
            _ => {}
        }
    }
}
