//! Runs every rule over a trace, live or not.

use cltap_model::{Change, Finish, Model, Observer, Symbols};
use cltap_trace::earlier::{Fact, Overview};
use cltap_trace::note::STALL_TIMEOUT;
use cltap_trace::{Bookmark, Call, Error, Need, Note, Reader, Sighting, Step, Trace};

use crate::context::{Context, View};
use crate::earlier::Keeping;
use crate::findings::Findings;
use crate::hang::{Hangs, Look, Vitals};
use crate::report::command_line;
use crate::rule::Rule;
use crate::stall::{Stall, Stalls};
use crate::subscriptions::{RuleSet, Subscriptions};
use crate::{Finding, HAZARDS, Report, Suppression, earlier};

struct Rules {
    all: Vec<Box<dyn Rule>>,
    subscriptions: Subscriptions,
    stalls: Stalls,
    hangs: Hangs,
    findings: Findings,
    awaited: Vec<(u64, usize)>,
    /// Of the checkpoint that the trace begins with.
    overview: Overview,
}

impl Rules {
    #[inline(always)]
    fn tell(&mut self, mut subscribers: RuleSet, view: View<'_>, change: &Change<'_>) {
        let findings = &mut self.findings;
        let awaited = &mut self.awaited;
        let mut cx = Context { view, findings, awaited, hazard: 0 };
        while subscribers != 0 {
            let hazard = subscribers.trailing_zeros() as usize;
            cx.hazard = hazard;
            subscribers = subscribers & (subscribers - 1);
            self.subscriptions.set_engaged(hazard, self.all[hazard].take(&mut cx, change));
        }
    }

    /// Lets one rule act, and takes in whether that leaves it engaged.
    fn run(
        &mut self,
        hazard: usize,
        view: View<'_>,
        act: impl Fn(&mut dyn Rule, &mut Context<'_>),
    ) {
        let rule = &mut self.all[hazard];
        let findings = &mut self.findings;
        let awaited = &mut self.awaited;
        act(rule.as_mut(), &mut Context { view, findings, awaited, hazard });
        self.subscriptions.set_engaged(hazard, rule.is_engaged());
    }

    #[cold]
    fn each(&mut self, view: View<'_>, act: impl Fn(&mut dyn Rule, &mut Context<'_>)) {
        for hazard in 0..self.all.len() {
            self.run(hazard, view, &act);
        }
    }

    fn stalled<'a>(&mut self, view: View<'_>, stalls: impl IntoIterator<Item = Stall<'a>>) {
        for stall in stalls {
            self.each(view, |rule, cx| rule.stalled(cx, &stall));
        }
    }

    fn resumed(&mut self, view: View<'_>, stall: u64) {
        self.each(view, |rule, cx| rule.resumed(cx, stall));
    }

    fn take_in(&mut self, view: View<'_>, look: Look<'_>) -> Option<Sighting> {
        for call in look.resumed {
            self.resumed(view, call);
        }
        let sighting = look.sighting?;
        for hang in &look.hung {
            self.each(view, |rule, cx| rule.hung(cx, hang, sighting));
        }
        Some(sighting)
    }

    #[cold]
    fn recall(&mut self, view: View<'_>, facts: &[Fact]) {
        self.each(view, |rule, _| {
            for fact in facts.iter().take_while(|_| !view.reader.is_spent()) {
                rule.recall(view, fact);
            }
        });
    }

    #[cold]
    fn inherit(&mut self, view: View<'_>, findings: &[cltap_trace::earlier::Finding]) {
        for (position, kept) in findings.iter().enumerate() {
            let sort = self.overview.sorts.get(position).copied().flatten();
            let Some(key) = earlier::key(kept, sort) else { continue };
            let describe = |finding: &mut Finding| {
                earlier::describe(finding, kept, view.reader.trace().api());
                finding.kept_wording = self.overview.wordings.get(position).copied();
            };
            self.findings.add(
                key,
                kept.evidence.first().map_or(0, |(call, _)| call.seq),
                kept.count.min(1 << 48),
                || view.model.program.module_name(kept.caller),
                describe,
            );
        }
    }

    #[inline(never)]
    fn give_outcome(&mut self, view: View<'_>, call: &Call) {
        while let Some(position) = self.awaited.iter().position(|awaited| awaited.0 == call.seq) {
            let hazard = self.awaited.remove(position).1;
            self.run(hazard, view, |rule, cx| rule.outcome(cx, call));
        }
    }
}

struct Dispatch<'a> {
    rules: &'a mut Rules,
    reader: &'a Reader,
}

