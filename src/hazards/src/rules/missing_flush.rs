use cltap_model::{CommandId, Finish, Model};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "missing-flush",
    summary: "The program relies on a command whose queue it has not flushed",
    explanation: "\
A driver may keep commands back until their queue is flushed. Blocking calls and `clWaitForEvents`
flush, but `clGetEventInfo` does not, and a wait on one queue does not flush another. Drivers that
submit at once hide the bug; on others, such as rusticl 22.3, the program hangs.

    clEnqueueNDRangeKernel(queue, kernel, ..., &done);
    while (status_of(done) != CL_COMPLETE) {}      // needs clFlush(queue) first

A warning when the program polls such a command five times with nothing enqueued on its queue in
between, or blocks on a command of another queue that waits for it. A poll now and then is fine. It
is a note while a workaround flushes for the program.",
    fixes: &["flush-after-enqueue"],
    is_symptom: false,
    rule: || Box::<MissingFlush>::default(),
};

const MANY_POLLS: u64 = 5;

#[derive(Default)]
struct MissingFlush {
    /// For unflushed commands: the newest command on their queue, and the polls since that came.
    polls: FxHashMap<CommandId, (Option<CommandId>, u64)>,
    /// For unflushed commands: the first command of another queue that waits for them.
    dependents: FxHashMap<CommandId, CallRef>,
}

/// The command's queue, if it has not been flushed since.
fn unflushed(model: &Model, command: &Command) -> Option<ObjectId> {
    let flushed_through = model.objects.get(command.queue?)?.queue()?.flushed_through;
    command.queue.filter(|_| flushed_through < command.id.seq)
}

/// The commands in its wait list that are on other queues, and unflushed.
fn unflushed_elsewhere<'a>(
    model: &'a Model,
    command: &'a Command,
) -> impl Iterator<Item = &'a Command> {
    let waits = command.waits.iter().filter_map(|&id| model.commands.get(id));
    waits.filter(|before| before.queue != command.queue && unflushed(model, before).is_some())
}

/// `reliance` is a poll, or a wait and the command through which it needs this one.
fn report(cx: &mut Context<'_>, command: &Command, reliance: CallRef, dependent: Option<CallRef>) {
    let (Some(queue), program) = (unflushed(cx.model, command), &cx.view.model.program) else {
        return;
    };
    let is_mended =
        program.has_fix("flush-after-enqueue") || program.has_fix("finish-after-enqueue");
    cx.report(if is_mended { Note } else { Warning }, command, |finding, view| {
        let function = &reliance.function.name;
        if let Some(dependent) = dependent {
            finding.says(format!(
                "a wait on another queue needs a command of {queue}, \
                 which the program has not flushed"
            ));
            finding.call(reliance, format!("{function} waits, and does not flush {queue}"));
            let waiter = &dependent.function.name;
            finding.call(dependent, format!("{waiter} has #{} in its wait list", command.id.seq));
        } else {
            finding.says(format!(
                "the program keeps polling a command of {queue}, which it has not flushed"
            ));
            finding.call(reliance, format!("{function} polls it, which does not flush"));
        }
        let cause = Fault::Program
            .in_words("the program; a driver may keep commands back until their queue is flushed");
        finding
            .call(command.call, format!("{} may never be submitted", view.command(command)))
            .cause(cause)
            .advise(format!("call clFlush on {queue} after the enqueue"));
    });
}

impl MissingFlush {
    fn polled(&mut self, cx: &mut Context<'_>, call: &Call) -> Option<()> {
        let model = cx.view.model;
        let command = model.command_of(model.polled_status(call)?.0)?;
        let newest = model.pending_on(unflushed(model, command)?).next_back().map(|c| c.id);
        let (known, polls) = self.polls.entry(command.id).or_default();
        let before = if *known == newest { *polls } else { 0 };
        *known = newest;
        *polls = before + u64::from(call.repeat);
        if before < MANY_POLLS && *polls >= MANY_POLLS {
            report(cx, command, call.into(), None);
        }
        Some(())
    }
}

impl Rule for MissingFlush {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::WaitingCommand)
            || matches!(topic, Topic::Exit(f) if f.name == "clGetEventInfo")
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(_))
    }

    fn is_engaged(&self) -> bool {
        !self.polls.is_empty() || !self.dependents.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let model = cx.view.model;
        match change {
            Change::Exit(call) => _ = self.polled(cx, call),
            Change::Enqueued { command, .. } => {
                for before in unflushed_elsewhere(model, command) {
                    self.dependents.entry(before.id).or_insert(command.call);
                }
            }

            Change::Finished(command, how) => {
                self.polls.remove(&command.id);
                let dependent = self.dependents.remove(&command.id);
                if let (Some(dependent), Some(wait), Finish::Over) =
                    (dependent, command.waited_by, how)
                {
                    report(cx, command, wait, Some(dependent));
                }
            }
            _ => {}
        }
    }

    /// A blocking enqueue that hangs is never seen as enqueued, so this looks at wait lists itself.
    fn stalled(&mut self, cx: &mut Context<'_>, stall: &Stall<'_>) {
        for (command, _) in &stall.blockers {
            for before in unflushed_elsewhere(cx.view.model, command) {
                self.dependents.remove(&before.id);
                report(cx, before, stall.call.into(), Some(command.call));
            }
        }
    }
}
