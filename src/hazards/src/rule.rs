//! What a hazard's file provides.

use cltap_api::{Function, Kind};
use cltap_model::Change;
use cltap_trace::earlier::Fact;
use cltap_trace::{Call, Sighting};

use crate::context::{Context, View};
use crate::earlier::Keeping;
use crate::hang::Hang;
use crate::stall::Stall;

pub struct Hazard {
    /// Stable: scripts and suppressions use it.
    pub id: &'static str,
    /// One line.
    pub summary: &'static str,
    /// Markdown: when it fires and how severely, what is legal, and what to do.
    pub explanation: &'static str,
    /// The workarounds to suggest, best first, unless a finding names its own.
    pub fixes: &'static [&'static str],
    /// It tends to follow from other hazards, so reports list it after them.
    pub is_symptom: bool,
    pub(crate) rule: fn() -> Box<dyn Rule>,
}

/// A sort of [`Change`]. Rules subscribe, so that a call costs only the rules that care for it.
#[derive(Clone, Copy)]
pub enum Topic<'a> {
    Enter(&'a Function),
    Exit(&'a Function),
    /// The exit of any call that failed.
    Failure,
    NewThread,
    Note,
    /// Only the notes that stand in for dropped calls.
    Checkpoint,
    Created(Kind),
    Released(Kind),
    /// [`Change::DeadUse`] and [`Change::OverReleased`].
    Misuse,
    /// A command of this function.
    Enqueued(&'a Function),
    Progressed,
    Finished(&'a Function),
    /// The end of any command that failed.
    FailedCommand,
    /// The enqueue and the end of any command that had pending ones in its wait list.
    WaitingCommand,
}

#[allow(unused_variables, reason = "the defaults name their parameters")]
pub trait Rule: Send {
    /// Asked once for each topic, before the first change.
    fn wants(&self, topic: Topic<'_>) -> bool {
        false
    }

    /// Further topics, which matter only while the rule [`Rule::is_engaged`]. Asked once too.
    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        false
    }

    /// Whether it remembers something that later changes bear on. Asked whenever it has run.
    fn is_engaged(&self) -> bool {
        false
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {}

    /// [`Rule::observe`] and [`Rule::is_engaged`] in one dynamic call. Rules leave it as it is.
    fn take(&mut self, cx: &mut Context<'_>, change: &Change<'_>) -> bool {
        self.observe(cx, change);
        self.is_engaged()
    }

    /// A wait or a poll has made no progress for the stall time.
    fn stalled(&mut self, cx: &mut Context<'_>, stall: &Stall<'_>) {}

    /// A call that is no wait has not returned in the time that it gets. Only a live check hears of it.
    fn hung(&mut self, cx: &mut Context<'_>, hang: &Hang<'_>, sighting: Sighting) {}

    /// The stall with this id, or the hung call with this number, has ended after all.
    fn resumed(&mut self, cx: &mut Context<'_>, stall: u64) {}

    /// A live check has caught up with its program, `now` nanoseconds into the trace.
    fn review(&mut self, cx: &mut Context<'_>, now: u64) {}

    /// A call passed to [`Context::await_outcome`] has returned, or the trace has ended
    /// without that. See [`crate::context::View::crashed_in`].
    fn outcome(&mut self, cx: &mut Context<'_>, call: &Call) {}

    /// The calls so far are about to be dropped at the size limit. Adds what it must remember of them.
    fn keep(&self, view: View<'_>, keeping: &mut Keeping) {}

    /// The trace begins with a checkpoint, which has this fact of some rule's [`Rule::keep`].
    fn recall(&mut self, view: View<'_>, fact: &Fact) -> Option<()> {
        None
    }

    /// The trace has been read to its end. See [`Context::fate`] for what kind of end.
    fn end(&mut self, cx: &mut Context<'_>) {}
}