impl Observer for Dispatch<'_> {
    #[inline(always)]
    fn observe(&mut self, model: &Model, change: Change<'_>) {
        let rules = &mut *self.rules;
        let view = View { model, reader: self.reader };
        let subscribers = rules.subscriptions.of(change);
        if subscribers != 0 {
            // A copy, so that `change` itself need not be in memory when no rule wants it.
            rules.tell(subscribers, view, &{ change });
        }
        if let Change::Exit(call) | Change::Abandoned(call) = change
            && !rules.awaited.is_empty()
        {
            rules.give_outcome(view, call);
        }
        match change {
            Change::Note(Note::Earlier(earlier), _) => rules.inherit(view, &earlier.findings),
            Change::Note(Note::Overview(overview), _) => rules.overview.clone_from(overview),
            Change::Note(Note::Facts(facts), _) => rules.recall(view, facts),
            Change::Note(Note::Overdue, _) => {
                let stalls = rules.stalls.overdue(view);
                rules.stalled(view, stalls);
            }
            Change::Note(Note::Workaround { fix, .. }, Some(call)) if fix == STALL_TIMEOUT => {
                let stall = rules.stalls.ended_by_force(view, call);
                rules.stalled(view, stall);
            }
            Change::Exit(call) if call.function.poll => {
                let stall = rules.stalls.polled(view, call);
                rules.stalled(view, stall);
            }
            Change::Exit(call) | Change::Abandoned(call) => {
                if let Some(stall) = rules.stalls.returned(call) {
                    rules.resumed(view, stall);
                }
            }
            Change::Finished(command, how) => {
                let stall = rules.stalls.finished(command);
                if let (Some(stall), Finish::Over) = (stall, how) {
                    rules.resumed(view, stall);
                }
            }
            _ => {}
        }
    }
}

pub struct Checker {
    reader: Reader,
    model: Model,
    rules: Rules,
    symbols: Symbols,
    /// Records may be missing from here on, and rules would see hazards that are not there.
    past_gap: bool,
    error: Option<Error>,
    /// As of the last [`Checker::follow`]: the time, and up to when all records had been seen.
    followed: [u64; 2],
}

impl Checker {
    pub fn new(trace: Trace, suppressions: &[Suppression]) -> Result<Checker, Error> {
        Ok(Checker::reading(Reader::new(trace)?, suppressions))
    }

    pub fn reading(reader: Reader, suppressions: &[Suppression]) -> Checker {
        let all: Vec<_> = HAZARDS.iter().map(|hazard| (hazard.rule)()).collect();
        let subscriptions = Subscriptions::new(&all, reader.trace().api());
        let rules = Rules {
            all,
            subscriptions,
            stalls: Stalls::default(),
            hangs: Hangs::default(),
            findings: Findings::new(suppressions),
            awaited: Vec::new(),
            overview: Overview::default(),
        };
        let model = Model::default();
        let symbols = Symbols::default();
        Checker { reader, model, rules, symbols, past_gap: false, error: None, followed: [0; 2] }
    }

    pub fn reader(&mut self) -> &mut Reader {
        &mut self.reader
    }

    /// Checks some of what can be read, a few milliseconds' worth. Gives whether there is more.
    pub fn work(&mut self) -> bool {
        self.take_steps(1 << 17)
    }

    /// [`Checker::work`] for this many records at most.
    pub fn take_steps(&mut self, steps: usize) -> bool {
        if self.error.is_some() {
            return false;
        }
        for _ in 0..steps {
            match self.reader.advance() {
                Ok(Some(Step::Gap)) => self.past_gap = true,
                Ok(Some(step)) if self.past_gap => self.model.apply(&self.reader, step, &mut ()),
                Ok(Some(step)) => self.model.apply(
                    &self.reader,
                    step,
                    &mut Dispatch { rules: &mut self.rules, reader: &self.reader },
                ),
                Ok(None) => return false,
                Err(error) => {
                    self.error = Some(error);
                    return false;
                }
            }
        }
        true
    }

    /// [`Checker::work`] on a trace that may be growing, a moment behind its program.
    pub fn follow(&mut self) -> bool {
        let now = self.reader.trace().time_now();
        self.catch_up(true);
        let is_behind = self.work();
        self.followed = [now, if is_behind { self.reader.time() } else { now }];
        is_behind
    }

    /// Looks for what only time shows, such as a call that hangs, after each [`Checker::follow`] of a
    /// live trace. Gives what to record in the trace, if there is anything.
    pub fn watch(&mut self, vitals: impl FnOnce() -> Vitals) -> Option<Sighting> {
        if self.error.is_some() {
            return None;
        }
        let view = View { model: &self.model, reader: &self.reader };
        let [now, known] = self.followed;
        if known >= now {
            self.rules.each(view, |rule, cx| rule.review(cx, now));
        }
        let look = self.rules.hangs.look(view, self.followed, vitals);
        self.rules.take_in(view, look)
    }

    /// In place of [`Checker::watch`], for a live trace that someone else watches.
    pub fn heed_watcher(&mut self) {
        let view = View { model: &self.model, reader: &self.reader };
        let look = self.rules.hangs.heed(view);
        self.rules.take_in(view, look);
    }

    /// Whether the trace has nothing to tell as of the last record read: drivers have started, and
    /// no call has followed.
    pub fn is_blank(&self) -> bool {
        let is_all_there = self.error.is_none() && self.reader.trace().is_whole();
        is_all_there && self.model.program.calls == 0 && self.model.start_up.is_over()
    }

