use std::collections::BTreeMap;

use cltap_api::cl::CL_RUNNING;
use cltap_api::names::describe_status;
use cltap_model::show::duration;
use cltap_trace::note::STALL_TIMEOUT;
use rustc_hash::FxHashSet;

use super::acquire_never_completes::is_stuck;
use super::prelude::*;
use crate::{hang, hung_call, some_of};

pub static HAZARD: Hazard = Hazard {
    id: "stalled-command",
    summary: "A wait, a poll or any other call makes no progress",
    explanation: "\
Reported while it hangs, once a wait or a run of polls has seen no progress for `--stall` seconds
(10 by default). The finding follows the chain of commands down to its root.

It is an error when the root cannot finish by itself: a user event that nobody has set, an event
that had already failed, or commands that wait for each other.

    cl_event gate = clCreateUserEvent(context, NULL);
    clEnqueueNDRangeKernel(queue, kernel, ..., 1, &gate, NULL);
    clFinish(queue);                               // never returns
    clSetUserEventStatus(gate, CL_COMPLETE);

While the work is running or its status is unknown, it is a note, since kernels may take long. That
becomes a warning if the process is killed before the wait ends. cltap knows a command's status only
while the program holds its event; without that, it names the kernels that may be running.

It stays a note behind an acquire that `acquire-never-completes` reports, and once the wait finishes.

A call that is no wait can hang too: a build, a release, the creation of a context, the loading of a
driver. It is a note while it lasts, and becomes a warning if the process is killed in it after the
stall time. If it returns, `cltap run` says so, and a later check finds nothing. While the process is
busy, a call that may compile gets six times as long before it is reported or `--on-stall kill` ends it.
Time in the program's own callback does not count, nor time for which the process is stopped.",
    fixes: &["stall-timeout"],
    is_symptom: true,
    rule: || Box::<StalledCommand>::default(),
};

/// Of a longer chain, a finding shows both ends.
const SHOWN_AT_EACH_END: usize = 3;

