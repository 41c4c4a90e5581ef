//! The replay's own waits, which stand for the ways in which the program learnt of a command's end.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cltap_api::id;
use cltap_model::ObjectId;

use super::machine::Machine;
use super::prepared::PAUSE;

impl Machine {
    pub(super) fn settle(&mut self, seq: u64) {
        // How the command ended shows in its data.
        if let Some(event) = self.events.remove(&seq) {
            self.wait_and_release(seq, event);
        }
    }

    /// `event` is a reference of our own. Gives whether its command completed.
    pub(super) fn wait_and_release(&self, seq: u64, event: u64) -> bool {
        self.progress.enter(seq, id::clWaitForEvents);
        let list = [event as usize];
        // SAFETY: the reference is ours.
        unsafe {
            let waited = self.driver.loader.call(id::clWaitForEvents, &[1, list.as_ptr() as u64]);
            _ = self.driver.loader.call(id::clReleaseEvent, &[event]);
            waited.is_ok()
        }
    }

    pub(super) fn await_callback(&mut self, seq: u64, queue: Option<ObjectId>) {
        /// After this many pauses the queue is flushed, for a driver that starts nothing before.
        const PATIENT: u32 = 200;
        let Some(flag) = self.signals.remove(&seq) else { return };
        self.progress.enter(seq, id::event_notify);
        for pauses in (0_u32..).take_while(|_| !flag.load(Ordering::Acquire)) {
            if let Some(queue) =
                queue.filter(|_| pauses == PATIENT).and_then(|id| self.objects.get(id))
            {
                // SAFETY: the plan names it only while the program holds it.
                _ = unsafe { self.driver.loader.call(id::clFlush, &[queue]) };
            }
            std::thread::sleep(if pauses > PATIENT { PAUSE * 20 } else { PAUSE });
        }
    }

    /// Once the driver has kept an object for longer than this, no more are waited for.
    pub(super) fn await_destructor(&mut self, seq: u64) {
        const PATIENCE: Duration = Duration::from_secs(2);
        let Some(flag) = self.signals.remove(&seq) else { return };
        let began = Instant::now();
        self.progress.own_work(|| {
            while self.awaits_destructors && !flag.load(Ordering::Acquire) {
                self.awaits_destructors = began.elapsed() < PATIENCE;
                std::thread::sleep(PAUSE);
            }
        });
    }
}
