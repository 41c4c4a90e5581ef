use cltap_api::Use;
use cltap_model::{Access, CommandId, Commands, Finish};

use super::prelude::*;
use crate::newest::push_within;

pub static HAZARD: Hazard = Hazard {
    id: "unordered-access",
    summary: "Two commands touch the same bytes in no fixed order, and one writes",
    explanation: "\
An error. Only an in-order queue, a barrier, an event, or the program's own wait orders two commands.
Without one, the result depends on the driver and on timing. Byte ranges are followed through
sub-buffers, images, their planes and mip levels, and host pointers. An unmap writes what was mapped
for writing.

    clEnqueueWriteBuffer(upload, buffer, CL_FALSE, ...);
    clEnqueueNDRangeKernel(compute, kernel, ...);  // needs the write's event in its wait list

The program also knows that a command is over from its status, its profiling times, its event's
callback, the destructor callback of a memory object that it uses, or a later command that runs.

The trace cannot see which bytes of its arguments a kernel touches, or whether it writes them. So it
is a note where the only writer is a kernel, and where a transfer writes just a part of a kernel's
argument. Behind a user event the verdict waits until that event is set: the program may be using it
to order the two. Each command is compared with the latest 64 pending accesses to an object. While
a workaround orders the commands, or once the program has called a function unknown to cltap, it is a
note.",
    fixes: &["in-order-queues", "finish-after-enqueue"],
    is_symptom: false,
    rule: || Box::<UnorderedAccess>::default(),
};

const MAX_TOUCHES: usize = 64;
/// For each user event.
const MAX_SUSPECTS: usize = 1024;

/// One access of a command, by position.
#[derive(Clone, Copy)]
struct Touch(CommandId, usize);

impl Touch {
    /// `None` once the program may take the command to be over.
    #[inline]
    fn get(self, commands: &Commands) -> Option<(&Command, &Access)> {
        let command = commands.get(self.0).filter(|command| command.waited_by.is_none())?;
        Some((command, command.accesses.get(self.1)?))
    }
}

#[derive(Default)]
struct UnorderedAccess {
    /// By storage: the pending accesses that no later one stands in for.
    latest: PerObject<Vec<Touch>>,
    latest_on_host: Vec<Touch>,
    /// Unordered pairs, by a user event that may yet order them.
    suspects: FxHashMap<CommandId, Vec<[Touch; 2]>>,
}

fn writes(access: &Access) -> bool {
    access.usage == Use::Writes
}

/// How bad it is if nothing orders the two.
#[inline]
fn conflict(a: &Access, b: &Access) -> Option<Severity> {
    let is_sure = |writer: &Access, other: &Access| {
        writes(writer)
            && writer.is_exact()
            && (other.is_exact() || writer.extent.covers(&other.extent))
    };
    ((writes(a) || writes(b)) && a.overlaps(b))
        .then(|| if is_sure(a, b) || is_sure(b, a) { Error } else { Note })
}

/// Whether all that conflicts with `old` conflicts with `new` as badly.
#[inline]
fn stands_in(new: &Access, old: &Access) -> bool {
    let is_alike = writes(new) >= writes(old) && new.is_exact() == old.is_exact();
    (is_alike || (writes(new) && new.is_exact())) && new.extent.covers(&old.extent)
}

fn describe(finding: &mut Finding, view: View<'_>, pair: [(&Command, &Access); 2]) {
    let [(first, access), (second, _)] = pair;
    let what = access.storage.map_or("the same host memory".into(), |id| id.to_string());
    let names = pair.map(|(c, _)| &c.call.function.name);
    let is_sure = conflict(access, pair[1].1) == Some(Error);
    let verb = if is_sure { "touch" } else { "may both touch" };
    finding.says(format!("{} and {} {verb} {what} with no order between them", names[0], names[1]));
    for (command, access) in pair.into_iter().rev() {
        let verb = match (access.usage, access.argument) {
            (Use::Writes, Some(_)) => "may write",
            (Use::Writes, None) => "writes",
            (Use::Reads, _) => "reads",
            (Use::Maps, _) => "maps",
        };
        finding.call(
            command.call,
            format!("{} {verb} {}", view.command(command), view.access(access)),
        );
    }
    let cause = if !is_sure && pair.iter().any(|(_, access)| access.argument.is_some()) {
        Fault::Unknown.in_words("the trace cannot tell which bytes a kernel touches")
    } else if !is_sure {
        Fault::Unknown.in_words("the trace cannot tell which bytes of the image are meant")
    } else if view.model.program.has_unknown_function {
        Fault::Program
            .in_words("the program, unless a function that cltap does not know orders the two")
    } else if first.queue == second.queue {
        Fault::Program.in_words("the program; an out-of-order queue runs commands in any order")
    } else {
        Fault::Program.in_words("the program; commands of two queues run in any order")
    };
    finding.cause(cause);
    finding.advise(format!(
        "put the event of #{} in the wait list of #{}",
        first.id.seq, second.id.seq
    ));
    if first.queue != second.queue {
        finding.fixes(&["finish-after-enqueue"]);
    }
}