    /// Whether one of the drivers that were started has a platform.
    pub fn has_platform(&self) -> bool {
        self.model.start_up.has_platform
    }

    /// Takes in what the trace has gained. If the program has dropped calls that this had yet to
    /// read, it starts over from what the trace keeps of them.
    pub fn catch_up(&mut self, lag: bool) {
        if self.error.is_none() {
            self.error = self.reader.catch_up(lag).err();
        } else if self.reader.trace().is_live() {
            // No more is read, but the report must know whether the process has ended.
            _ = self.reader.trace_mut().refresh();
        }
        if matches!(self.error, Some(Error::Overwritten))
            && let Ok(reader) = self.reader.trace().reopen().and_then(Reader::new)
        {
            let old = std::mem::replace(self, Checker::reading(reader, &[]));
            self.symbols = old.symbols;
            self.rules.findings = old.rules.findings.emptied();
        }
    }

    /// Checks as far as `need` says, and condenses all up to there.
    pub fn checkpoint(&mut self, need: Need) -> Option<Bookmark> {
        // It starts over whenever the program takes its descriptor.
        for _ in 0..100 {
            self.catch_up(false);
            let mut has_more = true;
            while has_more && self.reader.latest_chunk() <= need.past_chunk {
                has_more = self.take_steps(256);
            }
            if self.error.is_none() {
                return self.condense(need.items);
            }
        }
        None
    }

    /// The place that has been reached, with notes that stand in for all before it.
    pub fn condense(&self, items: usize) -> Option<Bookmark> {
        // A stall that may yet end is found again in what follows, if it does not.
        let stalled = self.is_stalled();
        let mut findings = self.rules.findings.so_far();
        findings.retain(|entry| !(stalled && entry.2.id == "stalled-command"));
        let view = View { model: &self.model, reader: &self.reader };
        let lost_findings = self.rules.overview.lost_findings;
        let mut keeping =
            Keeping { facts: self.model.facts(), lost_findings, ..Keeping::default() };
        for rule in &self.rules.all {
            rule.keep(view, &mut keeping);
        }
        let mut bookmark = self.reader.bookmark();
        bookmark.notes = earlier::notes(view, items, findings, keeping);
        self.error.is_none().then_some(bookmark)
    }

    /// Whether the process had begun to exit as of the last record read.
    pub fn saw_exit(&self) -> bool {
        self.model.program.exiting.is_some()
    }

    /// Whether a wait, a poll or another call is stalled as of the last record read.
    pub fn is_stalled(&self) -> bool {
        self.rules.stalls.any() || self.rules.hangs.any()
    }

    /// The text of the findings so far that are urgent, each given once.
    pub fn announce(&mut self) -> String {
        self.announce_if(|_| true)
    }

    /// [`Checker::announce`] for those that are news; the others count as given.
    pub fn announce_if(&mut self, is_news: impl FnMut(&Finding) -> bool) -> String {
        let mut findings = self.rules.findings.announce();
        for finding in findings.iter_mut() {
            locate(finding, &mut self.symbols, &self.model);
        }
        findings.retain(is_news);
        findings.iter().map(|finding| finding.text(&command_line(&self.model.program))).collect()
    }

    /// The findings as of the last record read, without those that only the trace's end shows.
    pub fn findings_so_far(&mut self) -> Vec<Finding> {
        let (mut findings, _) = self.rules.findings.clone().into_sorted();
        for finding in findings.iter_mut() {
            locate(finding, &mut self.symbols, &self.model);
        }
        findings
    }

    /// Checks all that is left, calling `progress` with the bytes read so far. Call it once.
    pub fn finish(&mut self, mut progress: impl FnMut(u64)) -> Report {
        // The second round only has work where the first found itself left behind.
        for _ in 0..2 {
            self.catch_up(false);
            while self.work() {
                progress(self.reader.progress());
            }
            if self.error.is_none() {
                break;
            }
        }
        let view = View { model: &self.model, reader: &self.reader };
        if self.error.is_none() {
            for call in view.reader.open_calls() {
                self.rules.give_outcome(view, call);
            }
            self.rules.each(view, |rule, cx| rule.end(cx));
        }
        let (mut findings, suppressed) = std::mem::take(&mut self.rules.findings).into_sorted();
        for finding in findings.iter_mut() {
            locate(finding, &mut self.symbols, &self.model);
        }
        Report::new(view, findings, suppressed, &self.rules.overview, self.error.take())
    }
}

pub(crate) fn locate(finding: &mut Finding, symbols: &mut Symbols, model: &Model) {
    for evidence in &mut finding.evidence {
        evidence.stack = symbols.stack(&model.program, evidence.stack_number);
        if let Some(place) = symbols.place(&model.program, evidence.caller) {
            evidence.place = Some(place.to_string());
            (evidence.file, evidence.line) = place.source.clone().unzip();
        }
    }
}
