use std::cmp::Reverse;

use cltap_trace::Note as Seen;
use cltap_trace::earlier::{Pile, Streak};

use super::prelude::*;
use crate::growth::{self, Growth, between, is_memory};
use crate::left_out::LeftOut;
use crate::words::{count, plural};

pub static HAZARD: Hazard = Hazard {
    id: "leak",
    summary: "Objects pile up and are never released",
    explanation: "\
A warning when one call site's queues, contexts or memory grow steadily: the program makes one, works,
makes the next, and neither uses nor releases the earlier ones again.

    for (int frame = 0; frame < frames; frame++) {
        queue = clCreateCommandQueue(context, device, 0, NULL);    // and no release
        ...
    }

Where the trace ends, by an exit, a crash or a kill, that takes about 32 such rounds, and for memory
16 MiB. While the program runs it takes 100 rounds, or for memory 500 rounds and 256 MiB, and the warning
becomes a note if the objects are used or released after all. Growth that has levelled off is no leak.
Under Python and other languages with a collector, it takes 2,500 rounds.

Objects of any kind are a warning when the trace ends with 1,000 or more from one call site, and their
creation spans at least half of the run's calls, or they are events of a process that has exited.
Objects that were dropped at the size limit count too; where the trace cannot tell which of those were
released, the finding says \"at least\".

Whatever else is left when the process exits is a note. That is harmless, since the system takes
everything back.",
    fixes: &[],
    is_symptom: false,
    rule: || Box::<Leak>::default(),
};

const MANY: u64 = 1000;
const SITES_SHOWN: usize = 5;
const SECOND: u64 = 1_000_000_000;

/// What a streak needs to be a leak.
struct Limits {
    steps: u64,
    steps_for_memory: u64,
    bytes: u64,
}

/// A site's first objects are made before steps are counted.
const AT_THE_END: Limits = Limits { steps: 24, steps_for_memory: 24, bytes: 16 << 20 };
/// Higher, since a pool that is being filled looks the same. Pools of buffers are the largest.
const WHILE_RUNNING: Limits = Limits { steps: 92, steps_for_memory: 492, bytes: 256 << 20 };
/// Python lets garbage lie for up to 2,000 allocations.
const STEPS_WITH_A_COLLECTOR: u64 = 2500;
const WITH_A_COLLECTOR: [&str; 8] =
    ["python", "pypy", "java", "dotnet", "mono", "julia", "node", "ruby"];

/// A call site.
type Place = (u64, u32);

fn place(call: cltap_trace::earlier::Call) -> Place {
    (call.caller, call.function)
}

#[derive(Default)]
struct Leak {
    /// `None` unless the trace begins with a checkpoint that counts what it left out.
    left_out: Option<LeftOut>,
    growth: Growth,
    /// In a live check: when each site first passed the limits, and its steps then.
    suspects: FxHashMap<Place, (u64, u64)>,
    /// In a live check: what has been reported. `None` where its objects could not be counted.
    reported: FxHashMap<Place, Option<Occurrence>>,
}

fn at_least(is_lower_bound: bool) -> &'static str {
    if is_lower_bound { "at least " } else { "" }
}

/// `3 memory objects (4,096 bytes)`.
fn amount(kind: Kind, objects: u64, bytes: u64) -> String {
    let noun = match kind {
        Kind::Mem => "memory object".into(),
        Kind::Svm => "allocation".into(),
        kind => kind.name().replace('_', " "),
    };
    let size = (bytes > 0).then(|| format!(" ({} bytes)", count(bytes)));
    format!("{}{}", plural(objects, &noun), size.unwrap_or_default())
}

fn what(pile: &Pile) -> String {
    format!("{}{}", at_least(pile.is_lower_bound), amount(pile.first.0, pile.objects, pile.bytes))
}

/// Much memory comes first, then what drivers have few of, then the most numerous.
fn importance(kind: Kind, objects: u64, bytes: u64) -> impl Ord {
    let mebibytes = bytes >> 20;
    Reverse((mebibytes, kind == Kind::Context, kind == Kind::Queue, objects, bytes))
}

fn cite(finding: &mut Finding, pile: &Pile, call: CallRef) {
    let function = &call.function.name;
    let kind = pile.first.0.name();
    let number = pile.first.1;
    let text = match pile.objects {
        1 => format!("{function} made {}, {kind}#{number}", what(pile)),
        _ => format!("{function} made {}, from {kind}#{number} on", what(pile)),
    };
    finding.call(call, text);
}

