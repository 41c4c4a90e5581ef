//! Which rules hear of a change.

use std::ops::BitOr;

use cltap_api::{Api, Function, Kind};
use cltap_model::{Change, Command, Finish};

use crate::HAZARDS;
use crate::rule::{Rule, Topic};

/// One bit for each position in [`HAZARDS`].
pub type RuleSet = u64;

const _: () = assert!(HAZARDS.len() <= RuleSet::BITS as usize);

#[derive(Clone, Copy, Default)]
struct Subscribers {
    always: RuleSet,
    if_engaged: RuleSet,
}

impl BitOr for Subscribers {
    type Output = Subscribers;

    #[inline(always)]
    fn bitor(self, other: Subscribers) -> Subscribers {
        Subscribers {
            always: self.always | other.always,
            if_engaged: self.if_engaged | other.if_engaged,
        }
    }
}

struct OfFunction {
    enter: Subscribers,
    exit: Subscribers,
    enqueued: Subscribers,
    finished: Subscribers,
}

pub struct Subscriptions {
    functions: Vec<OfFunction>,
    created: [Subscribers; Kind::ALL.len()],
    released: [Subscribers; Kind::ALL.len()],
    failure: Subscribers,
    new_thread: Subscribers,
    note: Subscribers,
    checkpoint: Subscribers,
    misuse: Subscribers,
    progressed: Subscribers,
    failed_command: Subscribers,
    waiting_command: Subscribers,
    engaged: RuleSet,
}

impl Subscriptions {
    pub fn new(rules: &[Box<dyn Rule>], api: &Api) -> Subscriptions {
        let to = |topic: Topic<'_>| {
            let mut subscribers = Subscribers::default();
            for (hazard, rule) in rules.iter().enumerate() {
                subscribers.always |= RuleSet::from(rule.wants(topic)) << hazard;
                subscribers.if_engaged |= RuleSet::from(rule.wants_if_engaged(topic)) << hazard;
            }
            subscribers
        };
        let of_function = |function: &Function| OfFunction {
            enter: to(Topic::Enter(function)),
            exit: to(Topic::Exit(function)),
            enqueued: to(Topic::Enqueued(function)),
            finished: to(Topic::Finished(function)),
        };
        Subscriptions {
            functions: api.functions.iter().map(of_function).collect(),
            created: Kind::ALL.map(|(kind, _)| to(Topic::Created(kind))),
            released: Kind::ALL.map(|(kind, _)| to(Topic::Released(kind))),
            failure: to(Topic::Failure),
            new_thread: to(Topic::NewThread),
            note: to(Topic::Note),
            checkpoint: to(Topic::Checkpoint),
            misuse: to(Topic::Misuse),
            progressed: to(Topic::Progressed),
            failed_command: to(Topic::FailedCommand),
            waiting_command: to(Topic::WaitingCommand),
            engaged: 0,
        }
    }

    #[inline(always)]
    pub fn set_engaged(&mut self, hazard: usize, is_engaged: bool) {
        if is_engaged != (self.engaged >> hazard & 1 != 0) {
            self.engaged ^= 1 << hazard;
        }
    }

    #[inline(always)]
    pub fn of(&self, change: Change<'_>) -> RuleSet {
        let only_if =
            |applies, subscribers| if applies { subscribers } else { Subscribers::default() };
        let function = |function: &Function| &self.functions[function.id];
        let waiting = |command: &Command| only_if(!command.waits.is_empty(), self.waiting_command);
        let subscribers = match change {
            Change::Enter(call) => function(call.function).enter,
            Change::Exit(call) => {
                function(call.function).exit | only_if(call.failed(), self.failure)
            }
            Change::Abandoned(_) => Subscribers::default(),
            Change::NewThread => self.new_thread,
            Change::Note(note, _) => self.note | only_if(note.is_of_checkpoint(), self.checkpoint),
            Change::Created { object, .. } => self.created[object.id.kind as usize],
            Change::Released { object, .. } => self.released[object.id.kind as usize],
            Change::OverReleased { .. } | Change::DeadUse { .. } => self.misuse,
            Change::Enqueued { call, command } => {
                function(call.function).enqueued | waiting(command)
            }
            Change::Progressed(_) => self.progressed,
            Change::Finished(command, how) => {
                let failed = only_if(matches!(how, Finish::Failed(_)), self.failed_command);
                function(command.call.function).finished | waiting(command) | failed
            }
        };
        subscribers.always | (subscribers.if_engaged & self.engaged)
    }
}
