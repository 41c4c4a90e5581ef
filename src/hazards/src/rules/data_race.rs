use cltap_model::show::printable;
use cltap_trace::sanitized::{Access, Between, Problem, Race, Space};

use super::prelude::*;
use crate::in_kernel::{self, verb, work_item};

pub static HAZARD: Hazard = Hazard {
    id: "data-race",
    summary: "Work-items use the same bytes, one of them writes, and nothing orders them",
    explanation: "\
With `--sanitize`, an error when two work-items of a launch access the same local or global bytes, at
least one writes, and no barrier with that memory's fence lies between them. Between work-groups no
barrier can. One buffer that is given as two arguments counts as one.

    tile[id] = in[i];
    out[i] = tile[id + 1];    // barrier(CLK_LOCAL_MEM_FENCE) is missing

The result depends on the order in which a device runs work-items, so it is often right on one and
wrong on another. Atomics, neighbouring bytes and stores of the same value do not race.

A plain read of what atomics change is a warning, since programs do that to save an atomic. It is a
note where the kernel has a lock or a flag made of atomics, or sub-group barriers: those may well
order the two, and the checks do not follow them.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(DataRace),
};

struct DataRace;

impl Rule for DataRace {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Note)
    }

    fn observe(&mut self, cx: &mut Context<'_>, change: &Change<'_>) {
        let Some(fault) = in_kernel::fault_in(change) else { return };
        let Problem::Race(race) = &fault.problem else { return };
        let both = [Some(fault.access), race.other.as_ref().map(|other| other.1)];
        let is_peek =
            both.contains(&Some(Access::Read)) && both.into_iter().flatten().any(Access::is_atomic);
        let severity = match (race.may_be_ordered, is_peek) {
            (true, _) => Note,
            (false, true) => Warning,
            (false, false) => Error,
        };
        in_kernel::report(
            cx,
            severity,
            fault,
            race.other.as_ref().map(|other| &other.0),
            |finding, scene| {
                let is_local =
                    fault.memory.as_ref().is_some_and(|memory| memory.space == Space::Local);
                let (who, advice) = wording(
                    race,
                    if is_local { "CLK_LOCAL_MEM_FENCE" } else { "CLK_GLOBAL_MEM_FENCE" },
                );
                finding.says(format!(
                    "in kernel {}, {who} race on {}",
                    scene.kernel,
                    scene.memory()
                ));
                let position = scene.position(race.offset as i64);
                scene.line(
                    finding,
                    &fault.place,
                    format!("{} {} {position}", work_item(&fault.work_item), verb(fault.access)),
                );
                let rival =
                    race.other_work_item.as_deref().map_or("another work-item".into(), work_item);
                match &race.other {
                    Some((place, access)) => scene.line(
                        finding,
                        place,
                        format!("{rival} {} the same bytes", verb(*access)),
                    ),
                    None => _ = finding.remark(format!("{rival} uses the same bytes")),
                }
                if let Some(alias) = &race.alias {
                    finding.remark(format!(
                        "the launch gives the same memory as `{}` too",
                        printable(alias)
                    ));
                }
                finding.advise(advice).cause(match severity {
                Note => Fault::Unknown.in_words("the trace cannot tell; the kernel's atomics or sub-group barriers may order the two"),
                _ => Fault::Program.in_words("the program"),
            });
            },
        );
    }
}

/// Who races, and what to try.
fn wording(race: &Race, fence: &str) -> (&'static str, String) {
    let who =
        if race.between == Between::WorkGroups { "work-groups" } else { "work-items of one group" };
    let advice = match race.between {
        _ if race.alias.is_some() => {
            "give the kernel separate memory for its input and its output".into()
        }
        Between::WorkGroups => {
            "use atomics, or split the kernel in two; no barrier reaches across work-groups".into()
        }
        Between::Unfenced => format!("add {fence} to the barrier between the two"),
        Between::WorkItems => format!("put barrier({fence}) between the two, or use atomics"),
    };
    (who, advice)
}