fn describe_leak(finding: &mut Finding, pile: &Pile, call: CallRef, streak: Option<&Streak>) {
    cite(finding, pile, call);
    if let Some(streak) = streak {
        finding.remark(format!(
            "their number kept growing, and {} were left behind: no later command names them",
            count(streak.objects.min(pile.objects))
        ));
    }
    let advice = match pile.first.0 {
        Kind::Event => "call clReleaseEvent on each, or pass NULL for an event that is not needed",
        _ => "release each after its last use, or create one and reuse it",
    };
    finding
        .cause(
            Fault::Program.in_words("the program; each object holds memory until its last release"),
        )
        .advise(advice);
}

/// `piles` are in order of importance.
fn describe_remains(finding: &mut Finding, piles: &[(Pile, CallRef)], is_lower_bound: bool) {
    let mut kinds = Vec::<(Kind, u64, u64)>::new();
    for (pile, _) in piles {
        match kinds.iter_mut().find(|sums| sums.0 == pile.first.0) {
            Some((_, objects, bytes)) => {
                *objects = objects.saturating_add(pile.objects);
                *bytes = bytes.saturating_add(pile.bytes);
            }
            None => kinds.push((pile.first.0, pile.objects, pile.bytes)),
        }
    }
    let objects = plural(kinds.iter().map(|sums| sums.1).fold(0, u64::saturating_add), "object");
    let kinds: Vec<_> = kinds.iter().map(|&(kind, n, bytes)| amount(kind, n, bytes)).collect();
    for (pile, call) in piles.iter().take(SITES_SHOWN) {
        cite(finding, pile, *call);
    }
    if piles.len() > SITES_SHOWN {
        let places = plural((piles.len() - SITES_SHOWN) as u64, "more place");
        finding.remark(format!("and the rest at {places}"));
    }
    let at_least = at_least(is_lower_bound);
    finding
        .says(format!(
            "the process exited without releasing {at_least}{objects}: {}",
            kinds.join(", ")
        ))
        .cause(Fault::Unknown.in_words("nobody; the system takes them back"));
}

fn has_collector(view: View<'_>) -> bool {
    let name = view.model.program.name().to_lowercase();
    let language = name.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    // Windows has `pythonw` and `javaw`.
    let names = [language, language.trim_end_matches('w')];
    view.model.program.has_python_lines()
        || names.iter().any(|name| WITH_A_COLLECTOR.contains(name))
}

impl Leak {
    fn left_out(&self) -> Vec<Pile> {
        self.left_out.as_ref().map(LeftOut::piles).unwrap_or_default()
    }

    /// The unreleased objects by call site, each with its first call. Most important first.
    fn piles(&self, view: View<'_>) -> Vec<(Pile, CallRef)> {
        let are_some_uncounted = view.model.program.kept_partly && self.left_out.is_none();
        let piles = view.model.piles(self.left_out()).into_iter().filter_map(|mut pile| {
            pile.is_lower_bound |= are_some_uncounted;
            view.earlier_call(pile.first_call).map(|call| (pile, call))
        });
        let mut piles: Vec<_> = piles.collect();
        piles.sort_by_key(|(pile, _)| importance(pile.first.0, pile.objects, pile.bytes));
        piles
    }

    /// Each site's longest streak among those that pass the limits.
    fn streaks(&self, view: View<'_>, limits: Limits) -> FxHashMap<Place, Streak> {
        let passes = |streak: &&Streak| {
            let is_much_memory =
                streak.steps >= limits.steps_for_memory && streak.bytes >= limits.bytes;
            streak.steps >= limits.steps
                && (!is_memory(streak.kind) || is_much_memory)
                && (streak.steps >= STEPS_WITH_A_COLLECTOR || !has_collector(view))
        };
        let mut streaks: Vec<_> = self.growth.streaks().filter(passes).collect();
        streaks.retain(|streak| {
            let left_out = self.left_out.as_ref();
            let are_unseen = left_out.is_some_and(|left_out| left_out.has_some_from(streak.latest));
            !self.growth.has_levelled_off(streak, are_unseen)
        });
        streaks.sort_by_key(|streak| (streak.steps, streak.since));
        streaks.into_iter().map(|streak| (place(streak.latest), *streak)).collect()
    }
}

/// The model does not see the release of what a checkpoint has left out, but the piles count it.
fn is_borne_out(streak: &Streak, pile: &Pile) -> bool {
    pile.objects >= (streak.objects / 2).max(AT_THE_END.steps)
}

/// Whether a streak that passed the limits `lasted_ns` ago, at `steps_then`, is no pool being filled.
fn is_convincing(streak: &Streak, lasted_ns: u64, steps_then: u64) -> bool {
    // A program that reads results back is past setting up.
    let has_results = between(streak.first_work, streak.peak_work).downloads >= streak.steps / 2;
    let goes_on = streak.steps > steps_then;
    let is_evident =
        if is_memory(streak.kind) { has_results && goes_on } else { has_results || goes_on };
    lasted_ns >= SECOND && is_evident
}

