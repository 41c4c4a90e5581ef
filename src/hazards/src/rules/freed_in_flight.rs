use cltap_model::CommandId;

use super::prelude::*;
use crate::per_object::{PerObject, push_within};

pub static HAZARD: Hazard = Hazard {
    id: "freed-in-flight",
    summary: "SVM or USM memory is freed while a command may still use it",
    explanation: "\
An error. Unlike `clReleaseMemObject`, `clSVMFree` and `clMemFreeINTEL` free at once, whatever is
enqueued. The program must first know that every command that uses the memory has completed, a
pending `clEnqueueSVMUnmap` included.

Wait for those commands, or free with `clEnqueueSVMFree` behind them, or with
`clMemBlockingFreeINTEL`. An enqueued free that nothing orders after them is an error too.",
    fixes: &["defer-release"],
    is_symptom: false,
    rule: || Box::<FreedInFlight>::default(),
};

const MAX_USERS: usize = 64;

#[derive(Default)]
struct FreedInFlight {
    /// By allocation: the pending commands that use it and that no other of them follows.
    users: PerObject<Vec<CommandId>>,
}

impl FreedInFlight {
    /// `command` is the free itself, where that is enqueued.
    fn free(&mut self, cx: &mut Context<'_>, call: &Call, command: Option<&Command>) {
        let model = cx.view.model;
        let is_unordered = |user: &&Command| {
            user.waited_by.is_none()
                && command
                    .is_none_or(|free| !user.precedes(free) && model.commands.gate(free).is_none())
        };
        for id in model.frame().all.iter().filter_map(|handle| handle.object) {
            let users = self.users.remove(id).unwrap_or_default();
            let mut users = users.into_iter().filter_map(|user| model.commands.get(user));
            let Some(user) = users.find(is_unordered) else { continue };
            let is_mended = model.program.has_fix("defer-release");
            let site = Site::from(call).with_kernel(user.kernel);
            cx.report(if is_mended { Note } else { Error }, site, |finding, view| {
                finding
                    .says(format!(
                        "{id} is freed while {} may still use it",
                        user.call.function.name
                    ))
                    .call(call, view.show_entry(call))
                    .call(
                        user.call,
                        format!("{} uses it, and is not known to be complete", view.command(user)),
                    )
                    .cause("the program; a free does not wait for commands")
                    .advise(format!(
                        "wait for #{} first, or enqueue the free behind it",
                        user.id.seq
                    ));
            });
        }
    }
}

impl Rule for FreedInFlight {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enqueued(_))
            || matches!(topic, Topic::Enter(f) if f.role == Role::Free && !f.enqueues)
    }

    #[inline]
    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match change {
            _ if !cx.model.objects.has_had(Kind::Svm) => {}
            Change::Enter(call) if !call.blocks() => self.free(cx, call, None),
            Change::Enqueued { call, command } if command.role() == Role::Free => {
                self.free(cx, call, Some(command));
            }
            Change::Enqueued { command, .. } => {
                let (commands, recorded) = (&cx.model.commands, command.accesses.iter());
                let used = command
                    .held
                    .iter()
                    .copied()
                    .chain(recorded.filter_map(|access| access.storage));
                for id in used.filter(|id| id.kind == Kind::Svm) {
                    let users = self.users.entry(id);
                    users.retain(|&user| {
                        commands
                            .get(user)
                            .is_some_and(|user| user.id != command.id && !user.precedes(command))
                    });
                    push_within(users, MAX_USERS, command.id);
                }
            }
            _ => {}
        }
    }
}
