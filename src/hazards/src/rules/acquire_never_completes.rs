use cltap_api::names::describe_status;
use cltap_model::show::duration;
use cltap_model::{CommandId, Finish};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "acquire-never-completes",
    summary: "An interop acquire fails or never finishes, so nothing behind it runs",
    explanation: "\
The enqueue returns success, but the command that acquires the shared objects ends with an error, is
stalled, or is still pending when the process exits. The kernels behind it never run: the picture
stays black, a wait gives -14, or a poll spins for ever.

cltap puts a marker ahead of each acquire. It reports an error only when that marker and the
acquire's wait list have completed, which shows that nothing of the program's stands in the way. An
acquire that finishes late becomes a note.",
    fixes: &["interop-copy", "stall-timeout"],
    is_symptom: false,
    rule: || Box::<AcquireNeverCompletes>::default(),
};

#[derive(Default)]
struct AcquireNeverCompletes {
    reported: FxHashMap<CommandId, Occurrence>,
}

/// An acquire that has nothing left to wait for.
pub fn is_stuck(command: &Command) -> bool {
    command.role() == Role::Acquire && command.unblocked
}

impl AcquireNeverCompletes {
    fn report(
        &mut self,
        cx: &mut Context<'_>,
        acquire: &Command,
        what: String,
        waiter: Option<&Call>,
    ) {
        if self.reported.contains_key(&acquire.id) {
            return;
        }
        let occurrence = cx.report(Error, acquire, |finding, view| {
            let objects: Vec<_> = acquire
                .held
                .iter()
                .filter(|id| id.kind == Kind::Mem)
                .take(4)
                .map(ToString::to_string)
                .collect();
            let status = acquire.status.map_or("pending".into(), |seen| describe_status(seen.0));
            finding
                .says(format!(
                    "the acquire of {} {what}, although everything before it has completed",
                    objects.join(", ")
                ))
                .call(
                    acquire.call,
                    format!(
                        "{} returned CL_SUCCESS; its status is {status}",
                        view.command(acquire)
                    ),
                );
            view.list(
                finding,
                view.pending().filter(|later| acquire.precedes(later)),
                "is stuck behind it",
            );
            if let Some(call) = waiter {
                finding.call(call, view.show(call));
            }
            finding.cause(Fault::Driver.in_words(
                "likely the driver; it accepted the acquire, which had nothing left to \
                     wait for",
            ));
        });
        self.reported.insert(acquire.id, occurrence);
    }
}

impl Rule for AcquireNeverCompletes {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(f) if f.role == Role::Acquire)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let Change::Finished(command, how) = change else { return };
        if !is_stuck(command) {
            return;
        }
        if let Finish::Failed(_) = how {
            self.report(cx, command, "failed".into(), None);
        }
        if let Some(occurrence) = self.reported.remove(&command.id).filter(|_| how == Finish::Over)
        {
            let took = duration(cx.reader.time().saturating_sub(command.enqueued_at));
            cx.demote(occurrence, |_| format!("an acquire took {took} to complete"));
        }
    }

    fn stalled(&mut self, cx: &mut Context<'_>, stall: &Stall<'_>) {
        for (acquire, _) in stall.blockers.iter().filter(|(command, _)| is_stuck(command)) {
            self.report(
                cx,
                acquire,
                format!("has not completed in {}", duration(stall.lasted_ns)),
                Some(stall.call),
            );
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let model = cx.model;
        if model.program.exiting.is_some() && cx.fate() != Fate::Unknown {
            for acquire in model.commands.pending().filter(|command| is_stuck(command)) {
                self.report(cx, acquire, "had not completed when the process exited".into(), None);
            }
        }
    }
}
