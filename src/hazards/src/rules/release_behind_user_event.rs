use std::collections::BTreeMap;

use cltap_model::CommandId;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "release-behind-user-event",
    summary: "An object is released while a command awaits a user event",
    explanation: "\
The specification asks that every user event in a wait list be set before any object other than an
event is released, and leaves the behaviour undefined otherwise. A release may wait for the object's
commands, and so for an event that the same thread was about to set. Most drivers do not, so it is a
note.

Call `clSetUserEventStatus` first, then release.",
    fixes: &["defer-release"],
    is_symptom: false,
    rule: || Box::<ReleaseBehindUserEvent>::default(),
};

#[derive(Default)]
struct ReleaseBehindUserEvent {
    /// Unset user events, each with the first command that awaits it.
    awaited: BTreeMap<CommandId, CallRef>,
}

impl Rule for ReleaseBehindUserEvent {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::WaitingCommand)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Finished(_) | Topic::Released(_))
    }

    fn is_engaged(&self) -> bool {
        !self.awaited.is_empty()
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        let commands = &cx.view.model.commands;
        match change {
            Change::Enqueued { command, .. } => {
                let waits = command.waits.iter().filter_map(|&id| commands.get(id));
                for gate in waits.filter(|wait| wait.is_user_event()) {
                    self.awaited.entry(gate.id).or_insert(command.call);
                }
            }
            Change::Finished(gate, _) if gate.is_user_event() => _ = self.awaited.remove(&gate.id),
            Change::Released { call, object }
                if !matches!(object.id.kind, Kind::Event | Kind::Svm) =>
            {
                let Some((&gate, &waiter)) = self.awaited.first_key_value() else { return };
                cx.report(Note, call, |finding, view| {
                    let gate =
                        commands.get(gate).map(|gate| view.command(gate)).unwrap_or_default();
                    finding
                        .says(format!(
                            "{} is released while a command awaits {gate}, which is unset",
                            view.name(object.id)
                        ))
                        .call(call, view.show_entry(call))
                        .call(waiter, format!("{} awaits {gate}", waiter.function.name))
                        .cause(Fault::Program.in_words(
                            "the program, if it breaks; the specification leaves this \
                             undefined",
                        ))
                        .advise("set the event before releasing anything");
                });
            }
            _ => {}
        }
    }
}
