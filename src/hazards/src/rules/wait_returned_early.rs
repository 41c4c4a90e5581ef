use std::collections::VecDeque;

use cltap_api::names::describe_status;
use cltap_api::{Blocks, cl::CL_COMPLETE};
use cltap_model::show::duration;
use cltap_model::{CommandId, Finish};
use cltap_trace::Note::{EventKept, EventStatus, OutlastedWait, Profiled};

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "wait-returned-early",
    summary: "A wait returned success before its commands were complete",
    explanation: "\
An error, and the driver's fault: the program goes on to read results that are not there yet, or to
free memory that is in use. rusticl 22.3 does this for a `clFinish` right after a `clFlush`.

It takes proof: a command that the wait covers awaits a user event that is still unset, or its status
is still not `CL_COMPLETE` 100 ms after the wait. A driver may update a status an instant after a
wait returns, and that is not reported. To tell the two apart, cltap holds such a wait until the
status changes or that time is up, at most three times in a run. It sees the statuses of commands
whose events the program holds. After a `clFinish` it also sees those of reads and maps with
`--verify`, and those of all commands with `--profile`.

To work around it, poll the last command's event until it is `CL_COMPLETE`.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<WaitReturnedEarly>::default(),
};

const MAX_TICKETS: usize = 1 << 16;

#[derive(Default)]
struct WaitReturnedEarly {
    /// Commands that were incomplete after a wait, and when that was first and last seen.
    doubts: FxHashMap<CommandId, (u64, u64)>,
    /// Those whose waits, given first, have not been seen to return.
    fresh: Vec<(u64, CommandId)>,
    /// The commands whose events the library holds, with their tickets, from the oldest that is pending.
    ticketed: VecDeque<(u64, CommandId)>,
}

/// The unset user event in the command's own wait list.
fn gate<'a>(view: View<'a>, command: &Command) -> Option<&'a Command> {
    let mut waits = command.waits.iter().filter_map(|&id| view.model.commands.get(id));
    waits.find(|wait| wait.is_user_event())
}

/// Reports a command that a wait has vouched for, if it is provably incomplete.
fn judge(cx: &mut Context<'_>, command: &Command, lag_ns: u64) -> Option<Occurrence> {
    let wait = command.waited_by?;
    let gate = gate(cx.view, command);
    let is_late = u128::from(lag_ns) >= cltap_trace::note::STATUS_LAG.as_nanos();
    if gate.is_none() && !is_late {
        return None;
    }
    let state = match (gate, command.status) {
        (Some(gate), _) => format!("awaited {}, which was unset", cx.command(gate)),
        (_, seen) => still(seen.map(|seen| seen.0), lag_ns),
    };
    Some(report(cx, wait, command, &state))
}

fn still(status: Option<i32>, lag_ns: u64) -> String {
    let status = status.map_or("pending".into(), describe_status);
    format!("was still {status} {} later", duration(lag_ns))
}

fn report(cx: &mut Context<'_>, wait: CallRef, command: &Command, state: &str) -> Occurrence {
    cx.report(Error, Site::from(wait).with_kernel(command.kernel), |finding, view| {
        let name = view.command(command);
        let function = &wait.function.name;
        finding
            .says(format!("{function} returned success before {name} was complete"))
            .call(wait, format!("{function} returned CL_SUCCESS"))
            .call(command.call, format!("{name} {state}"))
            .cause(
                Fault::Driver.in_words(
                    "the driver; a wait must not return until its commands have completed",
                ),
            )
            .advise("poll the command's event until it is CL_COMPLETE before using its results");
    })
}

impl WaitReturnedEarly {
    fn look_again(&mut self, cx: &mut Context<'_>, command: &Command, now: u64) {
        let Some((first, last)) = self.doubts.get_mut(&command.id) else { return };
        *last = now.max(*last);
        let reported = judge(cx, command, *last - *first);
        if reported.is_some() {
            self.doubts.remove(&command.id);
        }
    }

    fn returned(&mut self, cx: &mut Context<'_>, call: &Call) {
        let commands = &cx.view.model.commands;
        let ours: Vec<_> = self.fresh.extract_if(.., |fresh| fresh.0 == call.seq).collect();
        for (_, id) in ours {
            match commands.get(id).filter(|_| call.succeeded()) {
                Some(command) => self.look_again(cx, command, 0),
                None => _ = self.doubts.remove(&id),
            }
        }
    }
}

impl Rule for WaitReturnedEarly {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note | Topic::WaitingCommand)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(_))
            || matches!(topic, Topic::Exit(f) if f.blocks != Blocks::Never || f.poll)
    }

    fn is_engaged(&self) -> bool {
        !self.doubts.is_empty() || !self.fresh.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let model = cx.view.model;
        match change {
            Change::Finished(command, how) => {
                let is_doubted = !self.doubts.is_empty() && self.doubts.contains_key(&command.id);
                if is_doubted {
                    self.doubts.remove(&command.id);
                }
                // With no status to say otherwise, the model takes the wait's word.
                if how == Finish::Over && !is_doubted && !command.waits.is_empty() {
                    judge(cx, command, 0);
                }
            }
            Change::Note(&EventStatus { event, status }, inside) if status > CL_COMPLETE => {
                let event = model.objects.find(Kind::Event, event);
                let Some(command) = event.and_then(|event| model.command_of(event)) else { return };
                let now = cx.reader.time();
                match inside.filter(|call| call.blocks()) {
                    Some(wait)
                        if command.waited_by.is_none()
                            && !self.doubts.contains_key(&command.id) =>
                    {
                        self.doubts.insert(command.id, (now, now));
                        self.fresh.push((wait.seq, command.id));
                    }
                    _ => self.look_again(cx, command, now),
                }
            }
            Change::Note(&(Profiled { ticket } | EventKept { ticket }), Some(_)) => {
                while self.ticketed.front().is_some_and(|(_, id)| model.commands.get(*id).is_none())
                    || self.ticketed.len() >= MAX_TICKETS
                {
                    self.ticketed.pop_front();
                }
                self.ticketed.extend(model.frame().command.map(|id| (ticket, id)));
            }
            Change::Note(&OutlastedWait { ticket, status, lag_ns }, Some(wait)) => {
                cx.reader.spend(self.ticketed.len());
                let found = self.ticketed.iter().find(|(its, _)| *its == ticket);
                // The library goes by the queue's address, which a released queue may have had too.
                if let Some(command) = found.and_then(|(_, id)| model.commands.get(*id))
                    && command.queue == model.frame().first(Kind::Queue)
                {
                    report(cx, wait.into(), command, &still(Some(status), lag_ns));
                }
            }
            Change::Exit(call) if call.function.poll => {
                // A run of polls vouches only for when it began: the last may have been held up.
                let polled =
                    model.polled_status(call).and_then(|(event, _)| model.command_of(event));
                if let Some(command) = polled {
                    self.look_again(cx, command, call.start);
                }
            }
            Change::Exit(call) => self.returned(cx, call),
            _ => {}
        }
    }
}
