use cltap_trace::Ending;

use super::prelude::*;
use crate::words::{CONTROL_C, plural, signal_name};

pub static HAZARD: Hazard = Hazard {
    id: "exit-with-work-pending",
    summary: "The process exits with commands that are not known to be complete",
    explanation: "\
The driver's exit handlers then take apart what its threads are still using, and the program's own
destructors free memory that transfers may still touch. Most runs survive, so it is a note. It is an
error when the process went on to crash or hang.

Call `clFinish` on every queue before `main` returns.",
    fixes: &["safe-exit"],
    is_symptom: false,
    rule: || Box::new(ExitWithWorkPending),
};

/// How severe a hazard of the exit is, and the words that say how that exit went.
pub fn aftermath(view: View<'_>) -> (Severity, String) {
    /// SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGTERM and Ctrl-C: how people end a process that hangs.
    const IMPATIENCE: [i32; 6] = [1, 2, 3, 9, 15, CONTROL_C];
    match (view.fate(), view.reader.trace().ending()) {
        (Fate::Crashed(signal), _) => {
            (Error, format!(", and then died of {}", signal_name(signal)))
        }
        (Fate::Abrupt, _) => (Error, ", and then ended abruptly".into()),
        (Fate::Killed, Some(Ending::Signaled(signal))) if !IMPATIENCE.contains(&signal) => {
            (Note, String::new())
        }
        (Fate::Killed, _) => (Error, ", and then hung until it was killed".into()),
        _ => (Note, String::new()),
    }
}

struct ExitWithWorkPending;

impl Rule for ExitWithWorkPending {
    fn end(&mut self, cx: &mut Context<'_>) {
        let model = cx.model;
        let is_work = |command: &&Command| !command.is_user_event() && command.waited_by.is_none();
        let work = || model.commands.pending().filter(is_work);
        let oldest = model.program.exiting.and_then(|_| work().min_by_key(|command| command.id));
        let Some(oldest) = oldest else { return };
        let (severity, then) = aftermath(cx.view);
        cx.report(severity, oldest, |finding, view| {
            let commands = plural(work().count() as u64, "command");
            finding
                .says(format!(
                    "the process began to exit with {commands} not known to be complete{then}"
                ))
                .cause(
                    Fault::Program.in_words("the program; nothing waits for its commands at exit"),
                )
                .advise("call clFinish on every queue before exiting");
            view.list(finding, work(), "was pending");
        });
    }
}