#[derive(Default)]
struct StalledCommand {
    /// By stall, with whether its finding is only a note, and no other finding tells more.
    reported: BTreeMap<u64, (Occurrence, bool)>,
    /// By call: those that are no waits.
    hung: BTreeMap<u64, Occurrence>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Root {
    Unknown,
    /// A kernel of unknown status. Unlike a transfer, it may never end.
    Kernel,
    Running,
    BehindFailure,
    Cycle,
    UserEvent,
    Acquire,
}

fn is_unseen_kernel(view: View<'_>, command: &Command) -> bool {
    command.kernel.is_some() && (command.status.is_none() || !view.is_followed(command))
}

fn classify(view: View<'_>, command: &Command) -> Root {
    // Only a semaphore's signal can be both waited for and enqueued later.
    let mut later = command.waits.iter().filter_map(|&id| view.model.commands.get(id));
    match command.status {
        _ if is_stuck(command) => Root::Acquire,
        _ if command.is_user_event() => Root::UserEvent,
        _ if later.any(|signal| command.precedes(signal) && signal.queue == command.queue) => {
            Root::Cycle
        }
        _ if view.awaits_failed_event(command) => Root::BehindFailure,
        Some((CL_RUNNING, _)) => Root::Running,
        _ if is_unseen_kernel(view, command) => Root::Kernel,
        _ => Root::Unknown,
    }
}

/// The kernels of unknown status in a stall's way, oldest first.
fn suspects<'a>(view: View<'_>, stall: &Stall<'a>) -> Vec<&'a Command> {
    let blockers = stall.blockers.iter().map(|blocker| blocker.0);
    let mut kernels: Vec<_> = blockers.filter(|command| is_unseen_kernel(view, command)).collect();
    kernels.sort_unstable_by_key(|command| command.id);
    kernels
}

/// `kernel#1<a>`, or `one of kernel#1<a>, kernel#2<b>`.
fn name_kernels(view: View<'_>, launches: &[&Command]) -> String {
    let mut seen = FxHashSet::default();
    let kernels = launches.iter().filter_map(|launch| launch.kernel);
    let kernels: Vec<_> = kernels.filter(|&kernel| seen.insert(kernel)).collect();
    let names = some_of(kernels.iter().map(|&kernel| view.name(kernel)));
    if kernels.len() > 1 { format!("one of {names}") } else { names }
}

fn describe(
    finding: &mut Finding,
    view: View<'_>,
    stall: &Stall<'_>,
    root: Root,
    chain: &[&Command],
) {
    let verb = if stall.call.function.poll { "polled" } else { "waited" };
    let lead = format!("thread {} has {verb} for {}", stall.call.thread, duration(stall.lasted_ns));
    finding.call(stall.call, view.show(stall.call));
    let Some((last, before)) = chain.split_last() else {
        finding
            .says(format!("{lead}, with no command known to be pending"))
            .cause(Fault::Unknown.in_words("the trace cannot tell"));
        return;
    };
    for (index, command) in before.iter().enumerate() {
        if index < SHOWN_AT_EACH_END || index + SHOWN_AT_EACH_END > before.len() {
            finding.call(
                command.call,
                format!("{} waits for #{}", view.command(command), chain[index + 1].id.seq),
            );
        }
    }
    let name = view.command(last);
    let (why, state, cause) = match root {
        Root::UserEvent if last.call.thread == stall.call.thread => (
            format!("behind {name}, which nobody has set"),
            "was created here, by the thread that now waits, and never set".into(),
            Fault::Program.in_words(
                "the program; nothing behind a user event runs until clSetUserEventStatus \
                 is called",
            ),
        ),
        Root::UserEvent => (
            format!("behind {name}, which nobody has set"),
            "was created here and never set".into(),
            Fault::Program.in_words(
                "the program; nothing behind a user event runs until clSetUserEventStatus \
                 is called",
            ),
        ),
        Root::Acquire => (
            "behind an acquire that does not complete".into(),
            "is stuck".into(),
            Fault::Driver.in_words("likely the driver"),
        ),
        Root::Cycle => (
            "on commands that wait for each other".into(),
            "waits for a signal that is enqueued behind it".into(),
            Fault::Program.in_words("the program; these commands form a cycle"),
        ),
        Root::BehindFailure => (
            "on a command whose wait list has a failed event".into(),
            "waits for an event that failed".into(),
            Fault::Unknown.in_words(
                "the specification leaves it to the driver whether such a command ever ends",
            ),
        ),
        Root::Running => match last.kernel {
            Some(kernel) => (
                format!("on {}, which is running", view.name(kernel)),
                "is running".into(),
                Fault::Unknown.in_words("a long or endless kernel"),
            ),
            None => (
                "on work that is running".into(),
                "is running".into(),
                Fault::Unknown.in_words("the trace cannot tell"),
            ),
        },
        Root::Kernel => (
            format!("on {}, which may be running", name_kernels(view, &suspects(view, stall))),
            "is of unknown status".into(),
            Fault::Unknown.in_words("the trace cannot tell; most often a long or endless kernel"),
        ),
        Root::Unknown => {
            let status =
                last.status.map_or("of unknown status".into(), |seen| describe_status(seen.0));
            (
                "on work that may be running".into(),
                format!("is {status}"),
                Fault::Unknown.in_words("the trace cannot tell"),
            )
        }
    };
    finding.says(format!("{lead} {why}")).call(last.call, format!("{name} {state}")).cause(cause);
    if root == Root::UserEvent {
        finding.advise("set the event before the wait, or from another thread, on every path");
    } else if root == Root::Kernel {
        let unlisted = |kernel: &&Command| finding.calls.binary_search(&kernel.id.seq).is_err();
        let others: Vec<_> = suspects(view, stall).into_iter().filter(unlisted).collect();
        view.list(finding, others, "is of unknown status too");
        finding.advise(
            "check that the kernel's loops end; keep its event for cltap to see its status",
        );
    }
}

/// Whoever has seen the report of a hung call hears of its end.
fn tell_of_return(cx: &mut Context<'_>, occurrence: Occurrence) {
    cx.demote(occurrence, |message| {
        format!("{} and more; it did go on later", message.replacen(" has been ", " was ", 1))
    });
}

impl StalledCommand {
    /// Goes by the trace alone, so that a live check and a later one agree.
    fn report_unfinished_calls(&self, cx: &mut Context<'_>, was_killed: bool) {
        /// Each looks through all pending commands.
        const MOST: usize = 64;
        let overdue = hang::overdue(cx.view);
        for (&call, &occurrence) in &self.hung {
            if overdue.iter().any(|hang| hang.call.seq == call) {
                cx.withdraw(occurrence);
            } else {
                tell_of_return(cx, occurrence);
            }
        }
        let sighting = cx.reader.trace().sighting();
        for hang in overdue.iter().take(MOST) {
            let occurrence = cx.report(Note, hang.call, |finding, view| {
                hung_call::describe(finding, view, hang, sighting)
            });
            if was_killed {
                cx.regrade(occurrence, Warning, |finding| finding.message += "; it never returned");
            }
        }
    }
}

impl Rule for StalledCommand {
    fn stalled(&mut self, cx: &mut Context<'_>, stall: &Stall<'_>) {
        let roots = stall.blockers.iter().enumerate().map(|(position, (command, _))| {
            (classify(cx.view, command), std::cmp::Reverse(command.id), position)
        });
        let (root, chain) =
            roots.max().map_or((Root::Unknown, Vec::new()), |(root, _, position)| {
                (root, stall.chain(position))
            });
        let program = &cx.view.model.program;
        let severity = match root {
            Root::BehindFailure | Root::Cycle | Root::UserEvent => Error,
            // The program is about to get an error. In a dropped part, the root may be an acquire.
            Root::Unknown | Root::Kernel
                if program.has_fix(STALL_TIMEOUT) && program.dropped_through == 0 =>
            {
                Error
            }
            _ => Note,
        };
        let site =
            Site::from(stall.call).with_kernel(chain.iter().find_map(|command| command.kernel));
        let occurrence =
            cx.report(severity, site, |finding, view| describe(finding, view, stall, root, &chain));
        // What a checkpoint left out may hide an acquire.
        let is_unexplained = severity == Note && root != Root::Acquire && !program.kept_partly;
        self.reported.insert(stall.id, (occurrence, is_unexplained));
    }

    fn hung(&mut self, cx: &mut Context<'_>, hang: &Hang<'_>, sighting: Sighting) {
        let describe =
            |finding: &mut Finding, view| hung_call::describe(finding, view, hang, sighting);
        self.hung.insert(hang.call.seq, cx.report(Note, hang.call, describe));
    }

    fn resumed(&mut self, cx: &mut Context<'_>, stall: u64) {
        if let Some(occurrence) = self.hung.remove(&stall) {
            tell_of_return(cx, occurrence);
        }
        if let Some((occurrence, _)) = self.reported.remove(&stall) {
            cx.demote(occurrence, |message| {
                format!(
                    "{}; it did finish later",
                    message.replacen(" has ", " ", 1).replace("has set", "had set")
                )
            });
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let was_killed = matches!(cx.fate(), Fate::Killed | Fate::Abrupt);
        self.report_unfinished_calls(cx, was_killed);
        if !was_killed {
            return;
        }
        for &(occurrence, _) in self.reported.values().filter(|(_, is_unexplained)| *is_unexplained)
        {
            cx.regrade(occurrence, Warning, |finding| finding.message += "; it never finished");
        }
    }
}
