use cltap_trace::Note as Seen;
use cltap_trace::earlier::Pile;

use super::prelude::*;
use crate::left_out::LeftOut;
use crate::words::{count, plural};

pub static HAZARD: Hazard = Hazard {
    id: "leak",
    summary: "Objects pile up and are never released",
    explanation: "\
A warning when the trace ends with 1,000 or more unreleased objects from one call site, and their
number kept growing: their creation spans at least half of the run's calls, or they are events of a
process that has exited. Events are the usual case:

    cl_event done;
    clEnqueueWriteBuffer(queue, ..., &done);       // each frame, and no clReleaseEvent

Fewer objects, or a pool that was filled once, give a note when the process exits. That is harmless,
since the system takes everything back. A `leak` is found when the program ends, or by `cltap check`
on the trace of one that still runs. Objects that were dropped at the size limit count too; where the
trace cannot tell which of those were released, the finding says \"at least\".",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<Leak>::default(),
};

const MANY: u64 = 1000;
const SITES_SHOWN: usize = 5;

#[derive(Default)]
struct Leak {
    /// `None` unless the trace begins with a checkpoint that counts what it left out.
    left_out: Option<LeftOut>,
}

fn at_least(is_lower_bound: bool) -> &'static str {
    if is_lower_bound { "at least " } else { "" }
}

fn what(pile: &Pile) -> String {
    let noun = match pile.first.0 {
        Kind::Mem => "memory object".into(),
        Kind::Svm => "allocation".into(),
        kind => kind.name().replace('_', " "),
    };
    let size = (pile.bytes > 0).then(|| format!(" ({} bytes)", count(pile.bytes)));
    let objects = plural(pile.objects, &noun);
    format!("{}{objects}{}", at_least(pile.is_lower_bound), size.unwrap_or_default())
}

fn cite(finding: &mut Finding, pile: &Pile, call: CallRef) {
    let function = &call.function.name;
    let kind = pile.first.0.name();
    let number = pile.first.1;
    finding.call(call, format!("{function} made {}, from {kind}#{number} on", what(pile)));
}

impl Leak {
    fn left_out(&self) -> Vec<Pile> {
        self.left_out.as_ref().map(LeftOut::piles).unwrap_or_default()
    }

    /// The unreleased objects by call site, each with its first call. Largest first.
    fn piles(&self, view: View<'_>) -> Vec<(Pile, CallRef)> {
        let are_some_uncounted = view.model.program.kept_partly && self.left_out.is_none();
        let piles = view.model.piles(self.left_out()).into_iter().filter_map(|mut pile| {
            pile.is_lower_bound |= are_some_uncounted;
            view.earlier_call(pile.first_call).map(|call| (pile, call))
        });
        piles.collect()
    }
}

impl Rule for Leak {
    fn wants(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Checkpoint)
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        matches!(topic, Topic::Exit(f) if matches!(f.role, Role::Retain | Role::Release | Role::Free))
    }

    fn is_engaged(&self) -> bool {
        self.left_out.as_ref().is_some_and(|left_out| !left_out.is_empty())
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match (change, &mut self.left_out) {
            (Change::Note(Seen::Overview(overview), _), left_out) => {
                *left_out = Some(LeftOut::new(overview.left_out.clone()));
            }
            (Change::Exit(call), Some(left_out)) => left_out.count(cx.model, call),
            _ => {}
        }
    }

    fn keep(&self, _: View<'_>, keeping: &mut Keeping) {
        keeping.left_out = self.left_out();
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let has_exited = cx.fate() == Fate::Exited;
        let calls = cx.model.latest_call();
        let (growing, mut rest): (Vec<_>, Vec<_>) =
            self.piles(cx.view).into_iter().partition(|(pile, call)| {
                let spans_the_run = pile.last_call.saturating_sub(call.seq) >= calls / 2;
                pile.objects >= MANY
                    && (spans_the_run || (has_exited && pile.first.0 == Kind::Event))
            });
        for (pile, call) in growing {
            cx.report(Warning, call, |finding, _| {
                cite(finding, &pile, call);
                let objects = what(&pile);
                let function = &call.function.name;
                let advice = match pile.first.0 {
                    Kind::Event => {
                        "call clReleaseEvent on each, or pass NULL for an event that is not needed"
                    }
                    _ => "release each after its last use, or create one and reuse it",
                };
                finding
                    .says(format!("{objects} from one {function} call were never released"))
                    .cause(
                        Fault::Program.in_words(
                            "the program; each object holds memory until its last release",
                        ),
                    )
                    .advise(advice);
            });
        }
        let at_least = at_least(rest.iter().any(|(pile, _)| pile.is_lower_bound));
        rest.retain(|(pile, _)| pile.objects > 0);
        if let Some(&(_, largest)) = rest.first().filter(|_| has_exited) {
            cx.report(Note, largest, |finding, _| {
                let objects =
                    rest.iter().map(|(pile, _)| pile.objects).fold(0, u64::saturating_add);
                let objects = plural(objects, "object");
                for (pile, call) in rest.iter().take(SITES_SHOWN) {
                    cite(finding, pile, *call);
                }
                finding
                    .says(format!("the process exited without releasing {at_least}{objects}"))
                    .cause(Fault::Unknown.in_words("nobody; the system takes them back"));
            });
        }
    }
}
