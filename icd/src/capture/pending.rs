//! Commands whose results have yet to be taken.
//!
//! They are taken in whichever call first lets the program know of their end, before it returns:
//! from then on the program may free or reuse the memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::{CL_COMPLETE, CL_QUEUED};
use cltap_api::{Blocks, Extent, Function, Role, id};
use cltap_trace::Captured;

use super::host::sample;
use super::{Capture, note};
use crate::driver;
use crate::fixes::support::{
    Held, Ranges, asks_for_count, gives_count, in_callback, lock, polled_status,
};
use crate::hook::{Call, Watch};

pub enum Work {
    /// One of the program's commands.
    Command {
        /// The host memory that it writes, and whether that will hold its bytes when it ends.
        writes: Option<(Extent, bool)>,
        /// The allocations that it shares with the host.
        allocations: Vec<u64>,
        /// The memory object that it reads or maps, and that one's parent; or 0.
        mems: [u64; 2],
        /// A sample of a read's host memory from before the read.
        before: Option<Box<[u8; 128]>>,
    },
    /// A read of our own, into these bytes.
    Snapshot(Vec<u8>),
}

/// How to tell that a command has ended.
#[derive(Clone)]
pub struct Probe {
    pub event: Arc<Held>,
    /// The program's command that our read comes right after. Once the program knows of its end,
    /// it may take the queue for idle, and exit.
    pub follows: Option<Arc<Held>>,
    pub in_order: bool,
}

struct Entry {
    probe: Probe,
    work: Work,
    /// Set if a command with a higher ticket was enqueued at the same time, and so may be ahead of
    /// this one in the queue. This later ticket then stands for it in what other ends imply.
    late_ticket: Option<u64>,
}

/// A queue and a ticket.
type Key = (u64, u64);

struct State {
    entries: BTreeMap<Key, Entry>,
    /// The spans of their `writes`, tagged with their tickets.
    written: Ranges,
}

pub struct Pending {
    state: Mutex<State>,
    count: AtomicUsize,
    tickets: AtomicU64,
    /// The events whose callbacks are running, and the statuses that those were given.
    called_back: Mutex<Vec<(u64, i32)>>,
}

impl Default for Pending {
    fn default() -> Pending {
        let state = Mutex::new(State { entries: BTreeMap::new(), written: Ranges::new() });
        Pending {
            state,
            count: AtomicUsize::new(0),
            tickets: AtomicU64::new(1),
            called_back: Mutex::default(),
        }
    }
}

impl Pending {
    fn ticket(&self) -> u64 {
        self.tickets.fetch_add(1, Ordering::Relaxed)
    }

