use std::cmp::Reverse;

use cltap_model::Object;

use super::prelude::*;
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
on the trace of one that still runs.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::new(Leak),
};

const MANY: u64 = 1000;
const SITES_SHOWN: usize = 5;

struct Leak;

/// The unreleased objects of one kind from one call site.
struct Pile {
    first: (ObjectId, CallRef),
    last_call: u64,
    objects: u64,
    bytes: u64,
}

impl Pile {
    fn add(&mut self, object: &Object, created: CallRef) {
        if created.seq < self.first.1.seq {
            self.first = (object.id, created);
        }
        let size = object.mem().filter(|_| object.parent.is_none()).and_then(|mem| mem.size);
        (self.last_call, self.objects) = (self.last_call.max(created.seq), self.objects + 1);
        self.bytes = self.bytes.saturating_add(size.unwrap_or(0));
    }

    fn what(&self) -> String {
        let kind = self.first.0.kind;
        let noun = match kind {
            Kind::Mem => "memory object".into(),
            Kind::Svm => "allocation".into(),
            _ => kind.name().replace('_', " "),
        };
        let size = (self.bytes > 0).then(|| format!(" ({} bytes)", count(self.bytes)));
        plural(self.objects, &noun) + &size.unwrap_or_default()
    }

    fn cite(&self, finding: &mut Finding) {
        let (object, call) = self.first;
        finding
            .call(call, format!("{} made {}, from {object} on", call.function.name, self.what()));
    }
}

impl Rule for Leak {
    fn end(&mut self, cx: &mut Context<'_>) {
        let mut piles = FxHashMap::default();
        for object in cx.model.objects.iter().filter(|object| object.references > 0) {
            // A command buffer owns its commands' handles.
            if let Some(call) = object.created.filter(|_| object.id.kind != Kind::MutableCommand) {
                let blank = Pile { first: (object.id, call), last_call: 0, objects: 0, bytes: 0 };
                let key = (call.caller, call.function.id, object.id.kind);
                piles.entry(key).or_insert(blank).add(object, call);
            }
        }
        let mut piles: Vec<_> = piles.into_values().collect();
        piles.sort_unstable_by_key(|pile| (Reverse(pile.objects), pile.first.1.seq));
        let (has_exited, calls) = (cx.fate() == Fate::Exited, cx.model.latest_call());
        let (growing, rest): (Vec<_>, Vec<_>) = piles.into_iter().partition(|pile| {
            let spans_the_run = pile.last_call - pile.first.1.seq >= calls / 2;
            pile.objects >= MANY
                && (spans_the_run || (has_exited && pile.first.0.kind == Kind::Event))
        });
        for pile in growing {
            let (object, call) = pile.first;
            cx.report(Warning, call, |finding, _| {
                pile.cite(finding);
                finding
                    .says(format!("{} from one {} call were never released", pile.what(), call.function.name))
                    .cause("the program; each object holds memory until its last release")
                    .advise(match object.kind {
                        Kind::Event => "call clReleaseEvent on each, or pass NULL for an event that is not needed",
                        _ => "release each after its last use, or create one and reuse it",
                    });
            });
        }
        if let Some(largest) = rest.first().filter(|_| has_exited) {
            cx.report(Note, largest.first.1, |finding, _| {
                let objects = plural(rest.iter().map(|pile| pile.objects).sum(), "object");
                rest.iter().take(SITES_SHOWN).for_each(|pile| pile.cite(finding));
                finding
                    .says(format!("the process exited without releasing {objects}"))
                    .cause("nobody; the system takes them back");
            });
        }
    }
}
