use cltap_api::cl::CL_COMPLETE;
use cltap_api::names::describe_error;
use cltap_model::Finish;
use cltap_trace::earlier::{self, Earlier};
use rustc_hash::FxHashSet;

use super::acquire_never_completes::is_stuck;
use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "command-failed",
    summary: "A command was accepted, and then ended with an error",
    explanation: "\
An error when a command's execution status is negative. Its enqueue returned success, so the program
may never notice: its output is simply missing, and a later wait may give -14.

A failure takes the commands behind it along, so the finding names only the first. Work that the
program cancels, by giving a user event a negative status, is not reported. cltap sees the statuses
only of commands whose events the program asks for.

For a kernel, suspect an access out of bounds or a run so long that the system ended it. For a
transfer, suspect memory that the driver only allocates at first use.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<CommandFailed>::default(),
};

/// `CL_CANCELLED_IMG`.
const CANCELLED: i32 = -1126;
/// Listing a command's neighbours visits all that are pending, so it stops after this many.
const MAX_RENAMINGS: u64 = 16;

#[derive(Default)]
struct CommandFailed {
    /// Commands up to this call were in flight at a failure or a cancellation, which explains theirs.
    explained_through: u64,
    /// Queues that have completed nothing since a command of theirs failed.
    broken: FxHashSet<ObjectId>,
    /// The command that is named for the latest failures.
    named: Option<(u64, Occurrence)>,
    /// How often an earlier command has taken that place.
    renamings: u64,
}

impl CommandFailed {
    fn follows_a_failure(&self, view: View<'_>, command: &Command) -> bool {
        let oldest = command.queue.and_then(|queue| view.model.pending_on(queue).next());
        let mut before = command.waits.iter().copied().chain(oldest.map(|oldest| oldest.id));
        view.awaits_failed_event(command)
            || (view.model.program.kept_partly && command.id.seq <= self.explained_through)
            || command.queue.is_some_and(|queue| self.broken.contains(&queue))
            || before
                .any(|id| id.seq <= self.explained_through && view.model.commands.get(id).is_some())
    }

    fn failed(&mut self, cx: &mut Context<'_>, command: &Command, status: i32) {
        let is_cancelled = command.is_user_event() || status == CANCELLED;
        // Statuses are not always seen in the order in which commands failed.
        let later = self.named.take_if(|named| command.id.seq < named.0 && !is_cancelled);
        let is_first = later.is_some() || !self.follows_a_failure(cx.view, command);
        self.renamings += u64::from(later.is_some());
        if let Some((_, occurrence)) = later {
            cx.findings.withdraw(occurrence);
        }
        // That workaround gives this status for a stall, which may lie in a dropped part.
        let program = &cx.view.model.program;
        let may_be_timeout = status == cltap_api::cl::CL_OUT_OF_RESOURCES
            && program.dropped_through != 0
            && program.has_fix("stall-timeout");
        if is_cancelled {
            self.named = None;
        } else if is_first && !may_be_timeout && !is_stuck(command) {
            let occurrence = cx.report(Error, command, |finding, view| {
                describe(finding, view, command, status);
                if self.renamings <= MAX_RENAMINGS {
                    list_neighbours(finding, view, command);
                }
            });
            self.named = Some((command.id.seq, occurrence));
        }
        self.explained_through = cx.model.latest_call();
        self.broken.extend(command.queue);
    }
}

/// Whether something failed or was cancelled in the part of the trace that was dropped.
fn had_failure(earlier: &Earlier) -> bool {
    let failed = |object: &earlier::Object| {
        matches!(object.detail, earlier::Detail::Event { status: Some(..0) })
    };
    let names_one = |finding: &earlier::Finding| {
        [HAZARD.id, "acquire-never-completes"].contains(&finding.id.as_str())
    };
    earlier.partial || earlier.objects.iter().any(failed) || earlier.findings.iter().any(names_one)
}

fn follows_unseen_kernel(view: View<'_>, command: &Command) -> bool {
    let mut kernels = view.pending().filter(|before| before.kernel.is_some());
    kernels.any(|kernel| !view.is_followed(kernel) && kernel.precedes(command))
}

fn describe(finding: &mut Finding, view: View<'_>, command: &Command, status: i32) {
    let name = view.command(command);
    finding
        .says(format!("{name} ended with {}", describe_error(status)))
        .call(command.call, format!("{name} returned CL_SUCCESS, and failed when it ran"));
    finding.cause(match command.kernel {
        Some(_) => Fault::Unknown
            .in_words("the trace cannot tell; most often the kernel faulted or ran too long"),
        None if follows_unseen_kernel(view, command) => Fault::Unknown.in_words(
            "the trace cannot tell; a kernel ahead of it has no event, and may have \
                 failed first",
        ),
        None => Fault::Driver
            .in_words("likely the driver or the device; the call's arguments were accepted"),
    });
    finding.advise(match command.kernel {
        Some(_) => "check the kernel's indices with `cltap run --sanitize`".into(),
        None => format!(
            "`cltap explain {status}`, and check the event's status before using the result"
        ),
    });
}

fn list_neighbours(finding: &mut Finding, view: View<'_>, command: &Command) {
    let pending = || view.pending();
    let unseen = pending().filter(|before| before.event.is_none() && before.precedes(command));
    view.list(finding, unseen, "is ahead of it with no event, and may have failed first");
    view.list(finding, pending().filter(|later| command.precedes(later)), "is behind it");
}

impl Rule for CommandFailed {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::FailedCommand | Topic::Note)
            || matches!(topic, Topic::Enter(f) if f.role == Role::SetStatus)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(_))
    }

    fn is_engaged(&self) -> bool {
        !self.broken.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Finished(command, Finish::Failed(status)) => self.failed(cx, command, status),
            Change::Finished(
                &Command { queue: Some(queue), status: Some((CL_COMPLETE, _)), .. },
                _,
            ) => {
                self.broken.remove(&queue);
            }
            // A checkpoint may have lost the user event's command, whose failure would explain theirs.
            Change::Enter(call) if cx.model.program.kept_partly => {
                let status = call.arg("execution_status").number().unwrap_or(0) as i32;
                if status < 0 {
                    self.explained_through = call.seq;
                }
            }
            Change::Note(cltap_trace::Note::Earlier(earlier), _) if had_failure(earlier) => {
                self.explained_through = earlier.seq;
                self.broken = cx
                    .model
                    .objects
                    .iter()
                    .map(|object| object.id)
                    .filter(|id| id.kind == Kind::Queue)
                    .collect();
            }
            _ => {}
        }
    }

    /// That workaround answers for stalled commands with an error of its own.
    fn stalled(&mut self, cx: &mut Context<'_>, _: &Stall<'_>) {
        if cx.model.program.has_fix("stall-timeout") {
            self.explained_through = cx.model.latest_call();
        }
    }
}
