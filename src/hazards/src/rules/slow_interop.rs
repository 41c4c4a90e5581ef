use cltap_model::show::duration;

use super::prelude::*;
use crate::words::plural;

pub static HAZARD: Hazard = Hazard {
    id: "slow-interop",
    summary: "Acquiring and releasing shared surfaces takes much of the time",
    explanation: "\
A note with the share of time, when the calls that acquire and release shared objects take a fifth or
more of the time from the first to the last of them, and at least 0.5 ms for each of five or more
acquires. The driver is probably copying each surface, or waiting for the graphics API to go idle.
Only time inside those calls counts, not what the device spends on their commands afterwards.

Acquire all of a frame's surfaces in one call, and keep them acquired across its kernels. For
Direct3D and VA-API, set `CL_CONTEXT_INTEROP_USER_SYNC` and synchronise yourself. See also
`interop-double-copy`.",
    fixes: &[],
    is_symptom: true,
    rule: || Box::<SlowInterop>::default(),
};

const MIN_ACQUIRES: u64 = 5;
const MIN_PERCENT: u64 = 20;
const MIN_NS_PER_ACQUIRE: u64 = 500_000;

#[derive(Default)]
struct SlowInterop {
    acquires: u64,
    /// Time with at least one such call open, and when the first began and the last ended.
    busy_ns: u64,
    began: Option<u64>,
    ended: u64,
    slowest: Option<(u64, CallRef)>,
}

impl Rule for SlowInterop {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Exit(f) if matches!(f.role, Role::Acquire | Role::Unacquire))
    }

    fn observe(&mut self, _: &mut Context<'_>, &change: &Change<'_>) {
        let Change::Exit(call @ &Call { start, end: Some(end), .. }) = change else { return };
        self.acquires += u64::from(call.function.role == Role::Acquire);
        self.busy_ns += end.saturating_sub(start.max(self.ended));
        self.began = self.began.or(Some(start));
        self.ended = self.ended.max(end);
        let took = end.saturating_sub(start);
        if self.slowest.is_none_or(|slowest| took > slowest.0) {
            self.slowest = Some((took, call.into()));
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let (Some(began), Some((took, slowest))) = (self.began, self.slowest) else { return };
        let span = self.ended.saturating_sub(began).max(self.busy_ns).max(1);
        let percent = self.busy_ns.saturating_mul(100) / span;
        let each = self.busy_ns / self.acquires.max(1);
        if self.acquires >= MIN_ACQUIRES && percent >= MIN_PERCENT && each >= MIN_NS_PER_ACQUIRE {
            let span = duration(span);
            let each = duration(each);
            let acquires = plural(self.acquires, "acquire");
            cx.report(Note, slowest, |finding, view| {
                finding
                    .says(format!(
                        "acquiring and releasing shared {SURFACE}s took {percent}% of {span}, or {each} for each of {acquires}"
                    ))
                    .call(slowest, format!("{} was the slowest, at {}", slowest.function.name, duration(took)))
                    .cause(if view.model.program.has_fix("interop-copy") {
                        Fault::Unknown.in_words(
                            "the interop-copy workaround, which copies each surface both ways",
                        )
                    } else {
                        Fault::Driver.in_words(
                            "likely the driver, which may copy each surface or wait for the \
                             graphics API",
                        )
                    })
                    .advise("acquire a frame's surfaces in one call, and keep them across its kernels");
            });
        }
    }
}
