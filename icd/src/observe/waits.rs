//! Watches the calls that block: notes statuses after each, and from a thread of its own while one
//! is overdue. Some drivers are not thread-safe, so that thread asks nothing until then.

use std::sync::Once;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use cltap_api::{Blocks, Function};
use cltap_trace::Note;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

use super::Observers;
use super::acquires::Reach;
use crate::hook::{Call, Watch};
use crate::process::Process;
use crate::{sys, thread};

/// The watchdog looks this often in each stall period, and a wait is overdue after half of them.
const LOOKS: u32 = 8;

struct Wait {
    /// The events that were there when it began.
    events_before: u64,
    /// The same for the commands that `--profile` follows.
    tickets_before: u64,
    looks: u32,
}

pub struct Waits {
    /// By the call's place on its thread's stack.
    open: DashMap<usize, Wait, FxBuildHasher>,
    watchdog: Once,
}

impl Default for Waits {
    fn default() -> Waits {
        Waits { open: DashMap::default(), watchdog: Once::new() }
    }
}

impl Watch for Waits {
    fn wants(&self, function: &Function) -> bool {
        function.blocks != Blocks::Never
    }

    fn before(&self, call: &mut Call<'_>) {
        if call.blocks() {
            let process = call.thread.process;
            self.watchdog.call_once(|| _ = sys::spawn("cltap-watch", || watch(process)));
            self.open.insert(
                std::ptr::from_ref(call) as usize,
                Wait {
                    events_before: process.observers.events.now(),
                    tickets_before: process.observers.profiler.now(),
                    looks: 0,
                },
            );
        }
    }

    fn after(&self, call: &mut Call<'_>) {
        if let Some((_, wait)) =
            call.blocks().then(|| self.open.remove(&(std::ptr::from_ref(call) as usize))).flatten()
        {
            let observers = call.thread.process.observers;
            observers
                .acquires
                .survey(call.thread, if call.succeeded() { Reach::Ended } else { Reach::All });
            observers.events.after_wait(call, wait.events_before);
            observers.profiler.after_wait(call, wait.tickets_before);
        }
    }
}

fn watch(process: &'static Process) {
    let (observers, period) =
        (process.observers, (process.settings.stall / LOOKS).max(Duration::from_millis(5)));
    let Some(sink) = process.recording.as_ref().map(|recording| recording.sink) else { return };
    let mut asker = None;
    while !sink.is_stopped() {
        std::thread::sleep(period);
        let age = |wait: &mut Wait| {
            wait.looks = wait.looks.saturating_add(1);
            (wait.looks > LOOKS / 2).then_some(wait.events_before)
        };
        let overdue = observers.waits.open.iter_mut().filter_map(|mut wait| age(&mut wait)).max();
        let Some((before, thread)) = overdue.and_then(|before| Some((before, thread::current()?)))
        else {
            continue;
        };
        let (questions, answers) = asker.get_or_insert_with(|| start_asker(observers));
        while answers.try_recv().is_ok() {}
        if questions.try_send(before).is_ok() {
            _ = answers.recv_timeout(period);
        }
        sink.calibrate();
        thread.note(&Note::Overdue);
    }
}

/// A hung driver may hang whoever asks it, and the hang must be reported all the same.
fn start_asker(observers: &'static Observers) -> (SyncSender<u64>, Receiver<()>) {
    let ((questions, asked), (answer, answers)) = (mpsc::sync_channel(1), mpsc::channel());
    sys::spawn("cltap-ask", move || {
        for (before, thread) in
            asked.into_iter().filter_map(|before| Some((before, thread::current()?)))
        {
            observers.acquires.survey(thread, Reach::All);
            observers.events.survey(thread, before);
            _ = answer.send(());
        }
    });
    (questions, answers)
}
