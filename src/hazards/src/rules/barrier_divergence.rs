use cltap_trace::sanitized::{Divergence, Problem};

use super::prelude::*;
use crate::in_kernel::{self, work_item};

pub static HAZARD: Hazard = Hazard {
    id: "barrier-divergence",
    summary: "Only some work-items of a group reach a barrier",
    explanation: "\
With `--sanitize`, an error when some work-items of a group wait at a barrier while others end, or
wait at another one.

    if (i >= count) return;          // in the last group, some leave here
    barrier(CLK_LOCAL_MEM_FENCE);

Some GPUs let it pass and some hang. A compiler for a CPU may send the whole group the way of its
first work-item, which gives wrong results or a crash. Races and unset reads of such a launch are not
reported, since they follow from this; nor is anything else once a work-item has gone the wrong way.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(BarrierDivergence),
};

struct BarrierDivergence;

impl Rule for BarrierDivergence {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {
        let Some(fault) = in_kernel::fault_in(change) else { return };
        let Problem::Divergence(divergence) = &fault.problem else { return };
        let other_barrier =
            if let Divergence::OtherBarrier(place) = divergence { Some(place) } else { None };
        in_kernel::report(cx, Error, fault, other_barrier, |finding, scene| {
            finding.says(format!(
                "in kernel {}, only some work-items of a group reach a barrier",
                scene.kernel
            ));
            let who = work_item(&fault.work_item);
            match divergence {
                Divergence::Ended => scene.line(
                    finding,
                    &fault.place,
                    format!("{who} waits here, and another of its group has ended"),
                ),
                Divergence::OtherBarrier(place) => {
                    scene.line(finding, &fault.place, format!("{who} waits here"));
                    scene.line(finding, place, "another of its group waits here");
                }
                Divergence::Condition(place) => {
                    scene.line(finding, &fault.place, "all of a group must get here, or none");
                    scene.line(
                        finding,
                        place,
                        format!("for {who}, this differs from others of its group"),
                    );
                }
            }
            finding.cause(Fault::Program.in_words("the program"));
            finding.advise(
                "let every work-item reach the barrier, and put only the work under the condition",
            );
        });
    }
}
