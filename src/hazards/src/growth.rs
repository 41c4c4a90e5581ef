//! Finds call sites whose objects pile up while the program works, and are left behind.
//!
//! A count alone says little: pools, caches and collectors' garbage all grow for a while. What marks a
//! leak is that the program moves on. So a site's creations are split into rounds, by the work between
//! them, and a streak lasts only while the objects of earlier rounds are neither used nor released.

use cltap_api::{Function, Kind, Role, Use};
use cltap_model::{CallRef, Command, Model, Object, ObjectId, PerObject};
use cltap_trace::earlier::{Fact, Streak, Work};
use rustc_hash::FxHashMap;

/// Commands cost nothing here until some site holds this many objects.
const WORTH_WATCHING: u64 = 8;
/// A streak ends when one in this many of its objects has come back.
const TOLERANCE: u64 = 8;
const MAX_STREAKS: usize = 4096;
const KEPT_IN_CHECKPOINT: usize = 16;

/// The kinds whose growth is followed.
pub const KINDS: [Kind; 4] = [Kind::Context, Kind::Queue, Kind::Mem, Kind::Svm];

pub fn is_memory(kind: Kind) -> bool {
    matches!(kind, Kind::Mem | Kind::Svm)
}

/// Each thread has streaks of its own, so that a queue a thread makes none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Origin {
    caller: u64,
    function: u32,
    thread: u32,
}

impl From<cltap_trace::earlier::Call> for Origin {
    fn from(call: cltap_trace::earlier::Call) -> Origin {
        Origin { caller: call.caller, function: call.function, thread: call.thread }
    }
}

fn origin_of(call: CallRef) -> Origin {
    cltap_trace::earlier::Call::from(call).into()
}

/// The creation of an object that counts, and its bytes. A view of another's memory does not count.
fn birth(object: &Object) -> Option<(CallRef, u64)> {
    let bytes = match object.mem() {
        Some(mem) => mem.size.filter(|_| object.parent.is_none())?,
        None => 0,
    };
    Some((object.created?, bytes))
}

fn is_download(command: &Command) -> bool {
    let to_host =
        |access: &cltap_model::Access| access.storage.is_none() && access.usage == Use::Writes;
    command.role() == Role::Map || command.accesses.iter().any(to_host)
}

fn is_launch(function: &Function) -> bool {
    function.role == Role::Launch || function.name == "clEnqueueCommandBufferKHR"
}

/// The work that was done from `earlier` to `later`.
pub fn between(earlier: Work, later: Work) -> Work {
    Work {
        commands: later.commands.saturating_sub(earlier.commands),
        launches: later.launches.saturating_sub(earlier.launches),
        downloads: later.downloads.saturating_sub(earlier.downloads),
    }
}

/// Uploads alone fill memory for later, so they end no round of it.
fn ends_round(kind: Kind, work: Work) -> bool {
    if is_memory(kind) { work.launches > 0 || work.downloads > 0 } else { work.commands > 0 }
}

/// Begins a streak with the call `since`.
fn restart(streak: &mut Streak, since: u64, work: Work) {
    *streak = Streak {
        since,
        bar: streak.bar,
        first_work: work,
        peak_work: work,
        latest_work: work,
        ..Streak::new(streak.kind, streak.latest)
    };
}

#[derive(Default)]
pub struct Growth {
    streaks: FxHashMap<Origin, Streak>,
    /// The objects that no streak counts any more.
    settled: PerObject<()>,
    work: Work,
    is_watching: bool,
}

impl Growth {
    /// Whether it needs [`Growth::enqueued`].
    pub fn is_watching(&self) -> bool {
        self.is_watching
    }

    pub fn created(&mut self, object: &Object) -> Option<()> {
        let (call, bytes) = birth(object)?;
        let origin = origin_of(call);
        if self.streaks.len() >= MAX_STREAKS && !self.streaks.contains_key(&origin) {
            // Old threads leave theirs behind.
            let mut counts: Vec<_> = self.streaks.values().map(|streak| streak.objects).collect();
            let median = *counts.select_nth_unstable(MAX_STREAKS / 2).1;
            self.streaks.retain(|_, streak| streak.objects > median);
        }
        let kind = object.id.kind;
        let streak = self.streaks.entry(origin).or_insert_with(|| Streak::new(kind, call.into()));
        if streak.objects == 0 {
            restart(streak, call.seq, self.work);
        } else if ends_round(kind, between(streak.latest_work, self.work)) {
            streak.rounds.rotate_left(1);
            streak.rounds[Streak::FRESH_ROUNDS - 1] = call.seq;
            if streak.objects > streak.peak {
                streak.peak = streak.objects;
                streak.peak_work = self.work;
                streak.steps = streak.steps.saturating_add(1);
            }
        }
        streak.latest = call.into();
        streak.latest_work = self.work;
        streak.objects = streak.objects.saturating_add(1);
        streak.bytes = streak.bytes.saturating_add(bytes);
        self.is_watching |= streak.objects >= WORTH_WATCHING;
        Some(())
    }

