//! Notices waits and polls that make no progress, for the rules that explain them.

use cltap_api::Kind;
use cltap_model::{Command, CommandId, Model};
use cltap_trace::Call;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::View;

/// Two looks, however far apart, are not yet waiting.
const MIN_POLLS: u64 = 3;

pub struct Stall<'a> {
    /// Comes again in [`crate::rule::Rule::resumed`].
    pub id: u64,
    /// The wait, which is open, or the latest poll, which is the current call.
    pub call: &'a Call,
    pub lasted_ns: u64,
    /// Every pending command that stands in its way, each with the position of one that waits for
    /// it; nearest first.
    pub blockers: Vec<(&'a Command, Option<usize>)>,
}

impl<'a> Stall<'a> {
    /// The commands from one that the call waits for down to `blockers[root]`.
    pub fn chain(&self, root: usize) -> Vec<&'a Command> {
        let positions = std::iter::successors(Some(root), |&position| self.blockers[position].1);
        let mut chain: Vec<_> = positions.map(|position| self.blockers[position].0).collect();
        chain.reverse();
        chain
    }
}

fn blockers<'a>(model: &'a Model, awaited: Vec<&'a Command>) -> Vec<(&'a Command, Option<usize>)> {
    let mut seen: FxHashSet<_> = awaited.iter().map(|command| command.id).collect();
    let mut all: Vec<_> = awaited.into_iter().map(|command| (command, None)).collect();
    let mut next = 0;
    while let Some(&(command, _)) = all.get(next) {
        for before in model.predecessors(command) {
            let is_new = seen.insert(before.id);
            if is_new {
                all.push((before, Some(next)));
            }
        }
        next += 1;
    }
    all
}

/// A wait, or the polls of one command, that may turn out to be stalled.
struct Wait {
    /// The first call of the wait or of the polls.
    id: u64,
    since: u64,
    polls: u64,
    /// Changes whenever a blocker does.
    state: Option<(usize, i64)>,
    next_look: u64,
    reported: bool,
}

impl Wait {
    fn new(call: &Call) -> Wait {
        Wait {
            id: call.seq,
            since: call.start,
            polls: 0,
            state: None,
            next_look: 0,
            reported: false,
        }
    }

    /// Looks a few times in each stall period, however often it is asked.
    fn look<'a>(
        &mut self,
        view: View<'a>,
        call: &'a Call,
        now: u64,
        awaited: impl FnOnce() -> Vec<&'a Command>,
    ) -> Option<Stall<'a>> {
        let limit = view.model.program.process.stall_ns;
        let lasted_ns = now.saturating_sub(self.since);
        if self.reported
            || limit == 0
            || lasted_ns < limit / 2
            || (lasted_ns < limit && now < self.next_look)
        {
            return None;
        }
        self.next_look = now.saturating_add(limit / 4);
        view.reader.spend(16 * view.model.commands.count());
        let blockers = blockers(view.model, awaited());
        let statuses =
            blockers.iter().filter_map(|(command, _)| command.status).map(|seen| i64::from(seen.0));
        let state = (blockers.len(), statuses.sum());
        let has_changed = self.state.is_some_and(|before| before != state);
        self.state = Some(state);
        if has_changed {
            self.since = now;
            return None;
        }
        self.reported = lasted_ns >= limit;
        self.reported.then_some(Stall { id: self.id, call, lasted_ns, blockers })
    }
}

#[derive(Default)]
pub struct Stalls {
    waits: FxHashMap<u64, Wait>,
    polls: FxHashMap<CommandId, Wait>,
}

impl Stalls {
    pub fn any(&self) -> bool {
        self.waits.values().chain(self.polls.values()).any(|wait| wait.reported)
    }

    /// The library has noted that some call is overdue.
    pub fn overdue<'a>(&mut self, view: View<'a>) -> Vec<Stall<'a>> {
        let look = |call: &'a Call| {
            let wait = self.waits.entry(call.seq).or_insert_with(|| Wait::new(call));
            wait.look(view, call, view.reader.time(), || view.model.awaited_by(call))
        };
        view.reader
            .open_calls()
            .filter(|call| call.blocks() && !call.by_cltap())
            .filter_map(look)
            .collect()
    }

    /// The current call, which has returned, is one that programs poll with.
    pub fn polled<'a>(&mut self, view: View<'a>, call: &'a Call) -> Option<Stall<'a>> {
        let command = view.model.command_of(view.model.polled_status(call)?.0)?;
        let wait = self.polls.entry(command.id).or_insert_with(|| Wait::new(call));
        wait.polls += u64::from(call.repeat);
        if wait.polls < MIN_POLLS {
            None
        } else {
            wait.look(view, call, call.end?, || vec![command])
        }
    }

    /// A workaround is ending this wait or poll. Gives the stall, unless that has been given before.
    pub fn ended_by_force<'a>(&mut self, view: View<'a>, call: &'a Call) -> Option<Stall<'a>> {
        let (wait, awaited) = if call.blocks() {
            (
                self.waits.entry(call.seq).or_insert_with(|| Wait::new(call)),
                view.model.awaited_by(call),
            )
        } else {
            let command = view.model.command_of(view.model.frame_of(call)?.first(Kind::Event)?)?;
            (self.polls.entry(command.id).or_insert_with(|| Wait::new(call)), vec![command])
        };
        let id = wait.id;
        let lasted_ns = view.reader.time().saturating_sub(wait.since);
        if wait.reported {
            return None;
        }
        wait.reported = true;
        Some(Stall { id, call, lasted_ns, blockers: blockers(view.model, awaited) })
    }

    /// Gives the id of the stall that a call's return ends.
    #[inline]
    pub fn returned(&mut self, call: &Call) -> Option<u64> {
        if self.waits.is_empty() {
            return None;
        }
        let wait = self.waits.remove(&call.seq)?;
        // A wait that gave up, or that a workaround timed out, was stalled all the same.
        (wait.reported && call.succeeded()).then_some(wait.id)
    }

    /// Gives the id of the stall that a command's end ends.
    #[inline]
    pub fn finished(&mut self, command: &Command) -> Option<u64> {
        if self.polls.is_empty() {
            return None;
        }
        let wait = self.polls.remove(&command.id)?;
        wait.reported.then_some(wait.id)
    }
}
