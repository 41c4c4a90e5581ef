//! Follows the calls that block: notes statuses after each, and from a thread of its own while one
//! is overdue. Some drivers are not thread-safe, so that thread asks nothing until then.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use cltap_api::{Blocks, Function, Role};
use cltap_core::call::{Call, Hook, Process, Thread, thread};
use cltap_core::state::commands::{self, Depth};
use cltap_core::state::objects;
use cltap_trace::Note;
use rustc_hash::FxHashMap;

use super::{acquires, statuses};

/// The thread looks this often in each stall period, and a wait is overdue after half of them.
const LOOKS: u32 = 8;

pub struct Wait {
    /// The serials of the events that were there when it began are below this. It also tells this
    /// wait from all others.
    events_before: u64,
    /// The same for the numbers of the tracker's commands.
    commands_before: u64,
    /// The wait whose callback this one is in, or 0.
    outer: u64,
    thread: &'static Thread,
}

/// However the call is left.
impl Drop for Wait {
    fn drop(&mut self) {
        self.thread.wait.store(self.outer, Ordering::Relaxed);
    }
}

#[derive(Default)]
pub struct Waits {
    has_thread: OnceLock<bool>,
}

impl Hook for Waits {
    type Kept = Option<Wait>;

    fn wants(&self, function: &Function) -> bool {
        function.blocks != Blocks::Never
    }

    fn before(&self, call: &mut Call<'_>) -> Option<Wait> {
        if !call.blocks() {
            return None;
        }
        let process = call.process();
        self.has_thread
            .get_or_init(|| thread::spawn("cltap-watch", || note_overdue_waits(process)));
        let events_before = objects::unique_now();
        let outer = call.thread().wait.swap(events_before, Ordering::Relaxed);
        Some(Wait { events_before, commands_before: commands::now(), outer, thread: call.thread() })
    }

    fn after(&self, call: &mut Call<'_>, wait: Option<Wait>) {
        let Some(Wait { events_before, commands_before, .. }) = wait else { return };
        drop(wait);
        commands::collect(if call.succeeded() { Depth::Oldest } else { Depth::All });
        statuses::after_wait(call, events_before);
        if call.role() == Role::Finish && call.succeeded() {
            statuses::after_finish(call, commands_before);
        }
    }
}

fn note_overdue_waits(process: &'static Process) {
    let Some(sink) = process.sink else { return };
    let period = (process.settings.stall / LOOKS).max(Duration::from_millis(5));
    let mut looks = FxHashMap::<u64, u32>::default();
    let mut asker = None;
    while !sink.is_stopped() {
        thread::sleep(period);
        let one_more = |wait| (wait, looks.get(&wait).map_or(1, |count| count.saturating_add(1)));
        looks = thread::waits().into_iter().map(one_more).collect();
        let overdue = looks.iter().filter(|(_, count)| **count > LOOKS / 2);
        let Some(&before) = overdue.map(|(wait, _)| wait).max() else { continue };
        let (questions, answers) = asker.get_or_insert_with(start_asker);
        while answers.try_recv().is_ok() {}
        if questions.try_send(before).is_ok() {
            _ = answers.recv_timeout(period);
        }
        sink.calibrate();
        super::note(&Note::Overdue);
    }
}

/// A hung driver may hang whoever asks it, and the hang must be reported all the same.
fn start_asker() -> (SyncSender<u64>, Receiver<()>) {
    let (questions, asked) = mpsc::sync_channel(1);
    let (answer, answers) = mpsc::channel();
    thread::spawn("cltap-ask", move || {
        for before in asked {
            acquires::survey(Depth::All);
            statuses::survey(before);
            _ = answer.send(());
        }
    });
    (questions, answers)
}