    pub fn released(&mut self, model: &Model, object: &Object) {
        if self.settled.remove(object.id).is_none() {
            self.touched(model, object, None);
        }
    }

    pub fn enqueued(&mut self, model: &Model, command: &Command) {
        let work = &mut self.work;
        work.commands = work.commands.saturating_add(1);
        work.launches = work.launches.saturating_add(is_launch(command.call.function).into());
        work.downloads = work.downloads.saturating_add(is_download(command).into());
        let context = command.queue.and_then(|queue| model.objects.get(queue)?.context);
        let memory = command.accesses.iter().filter_map(|access| access.storage);
        for id in memory.chain(command.queue).chain(context) {
            self.used(model, id, command.call.thread);
        }
    }

    #[inline]
    fn used(&mut self, model: &Model, id: ObjectId, thread: u32) {
        if self.settled.get(id).is_none()
            && let Some(object) = model.objects.get(id).filter(|object| object.references > 0)
            && self.touched(model, object, Some(thread)).is_none()
        {
            self.settled.entry(id);
        }
    }

    /// The object is used on a thread, or else released. Gives its streak if that still counts it.
    fn touched(&mut self, model: &Model, object: &Object, user: Option<u32>) -> Option<&Streak> {
        let (made, bytes) = birth(object)?;
        let streak = self.streaks.get_mut(&origin_of(made)).filter(|it| made.seq >= it.since)?;
        // A queue that was made for another thread is that thread's to keep.
        let is_handed_over =
            !is_memory(streak.kind) && user.is_some_and(|thread| thread != made.thread);
        let has_come_back = made.seq < streak.rounds[0] || is_handed_over;
        if user.is_some() && !has_come_back {
            return Some(streak);
        }
        streak.objects = streak.objects.saturating_sub(1);
        streak.bytes = streak.bytes.saturating_sub(bytes);
        streak.returned = streak.returned.saturating_add(has_come_back.into());
        if has_come_back && streak.returned.saturating_mul(TOLERANCE) > streak.objects {
            // This site's objects do come back after so long, as a collector's garbage does.
            streak.bar = streak.bar.max(streak.steps.saturating_mul(2));
            restart(streak, model.latest_call().saturating_add(1), self.work);
        }
        None
    }

    pub fn streaks(&self) -> impl Iterator<Item = &Streak> {
        self.streaks.values().filter(|streak| streak.steps > streak.bar)
    }

    /// Whether more work has followed a streak's growth than it took. Where some of its objects
    /// `are_unseen`, that work may have used them, and so a little is enough.
    pub fn has_levelled_off(&self, streak: &Streak, are_unseen: bool) -> bool {
        let share = if are_unseen { TOLERANCE } else { 1 };
        let during = between(streak.first_work, streak.peak_work);
        let after = between(streak.peak_work, self.work);
        after.commands > during.commands / share || after.launches > during.launches / share
    }

    pub fn facts(&self) -> impl Iterator<Item = Fact> {
        let matters = |streak: &&Streak| streak.objects > 1 || streak.bar > 0;
        let mut streaks: Vec<_> = self.streaks.values().filter(matters).collect();
        streaks.sort_by_key(|it| (std::cmp::Reverse(it.steps.max(it.bar)), it.latest.seq));
        streaks.truncate(KEPT_IN_CHECKPOINT);
        streaks.into_iter().map(|&streak| Fact::Streak { streak: streak.into(), work: self.work })
    }

    pub fn recall(&mut self, streak: Streak, work: Work) {
        if self.streaks.len() < KEPT_IN_CHECKPOINT {
            self.is_watching |= streak.objects >= WORTH_WATCHING || work.commands > 0;
            self.work = work;
            self.streaks.insert(streak.latest.into(), streak);
        }
    }
}
