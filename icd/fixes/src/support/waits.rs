//! Waiting by polling, which unlike a driver's wait can be given up and holds nothing in the driver.

use std::time::{Duration, Instant};

use cltap_api::cl::CL_COMPLETE;
use cltap_api::{Blocks, Role};
use cltap_core::call::{Call, Object, Route, thread};
use cltap_core::state::commands::{self, Progress};
use cltap_core::state::{self, Reference, gates, objects};

/// Work that the driver reports as running gets this many times as long.
const RUNNING_FACTOR: u32 = 10;
const LOOKS: u32 = 16;

/// A wait was given up.
pub struct Stalled;

/// Tells a stall from a long queue: each change in a command that the tracker follows, and that is
/// older than this, starts the time anew.
#[derive(Clone, Copy)]
pub struct Patience {
    limit: Duration,
    older_than: u64,
    next_look: Instant,
    progress: Option<Progress>,
    unchanged_since: Instant,
}

impl Patience {
    pub fn new(limit: Duration) -> Patience {
        let now = Instant::now();
        Patience {
            limit,
            older_than: commands::now(),
            next_look: now + limit / LOOKS,
            progress: None,
            unchanged_since: now,
        }
    }

    /// Looks at the commands, if it is time to.
    pub fn check(&mut self) -> Result<(), Stalled> {
        let now = Instant::now();
        if now < self.next_look {
            return Ok(());
        }
        self.next_look = now + self.limit / LOOKS;
        let progress = commands::progress(self.older_than);
        if self.progress != Some(progress) {
            self.progress = Some(progress);
            self.unchanged_since = now;
        }
        let limit = if progress.is_running { self.limit * RUNNING_FACTOR } else { self.limit };
        if now - self.unchanged_since >= limit { Err(Stalled) } else { Ok(()) }
    }
}

/// Flushes the events' queues, and waits until all have ended, well or badly.
pub fn poll(events: &[Object<'_>], limit: Option<Duration>) -> Result<(), Stalled> {
    /// A shorter sleep would take this long anyway.
    const SPIN: Duration = Duration::from_micros(100);
    let pending: Vec<_> = events.iter().filter(|event| event.status() > CL_COMPLETE).collect();
    for event in &pending {
        // SAFETY: the event's command is pending.
        if let Some(queue) = unsafe { event.queue() } {
            _ = queue.flush(Route::DIRECT);
        }
    }
    let began = Instant::now();
    let mut patience = limit.map(Patience::new);
    for event in pending.iter().rev() {
        while event.status() > CL_COMPLETE {
            if let Some(patience) = &mut patience {
                patience.check()?;
            }
            if began.elapsed() < SPIN {
                std::thread::yield_now();
            } else {
                thread::sleep((began.elapsed() / 16).min(Duration::from_millis(2)));
            }
        }
    }
    Ok(())
}

/// Polls until the call has nothing left to wait for but its own command, and then has `forward`
/// pass it on as it is.
pub fn poll_ahead<'a>(
    call: &mut Call<'a>,
    limit: Option<Duration>,
    forward: impl FnOnce(&mut Call<'a>),
) -> Result<(), Stalled> {
    let finishes = call.role() == Role::Finish;
    let awaited_queue = call.queue().filter(|queue| finishes || !queue.is_out_of_order());
    let marker = awaited_queue.and_then(|queue| Reference::marker(Route::DIRECT, queue).ok());
    let mut events: Vec<_> = call.awaited_events().collect();
    if let Some(marker) = &marker {
        // The tracker holds it until it ends, even if this gives up.
        commands::after_end(state::queue_handle(call), marker.clone(), |_| {});
        events.push(marker.object());
    }
    poll(&events, limit)?;
    // What another thread has gated since is not this call's to wait for.
    if finishes && marker.is_some() && gates::queue_is_gated(state::queue_handle(call)) {
        call.answer(Ok(()));
    } else {
        forward(call);
    }
    Ok(())
}

/// Has `forward` pass on a blocking transfer as one that does not block, and polls until it ends.
/// `keep` lives as long as the command. It undoes the running hook's changes.
///
/// # Safety
/// With a `limit` the command may outlast the call, so `keep` must own the host memory that it uses.
pub unsafe fn poll_behind<'a>(
    call: &mut Call<'a>,
    limit: Option<Duration>,
    forward: impl FnOnce(&mut Call<'a>),
    keep: impl Send + 'static,
) -> Result<(), Stalled> {
    let function = call.function();
    let (Blocks::If(blocking), Some(event_output)) = (function.blocks, function.event) else {
        return poll_ahead(call, limit, forward);
    };
    // SAFETY: either this waits for the command, or `keep` has its memory. An event is optional.
    unsafe {
        call.set_at(blocking, 0);
        // The caller gets the event only if the command succeeds.
        call.set_at(event_output, 0);
    }
    let event = state::forward_for_event(call, forward);
    call.undo_changes();
    let Some(event) = event else { return Ok(()) };
    commands::after_end(state::queue_handle(call), event.clone(), |_| drop(keep));
    if let Err(stalled) = poll(&[event.object()], limit) {
        objects::forget_tags(event.handle());
        return Err(stalled);
    }
    match event.object().wait(call.route()) {
        Ok(()) => event.give_as_event(call),
        Err(error) => {
            objects::forget_tags(event.handle());
            call.answer(Err(error));
        }
    }
    Ok(())
}
