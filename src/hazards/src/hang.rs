//! Notices calls that are no waits, and do not return.
//!
//! A process that is stuck writes nothing, so the time is kept by whoever follows its trace. That
//! costs the calls nothing, and needs no thread in the program.

use std::time::Duration;

use cltap_api::{Function, Role};
use cltap_model::CallRef;
use cltap_trace::{Activity, Call, Sighting};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::View;

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1000 * MILLISECOND;

/// A longer time between two looks counts as this much: the watcher was stopped with its program.
const LONGEST_STEP: u64 = 250 * MILLISECOND;
/// A process is busy if it has used a twentieth of a core in a window of this length.
const WINDOW: u64 = 200 * MILLISECOND;
const BUSY_SHARE: u64 = 20;
/// However short the stall time, a call gets this long in a process that is idle, that is busy, and
/// that is busy and may be compiling.
const LEAST_IDLE: u64 = SECOND;
const LEAST_BUSY: u64 = 4 * SECOND;
const LEAST_COMPILING: u64 = 10 * SECOND;
/// A compiler that is at work gets this many stall times.
const COMPILING_FACTOR: u64 = 6;

/// What the system says of a process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Vitals {
    /// By a signal or a debugger.
    pub is_stopped: bool,
    pub processor_time: Option<Duration>,
    /// A disk or a child process is at work for it.
    pub has_work_elsewhere: bool,
}

/// A call of the program's, in which its thread has recorded nothing for a while.
#[derive(Clone, Copy)]
pub struct Hang<'a> {
    pub call: CallRef,
    pub place: Place<'a>,
    /// The time of the thread's last record.
    pub since: u64,
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// `own` is a call that a workaround has made inside it.
    Call { call: &'a Call, own: Option<&'a Call> },
    /// The loader is starting this driver, for the process's first call.
    DriverStart { driver: &'a str },
}

/// Drivers put off compiling until a binary, a kernel or a launch is asked for.
pub fn may_compile(function: &Function) -> bool {
    const NAMES: [&str; 5] = [
        "clCreateProgram",
        "clCreateKernel",
        "clGetProgram",
        "clGetKernelWorkGroupInfo",
        "clGetKernelSubGroupInfo",
    ];
    matches!(function.role, Role::Build | Role::Launch)
        || NAMES.iter().any(|name| function.name.starts_with(name))
}