    pub fn next_ticket(&self) -> u64 {
        self.tickets.load(Ordering::Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.count.load(Ordering::Acquire) == 0
    }

    pub fn has_before(&self, queue: u64, ticket: u64) -> bool {
        lock(&self.state).entries.range((queue, 0)..(queue, ticket)).next().is_some()
    }

    /// The ticket of the program's command with this event, which is `first` or a later one.
    pub fn ticket_of(&self, queue: u64, first: u64, event: u64) -> Option<u64> {
        let state = lock(&self.state);
        let mut entries = state.entries.range((queue, first)..=(queue, u64::MAX));
        entries.find(|(_, entry)| entry.probe.event.handle() == event).map(|(key, _)| key.1)
    }

    /// Gives a command its ticket, and tells `announce` before anyone can settle it. `first` is
    /// [`Pending::next_ticket`] from right before its enqueue.
    pub fn add(
        &self,
        queue: u64,
        first: u64,
        probe: Probe,
        work: Work,
        announce: impl FnOnce(u64),
    ) {
        let mut state = lock(&self.state);
        let ticket = self.ticket();
        announce(ticket);
        for (_, rival) in state.entries.range_mut((queue, first)..(queue, ticket)) {
            rival.late_ticket = Some(self.ticket());
        }
        if let Work::Command { writes: Some((extent, _)), .. } = work {
            state.written.insert(extent.span(), ticket);
        }
        state.entries.insert((queue, ticket), Entry { probe, work, late_ticket: None });
        self.count.fetch_add(1, Ordering::Release);
    }

    /// The host memory in `extent` that pending commands write.
    pub fn writing(&self, extent: &Extent) -> Vec<Extent> {
        let mut found = Vec::new();
        self.each_writer(extent, |writes| found.push(writes.0));
        found.dedup();
        found
    }

    /// Says that `extent` will not keep what pending commands write there.
    pub fn overwrite(&self, extent: &Extent) {
        self.each_writer(extent, |writes| writes.1 = false);
    }

    fn each_writer(&self, extent: &Extent, mut visit: impl FnMut(&mut (Extent, bool))) {
        let mut state = lock(&self.state);
        if state.written.overlaps(&extent.span()) {
            for entry in state.entries.values_mut() {
                if let Work::Command { writes: Some(writes), .. } = &mut entry.work
                    && writes.0.overlaps(extent)
                {
                    visit(writes);
                }
            }
        }
    }

    /// rusticl locks an event while its callbacks run, so a query from one of them, or from one that
    /// they wait for, would never return.
    fn status(&self, event: &Held, is_in_callback: bool) -> i32 {
        let called_back = lock(&self.called_back);
        let given =
            called_back.iter().filter(|entry| entry.0 == event.handle()).map(|entry| entry.1).min();
        drop(called_back);
        match given {
            Some(status) if status <= CL_COMPLETE || is_in_callback => status,
            _ => event.status(),
        }
    }

    fn is_called_back_as_complete(&self, event: &Held) -> bool {
        lock(&self.called_back).contains(&(event.handle(), CL_COMPLETE))
    }

    /// Also gives whether the command is the program's, and its late ticket.
    fn first_from(&self, key: Key) -> Option<(Key, Probe, bool, Option<u64>)> {
        let state = lock(&self.state);
        let (&key, entry) = state.entries.range(key..).next()?;
        Some((
            key,
            entry.probe.clone(),
            matches!(entry.work, Work::Command { .. }),
            entry.late_ticket,
        ))
    }
}

impl Capture {
    /// Takes the results of every command that has ended.
    pub(super) fn survey(&self, call: &Call<'_>) {
        let mut from = (0, 0);
        while !self.pending.is_empty()
            && let Some((key, probe, is_programs, late_ticket)) = self.pending.first_from(from)
        {
            let Probe { event, follows, in_order } = probe;
            let is_in_callback = in_callback() || call.function.role == Role::Callback;
            let is_complete =
                |command: Arc<Held>| self.pending.status(&command, false) == CL_COMPLETE;
            if !is_in_callback && follows.is_some_and(is_complete) {
                let list = [event.handle() as usize];
                // SAFETY: the event is held.
                unsafe { driver::call(id::clWaitForEvents, &[1, list.as_ptr() as u64]) };
            }
            // In a callback, drivers hold locks that a query may need. But only a query can tell
            // which commands of an out-of-order queue an event's command has come after.
            let may_ask = !is_in_callback || (!in_order && is_programs && may_ask_in(call));
            let status =
                if may_ask { self.pending.status(&event, is_in_callback) } else { CL_QUEUED };
            let is_implied = status > CL_COMPLETE
                && in_order
                && (self.implied.is_over(key.0, late_ticket.unwrap_or(key.1))
                    || self.pending.is_called_back_as_complete(&event));
            // The memory of our own reads is freed when they settle, so only their status will do.
            if status <= CL_COMPLETE || (is_implied && is_programs) {
                self.settle(call, key, (status <= CL_COMPLETE).then_some(status));
            }
            let holds_up_the_rest = in_order && late_ticket.is_none();
            from = match status > CL_COMPLETE && holds_up_the_rest && !is_implied {
                true => (key.0 + 1, 0),
                false => (key.0, key.1 + 1),
            };
        }
    }

    /// An object's destructor callback shows that its commands are over.
    fn settle_users_of(&self, call: &Call<'_>, mem: u64) {
        let uses = |entry: &Entry| match &entry.work {
            Work::Command { mems, .. } => mems.contains(&mem),
            Work::Snapshot(_) => false,
        };
        let state = lock(&self.pending.state);
        let users = state.entries.iter().filter(|(_, entry)| uses(entry));
        let users: Vec<_> =
            users.map(|(&key, entry)| (key, entry.probe.in_order, entry.late_ticket)).collect();
        drop(state);
        for (key, in_order, late_ticket) in users {
            if in_order {
                self.implied.command_is_over(key.0, key.1);
            }
            if !in_order || late_ticket.is_some() {
                self.settle(call, key, None);
            }
        }
    }

