use cltap_api::Blocks;

use super::prelude::*;

pub static HAZARD: Hazard = Hazard {
    id: "blocking-call-in-callback",
    summary: "An event callback blocks on OpenCL",
    explanation: "\
A warning when an event callback calls `clFinish`, `clWaitForEvents`, a blocking transfer or map, or
a build without a callback. The specification leaves that undefined. Callbacks often run on the one
thread that completes the driver's commands, which then waits for itself. It is a note for a wait on
events that are known to be complete.

In a callback, enqueue without blocking and call `clFlush`, or hand the work to a thread of your own.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(BlockingCallInCallback),
};

struct BlockingCallInCallback;

impl Rule for BlockingCallInCallback {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Enter(f) if f.blocks != Blocks::Never || f.role == Role::Build)
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        if let Change::Enter(call) = change
            && let Some(callback) = cx.view.reader.enclosing_call()
            && callback.function.name == "event_notify"
            && (call.blocks() || call.arg("pfn_notify").number() == Some(0))
        {
            let is_idle = call.function.role == Role::Wait && cx.model.awaited_by(call).is_empty();
            cx.report(if is_idle { Note } else { Warning }, call, |finding, view| {
                finding
                    .says(format!("an event callback blocks in {}", call.function.name))
                    .call(call, view.show_entry(call))
                    .call(callback, view.show_entry(callback))
                    .cause(Fault::Program.in_words(
                        "the program; the callback may be on the thread that has to \
                         complete the work",
                    ))
                    .advise("enqueue without blocking and call clFlush, or hand the work to another thread");
            });
        }
    }
}