impl Rule for Leak {
    fn wants(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Created(kind) | Topic::Released(kind) => growth::KINDS.contains(&kind),
            _ => matches!(topic, Topic::Checkpoint),
        }
    }

    fn wants_if_engaged(&self, topic: Topic<'_>) -> bool {
        match topic {
            Topic::Exit(f) => matches!(f.role, Role::Retain | Role::Release | Role::Free),
            _ => matches!(topic, Topic::Enqueued(_)),
        }
    }

    fn is_engaged(&self) -> bool {
        self.growth.is_watching() || self.left_out.as_ref().is_some_and(|left| !left.is_empty())
    }

    fn observe(&mut self, cx: &mut Context<'_>, &change: &Change<'_>) {
        match (change, &mut self.left_out) {
            (Change::Enqueued { command, .. }, _) if self.growth.is_watching() => {
                self.growth.enqueued(cx.model, command)
            }
            (Change::Created { object, .. }, _) => _ = self.growth.created(object),
            (Change::Released { object, .. }, _) => self.growth.released(cx.model, object),
            (Change::Note(Seen::Overview(overview), _), left_out) => {
                *left_out = Some(LeftOut::new(overview.left_out.clone()));
            }
            (Change::Exit(call), Some(left_out)) if !left_out.is_empty() => {
                left_out.count(cx.model, call)
            }
            _ => {}
        }
    }

    fn keep(&self, _: View<'_>, keeping: &mut Keeping) {
        keeping.left_out = self.left_out();
        keeping.lasting_facts.extend(self.growth.facts());
    }

    fn recall(&mut self, _: View<'_>, fact: &Fact) -> Option<()> {
        let Fact::Streak { streak, work } = fact else { return None };
        self.growth.recall(**streak, *work);
        Some(())
    }

    fn review(&mut self, cx: &mut Context<'_>, now: u64) {
        let streaks = self.streaks(cx.view, WHILE_RUNNING);
        self.suspects.retain(|place, _| streaks.contains_key(place));
        for (place, streak) in streaks {
            let (since, steps) = self.suspects.entry(place).or_insert((now, streak.steps));
            let lasted_ns = now.saturating_sub(*since);
            // Only growth that comes later shows that it goes on.
            if lasted_ns < SECOND / 2 {
                *steps = streak.steps;
            }
            if self.reported.contains_key(&place) || !is_convincing(&streak, lasted_ns, *steps) {
                continue;
            }
            let mut piles = self.piles(cx.view).into_iter();
            let pile = piles.find(|(pile, _)| self::place(pile.first_call) == place);
            let report = |(pile, call): (Pile, CallRef)| {
                cx.report(Warning, call, |finding, _| {
                    describe_leak(finding, &pile, call, Some(&streak));
                    let (objects, function) = (what(&pile), &call.function.name);
                    finding
                        .says(format!("{objects} from one {function} call are unreleased so far"));
                })
            };
            let pile = pile.filter(|(pile, _)| is_borne_out(&streak, pile));
            self.reported.insert(place, pile.map(report));
        }
    }

    fn end(&mut self, cx: &mut Context<'_>) {
        let has_exited = cx.fate() == Fate::Exited;
        let calls = cx.model.latest_call();
        // A pool of a process that still runs may yet be used.
        let limits = if cx.fate() == Fate::Unknown { WHILE_RUNNING } else { AT_THE_END };
        let streaks = self.streaks(cx.view, limits);
        let mut rest = Vec::new();
        for (pile, call) in self.piles(cx.view) {
            let place = place(pile.first_call);
            let streak = streaks.get(&place).filter(|streak| is_borne_out(streak, &pile));
            let spans_the_run = pile.last_call.saturating_sub(call.seq) >= calls / 2;
            let are_many = pile.objects >= MANY
                && (spans_the_run || (has_exited && pile.first.0 == Kind::Event));
            if streak.is_none() && !are_many {
                rest.push((pile, call));
                continue;
            }
            if let Some(occurrence) = self.reported.remove(&place).flatten() {
                cx.withdraw(occurrence);
            }
            cx.report(Warning, call, |finding, _| {
                describe_leak(finding, &pile, call, streak);
                let (objects, function) = (what(&pile), &call.function.name);
                finding.says(format!("{objects} from one {function} call were never released"));
            });
        }
        for &occurrence in self.reported.values().flatten() {
            cx.demote(occurrence, |message| {
                let message = message.replace("are unreleased so far", "had piled up");
                format!("{message}; they were released or used later, or stopped growing")
            });
        }
        let is_lower_bound = rest.iter().any(|(pile, _)| pile.is_lower_bound);
        rest.retain(|(pile, _)| pile.objects > 0);
        if let Some(&(_, first)) = rest.first().filter(|_| has_exited) {
            cx.report(Note, first, |finding, _| describe_remains(finding, &rest, is_lower_bound));
        }
    }
}