    /// `status` is `None` where the command's end is only implied.
    fn settle(&self, call: &Call<'_>, key: Key, status: Option<i32>) {
        let completed = status.is_none_or(|status| status == CL_COMPLETE);
        // The lock holds back any other thread that has just learnt of the same end.
        let mut state = lock(&self.pending.state);
        let (Some(entry), ticket) = (state.entries.remove(&key), key.1) else { return };
        match &entry.work {
            Work::Command { writes, allocations, before, .. } => {
                note(call, Captured::Over { ticket });
                if let Some((extent, kept)) = *writes {
                    state.written.remove(extent.span().start, ticket);
                    // NVIDIA's driver may fill the memory only after such a sign. If it is as it
                    // was, the bytes are the same or have yet to come, and nothing tells which.
                    let is_in_doubt = status.is_none()
                        && before.as_deref().is_some_and(|before| sample(extent) == Some(*before));
                    if kept && is_in_doubt {
                        note(call, Captured::InDoubt { ticket });
                    } else if kept && completed {
                        self.note_loaded(call, Some(ticket), extent);
                    }
                }
                self.after_use(call, allocations, Some(ticket));
            }
            Work::Snapshot(bytes) => {
                if let Some(content) = completed.then(|| self.store.put(bytes)).flatten() {
                    note(call, Captured::Snapshot { ticket, content });
                }
            }
        }
        self.pending.count.fetch_sub(1, Ordering::Release);
        // Dropping the entry calls the driver.
        drop(state);
    }
}

/// Watches the calls through which a program learns that commands have ended.
pub struct Reveals(pub &'static Capture);

/// Drivers' events count as references to other objects, so ours that have ended go before such a
/// count is read. The query tells the program nothing of its commands.
fn is_only_for_count(function: &Function) -> bool {
    gives_count(function) && function.id != id::clGetEventInfo
}

/// The events that a call which has returned shows to be complete.
fn completed_events(call: &Call<'_>) -> Vec<u64> {
    match call.function.id {
        _ if !call.succeeded() => Vec::new(),
        id::clWaitForEvents => call.items(1).collect(),
        id::clGetEventInfo if polled_status(call) == Some(CL_COMPLETE) => vec![call.args[0]],
        id::clGetEventProfilingInfo => vec![call.args[0]],
        _ => Vec::new(),
    }
}

fn event_and_status(callback: &Call<'_>) -> (u64, i32) {
    (callback.args[0], callback.args[1] as i32)
}

/// Whether a status may be asked for in this callback, or in this call of a callback's. When PoCL
/// reports a command as submitted or running, it still holds the lock of the one before it.
fn may_ask_in(call: &Call<'_>) -> bool {
    match call.function.id {
        id::event_notify => event_and_status(call).1 <= CL_COMPLETE,
        id::mem_destructor | id::svm_free => false,
        _ => true,
    }
}

impl Watch for Reveals {
    fn wants(&self, function: &Function) -> bool {
        use id::*;
        // Handing surfaces over may wait too. Our events would keep a queue or a context alive.
        function.blocks != Blocks::Never
            || matches!(function.role, Role::Acquire | Role::Unacquire | Role::SetStatus)
            || [clGetEventInfo, clGetEventProfilingInfo].contains(&function.id)
            || [clReleaseCommandQueue, clReleaseContext].contains(&function.id)
            || gives_count(function)
            || [event_notify, svm_free, mem_destructor].contains(&function.id)
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.function.id == id::event_notify {
            lock(&self.0.pending.called_back).push(event_and_status(call));
            if let (event, CL_COMPLETE) = event_and_status(call) {
                self.0.implied.event_is_complete(event);
            }
        } else if call.function.id == id::svm_free {
            call.items(2).take(1).for_each(|first| self.0.implied.event_is_complete(first));
        } else if call.function.id == id::mem_destructor {
            self.0.settle_users_of(call, call.args[0]);
        }
        if is_only_for_count(call.function) {
            if asks_for_count(call) {
                self.0.survey(call);
            }
        } else if call.function.role == Role::Callback {
            self.0.forget_sources();
            self.0.survey(call);
        } else if call.blocks() || !call.function.enqueues {
            self.0.note_rewritten_sources(call);
            // From here on the program may know that a write is over, and reuse its source.
            if call.function.role != Role::SetStatus {
                self.0.forget_sources();
            }
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        if call.function.id == id::event_notify {
            let mut called_back = lock(&self.0.pending.called_back);
            if let Some(at) = called_back.iter().position(|&one| one == event_and_status(call)) {
                called_back.swap_remove(at);
            }
        }
        let reveals = match call.function.id {
            id::clGetEventInfo => polled_status(call).is_some_and(|status| status <= CL_COMPLETE),
            _ if is_only_for_count(call.function) => false,
            _ if call.function.blocks != Blocks::Never => call.blocks(),
            _ => !matches!(call.function.role, Role::Callback | Role::SetStatus),
        };
        if reveals && !self.0.pending.is_empty() {
            for event in completed_events(call) {
                self.0.implied.event_is_complete(event);
            }
            self.0.survey(call);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::ManuallyDrop;

    use cltap_api::Kind;

    use super::*;
    use crate::capture::implied::Implied;

    #[test]
    fn the_end_of_one_of_two_racing_commands_implies_nothing_of_the_other() {
        const QUEUE: u64 = 1;
        let (pending, implied) = (ManuallyDrop::new(Pending::default()), Implied::default());
        let add = |first| {
            // SAFETY: the event is never used or dropped.
            let event = Arc::new(unsafe { Held::adopt(Kind::Event, 8) });
            let (probe, mut given) = (Probe { event, follows: None, in_order: true }, 0);
            pending.add(QUEUE, first, probe, Work::Snapshot(Vec::new()), |ticket| given = ticket);
            given
        };
        let is_over = |ticket| {
            let late_ticket = pending.first_from((QUEUE, ticket)).unwrap().3;
            implied.is_over(QUEUE, late_ticket.unwrap_or(ticket))
        };
        let earlier = add(pending.next_ticket());
        let both_began_at = pending.next_ticket();
        let (one, other) = (add(both_began_at), add(both_began_at));
        let later = add(pending.next_ticket());

        implied.command_is_over(QUEUE, other);
        assert_eq!([earlier, one, other, later].map(is_over), [true, false, true, false]);
        implied.command_is_over(QUEUE, later);
        assert!(is_over(one));
    }
}