/// The calls that may hang, oldest first. Waits have their own watch, and a callback's time is the
/// program's.
fn candidates(view: View<'_>) -> Vec<Hang<'_>> {
    let mut all = Vec::new();
    for (calls, since) in view.reader.silent_threads() {
        let Some(call) = calls.iter().rfind(|call| !call.by_cltap()) else { continue };
        let own = calls.last().filter(|call| call.by_cltap());
        if !call.blocks() && !call.is_callback() {
            all.push(Hang { call: call.into(), place: Place::Call { call, own }, since });
        }
    }
    if let Some(start) = &view.model.start_up.current {
        let place = Place::DriverStart { driver: &start.driver };
        all.push(Hang { call: start.call, place, since: start.since });
    }
    all.sort_unstable_by_key(|hang| hang.call.seq);
    all
}

/// The calls that have lasted for the stall time, as the trace's header has it.
pub fn overdue(view: View<'_>) -> Vec<Hang<'_>> {
    let trace = view.reader.trace();
    let overdue_ns = trace.sighting().overdue_ns;
    if overdue_ns == 0 || !trace.is_whole() {
        return Vec::new();
    }
    candidates(view).into_iter().filter(|hang| hang.since <= overdue_ns).collect()
}

/// How long calls and their process have been running, and how long idle.
#[derive(Default)]
struct Clock {
    last_look: Option<u64>,
    /// The start of the current window, and the processor time then.
    window: Option<(u64, Duration)>,
    activity: Activity,
    idle_ns: u64,
}

impl Clock {
    /// Gives the time that the process has run since the last look.
    fn advance(&mut self, now: u64, vitals: Vitals) -> u64 {
        let step = self.last_look.replace(now).map_or(0, |last| now.saturating_sub(last));
        let Some(used) = vitals.processor_time else { return step.min(LONGEST_STEP) };
        let (began, used_before) = *self.window.get_or_insert((now, used));
        let length = now.saturating_sub(began);
        if length >= WINDOW {
            // A window that has a stop in it is no longer for that.
            let length = length.min(WINDOW + LONGEST_STEP);
            let worked = used.saturating_sub(used_before).as_nanos() as u64;
            let is_busy = vitals.has_work_elsewhere || worked >= length / BUSY_SHARE;
            self.activity = if is_busy { Activity::Busy } else { Activity::Idle };
            self.idle_ns = if is_busy { 0 } else { self.idle_ns + length };
            self.window = Some((now, used));
        }
        step.min(LONGEST_STEP)
    }
}

/// Whether a call that has run for this long is to be given up on.
fn is_hung(stall_ns: u64, running_ns: u64, idle_ns: u64, may_be_compiling: bool) -> bool {
    let busy_limit = if may_be_compiling {
        stall_ns.saturating_mul(COMPILING_FACTOR).max(LEAST_COMPILING)
    } else {
        stall_ns.max(LEAST_BUSY)
    };
    running_ns >= busy_limit || running_ns.min(idle_ns) >= stall_ns.max(LEAST_IDLE)
}

struct Watched {
    first_look: u64,
    running_ns: u64,
    is_hung: bool,
    is_reported: bool,
}

#[derive(Default)]
pub struct Hangs {
    /// By call.
    watched: FxHashMap<u64, Watched>,
    clock: Clock,
    overdue_ns: u64,
    /// The longest of the reported calls that have returned after all.
    slowest_ns: u64,
    /// What another watcher has found overdue.
    heeded: FxHashSet<u64>,
}

/// What a look has found.
#[derive(Default)]
pub struct Look<'a> {
    pub hung: Vec<Hang<'a>>,
    /// Reported calls that have gone on.
    pub resumed: Vec<u64>,
    pub sighting: Option<Sighting>,
}

impl Hangs {
    pub fn any(&self) -> bool {
        self.watched.values().any(|watched| watched.is_hung)
    }

    /// [`Hangs::look`] by what another watcher has put in the trace.
    pub fn heed<'a>(&mut self, view: View<'a>) -> Look<'a> {
        let mut hung = overdue(view);
        let calls = hung.iter().map(|hang| hang.call.seq).collect();
        let before = std::mem::replace(&mut self.heeded, calls);
        hung.retain(|hang| !before.contains(&hang.call.seq));
        let resumed = before.difference(&self.heeded).copied().collect();
        Look { hung, resumed, sighting: Some(view.reader.trace().sighting()) }
    }

    /// `now` is the time by the clock, and up to `known` the reader has all that was recorded.
    pub fn look<'a>(
        &mut self,
        view: View<'a>,
        [now, known]: [u64; 2],
        vitals: impl FnOnce() -> Vitals,
    ) -> Look<'a> {
        let mut look = Look::default();
        let candidates = if view.reader.trace().is_whole() { candidates(view) } else { Vec::new() };
        self.watched.retain(|&seq, watched| {
            let position = candidates.binary_search_by_key(&seq, |hang| hang.call.seq);
            let is_silent = position.is_ok_and(|at| candidates[at].since <= watched.first_look);
            if !is_silent && watched.is_reported {
                look.resumed.push(seq);
                self.slowest_ns = self.slowest_ns.max(watched.running_ns);
            }
            is_silent
        });
        if candidates.is_empty() {
            self.clock = Clock::default();
            // A wait or a callback, too, belongs in the process's duration.
            let is_in_call = view.reader.silent_threads().next().is_some();
            look.sighting = is_in_call.then(|| Sighting { seen_ns: known, ..Sighting::default() });
            return look;
        }
        let vitals = vitals();
        if vitals.is_stopped {
            self.clock = Clock { activity: self.clock.activity, ..Clock::default() };
            return look;
        }
        let step = self.clock.advance(now, vitals);
        let stall_ns = view.model.program.process.stall_ns;
        // One call's compiler may hold a lock that the others need.
        let may_be_compiling = candidates.iter().any(|hang| may_compile(hang.call.function));
        // A twin's compiler is another process.
        let has_twins = may_be_compiling && view.model.checked.coverage.is_some();
        let idle_ns = if has_twins { 0 } else { self.clock.idle_ns };
        for hang in candidates {
            let watched = self.watched.entry(hang.call.seq).and_modify(|it| it.running_ns += step);
            let new =
                Watched { first_look: now, running_ns: 0, is_hung: false, is_reported: false };
            let watched = watched.or_insert(new);
            let running_ns = watched.running_ns.min(known.saturating_sub(hang.since));
            if stall_ns == 0 || running_ns < stall_ns {
                continue;
            }
            self.overdue_ns = self.overdue_ns.max(watched.first_look);
            watched.is_hung |= is_hung(stall_ns, running_ns, idle_ns, may_be_compiling);
            // A program whose slow calls do return hears of the first, and of much slower ones.
            if watched.is_hung && !watched.is_reported && running_ns > 2 * self.slowest_ns {
                watched.is_reported = true;
                look.hung.push(hang);
            }
        }
        let activity = self.clock.activity;
        look.sighting = Some(Sighting { seen_ns: known, overdue_ns: self.overdue_ns, activity });
        look
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds after which a call is hung, in a process that uses this share of a core.
    fn hung_after(stall_ns: u64, percent: u64, may_be_compiling: bool) -> u64 {
        let mut clock = Clock::default();
        let mut running_ns = 0;
        let mut looks = (0..).map(|look| look * 50 * MILLISECOND);
        let hung = looks.find(|&now| {
            let processor_time = Some(Duration::from_nanos(now * percent / 100));
            running_ns += clock.advance(now, Vitals { processor_time, ..Vitals::default() });
            is_hung(stall_ns, running_ns, clock.idle_ns, may_be_compiling)
        });
        hung.unwrap() / SECOND
    }

    #[test]
    fn only_a_busy_compiler_gets_more_than_the_stall_time() {
        assert_eq!(hung_after(10 * SECOND, 1, true), 10);
        assert_eq!(hung_after(10 * SECOND, 1, false), 10);
        assert_eq!(hung_after(10 * SECOND, 100, false), 10);
        assert_eq!(hung_after(10 * SECOND, 10, true), 60);
    }

    #[test]
    fn a_short_stall_time_spares_ordinary_work() {
        assert_eq!(hung_after(SECOND / 10, 0, true), 1);
        assert_eq!(hung_after(SECOND / 10, 100, false), 4);
        assert_eq!(hung_after(SECOND / 10, 100, true), 10);
    }

    #[test]
    fn a_stop_of_any_length_counts_as_a_moment() {
        let mut random = fastrand::Rng::with_seed(16);
        let mut clock = Clock::default();
        let vitals = Vitals { processor_time: Some(Duration::ZERO), ..Vitals::default() };
        let mut now = 0;
        for _ in 0..1000 {
            now += random.u64(..3600 * SECOND);
            let idle_before = clock.idle_ns;
            assert!(clock.advance(now, vitals) <= LONGEST_STEP);
            assert!(clock.idle_ns - idle_before < LEAST_IDLE / 2);
        }
    }
}
