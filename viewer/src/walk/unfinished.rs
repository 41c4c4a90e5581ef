//! The calls and commands that the trace ends in.

use cltap_model::Command;
use rustc_hash::FxHashSet;

use super::{Walker, call_span, command_span};
use crate::span::{Lane, Lanes, State};

impl Walker {
    /// Adds spans for what is open or pending. `stalls` are the calls that stall findings name.
    pub fn add_unfinished(&self, lanes: &mut Lanes, stalls: &[u64]) {
        let model = &self.world.model;
        let now = self.now();
        let mut pending: Vec<_> = model.commands.pending().collect();
        pending.sort_unstable_by_key(|command| command.id);
        let mut stuck = FxHashSet::default();
        for command in pending {
            let blocker = if stuck.is_empty() {
                None
            } else {
                model.predecessors(command).find(|before| stuck.contains(&before.id))
            };
            let state = match blocker {
                Some(_) => State::Behind,
                None if stalls.contains(&command.id.seq) => State::Stalled,
                None => State::Unfinished,
            };
            if state != State::Unfinished {
                stuck.insert(command.id);
            }
            let (lane, mut span) = command_span(model, command, now, state);
            span.after = blocker.map_or(span.after, |blocker| blocker.id.seq);
            lanes.push(lane, span);
        }
        for call in self.reader.open_calls() {
            let mut span = call_span(model, call, now);
            let awaited = model.awaited_by(call);
            let blocker = awaited.iter().find(|command| stuck.contains(&command.id));
            span.state = if blocker.is_some() { State::Behind } else { span.state };
            span.after = blocker.or(awaited.last()).map_or(0, |command: &&Command| command.id.seq);
            lanes.push(Lane::Thread(call.thread), span);
        }
    }

    /// The latest moment that is known of; a run of polls ends after its record.
    pub fn now(&self) -> u64 {
        self.reader.end_time().max(self.world.usage.latest_return)
    }
}