impl UnorderedAccess {
    fn enqueued(&mut self, cx: &mut Context<'_>, command: &Command) {
        let commands = &cx.view.model.commands;
        for (index, access) in command.accesses.iter().enumerate() {
            let latest = match access.storage {
                Some(storage) => self.latest.entry(storage),
                None => &mut self.latest_on_host,
            };
            let mut worst = None;
            latest.retain(|&touch| {
                let Some((other, theirs)) = touch.get(commands) else { return false };
                if other.precedes(command) {
                    return !stands_in(access, theirs);
                }
                // With threads, a call that was entered later may have returned first.
                if other.id != command.id
                    && let Some(severity) = conflict(theirs, access)
                    && worst.is_none_or(|(worst, _)| severity >= worst)
                    && other.order_is_known()
                    && command.order_is_known()
                    && !command.precedes(other)
                {
                    worst = Some((severity, touch));
                }
                true
            });
            push_within(latest, MAX_TOUCHES, Touch(command.id, index));
            if let Some((_, other)) = worst {
                self.judge(cx, [other, Touch(command.id, index)], None);
            }
        }
    }

    /// Reports an unordered pair that is free to run. `opened` is a user event just set.
    fn judge(&mut self, cx: &mut Context<'_>, touches: [Touch; 2], opened: Option<CommandId>) {
        let commands = &cx.view.model.commands;
        let [Some(a), Some(b)] = touches.map(|touch| touch.get(commands)) else { return };
        let mut gates = commands.gates(a.0).chain(commands.gates(b.0));
        if let Some(gate) = gates.find(|gate| Some(gate.id) != opened) {
            let suspects = self.suspects.entry(gate.id).or_default();
            if suspects.len() < MAX_SUSPECTS {
                suspects.push(touches);
            }
        } else if let Some(severity) = conflict(a.1, b.1)
            && !cx.model.is_cancelled(a.0)
            && !cx.model.is_cancelled(b.0)
        {
            let pair = if a.0.id < b.0.id { [a, b] } else { [b, a] };
            let site = Site::from(pair[1].0).with_kernel(pair[1].0.kernel.or(pair[0].0.kernel));
            let program = &cx.view.model.program;
            let is_mended = program.is_mended_by("finish-after-enqueue")
                || (a.0.queue == b.0.queue && program.is_mended_by("in-order-queues"));
            // A queue that a checkpoint had no room for is taken to be out of order.
            let queue = a.0.queue.filter(|_| a.0.queue == b.0.queue);
            let is_guess = queue
                .and_then(|id| cx.model.objects.get(id))
                .is_some_and(|queue| queue.created.is_none());
            let is_unsure = is_guess || program.has_unknown_function;
            let severity = if is_mended || is_unsure { Note } else { severity };
            cx.report(severity, site, |finding, view| describe(finding, view, pair));
        }
    }
}

impl Rule for UnorderedAccess {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_))
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(_))
    }

    fn is_engaged(&self) -> bool {
        !self.suspects.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            Change::Enqueued { command, .. } => self.enqueued(cx, command),
            Change::Finished(gate, how) if gate.is_user_event() => {
                let suspects = self.suspects.remove(&gate.id).filter(|_| how == Finish::Over);
                for pair in suspects.into_iter().flatten() {
                    self.judge(cx, pair, Some(gate.id));
                }
            }
            _ => {}
        }
    }
}
