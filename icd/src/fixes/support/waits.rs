//! Waiting by polling, which unlike a driver's wait can be given up and holds nothing in the driver.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cltap_api::cl::*;
use cltap_api::{Blocks, Kind, Role, id};

use super::endings::{self, Progress};
use super::{Held, after_end, forward_for_event, queue_is_gated, queue_of, wait_list};
use crate::below::Below;
use crate::driver::{self, Alive};
use crate::hook::Call;

/// Work that the driver reports as running gets this many times as long.
const RUNNING_FACTOR: u32 = 10;
const LOOKS: u32 = 16;

/// A wait was given up.
pub struct Stalled;

/// Tells a stall from a long queue: each change in a command that is known to `endings`, and is
/// older than this, starts the time anew.
#[derive(Clone, Copy)]
pub struct Patience {
    limit: Duration,
    older_than: u64,
    next_look: Instant,
    unchanged: Option<(Progress, Instant)>,
}

impl Patience {
    pub fn new(limit: Duration) -> Patience {
        let next_look = Instant::now() + limit / LOOKS;
        Patience { limit, older_than: endings::next_ticket(), next_look, unchanged: None }
    }

    pub fn is_spent(&mut self) -> bool {
        let now = Instant::now();
        if now < self.next_look {
            return false;
        }
        self.next_look = now + self.limit / LOOKS;
        let progress = endings::progress(self.older_than);
        let since = self.unchanged.filter(|seen| seen.0 == progress).map_or(now, |seen| seen.1);
        self.unchanged = Some((progress, since));
        now - since >= self.limit * if progress.is_running { RUNNING_FACTOR } else { 1 }
    }
}

/// Flushes the events' queues, and waits until all have ended, well or badly.
pub fn poll(events: &[Alive], limit: Option<Duration>) -> Result<(), Stalled> {
    /// A shorter sleep would take this long anyway.
    const SPIN: Duration = Duration::from_micros(100);
    let goes_on = |event: &Alive| event.event_status().is_some_and(|status| status > CL_COMPLETE);
    let mut left: Vec<_> = events.iter().copied().filter(goes_on).collect();
    for queue in left
        .iter()
        .filter_map(|event| event.ask(id::clGetEventInfo, CL_EVENT_COMMAND_QUEUE).object())
    {
        // SAFETY: its pending command keeps it alive.
        unsafe { driver::call(id::clFlush, &[queue.handle()]) };
    }
    let (began, mut patience) = (Instant::now(), limit.map(Patience::new));
    while let Some(last) = left.last() {
        if !goes_on(last) {
            left.pop();
        } else if patience.as_mut().is_some_and(Patience::is_spent) {
            return Err(Stalled);
        } else if began.elapsed() < SPIN {
            std::thread::yield_now();
        } else {
            std::thread::sleep((began.elapsed() / 16).min(Duration::from_millis(2)));
        }
    }
    Ok(())
}

/// A marker for all that is in the queue. `endings` holds it too, until it ends.
fn marker(queue: Alive) -> Option<Arc<Held>> {
    // SAFETY: the reference is new.
    let marker = Arc::new(unsafe { Held::adopt(Kind::Event, queue.enqueue_marker()?.handle()) });
    after_end(queue.handle(), marker.clone(), |_| {});
    Some(marker)
}

pub fn is_out_of_order(queue: Alive) -> bool {
    queue.queue_has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == Some(true)
}

/// Polls until the call has nothing left to wait for but its own command, and then has `forward`
/// pass it on as it is.
pub fn poll_ahead<'a>(
    call: &mut Call<'a>,
    limit: Option<Duration>,
    forward: impl FnOnce(&mut Call<'a>),
) -> Result<(), Stalled> {
    // SAFETY: the program vouches for its queue and its events.
    let alive = |handle: u64| (handle != 0).then(|| unsafe { Alive::new(handle) });
    let finishes = call.function.role == Role::Finish;
    let queue = alive(queue_of(call)).filter(|&queue| finishes || !is_out_of_order(queue));
    let marker = queue.and_then(marker);
    let events = wait_list(call).filter_map(alive).chain(marker.iter().map(|held| held.object()));
    poll(&events.collect::<Vec<_>>(), limit)?;
    // What another thread has gated since is not this call's to wait for.
    if finishes && marker.is_some() && queue_is_gated(queue_of(call)) {
        call.answer(Ok(0));
    } else {
        forward(call);
    }
    Ok(())
}

/// Has `forward` pass on a blocking transfer as one that does not block, and polls until it ends.
/// `keep` lives as long as the command, even one that is given up on.
pub fn poll_behind<'a>(
    call: &mut Call<'a>,
    limit: Option<Duration>,
    forward: impl FnOnce(&mut Call<'a>),
    keep: impl Send + 'static,
) -> Result<(), Stalled> {
    let (Blocks::If(blocking), Some(output)) = (call.function.blocks, call.function.event) else {
        return poll_ahead(call, limit, forward);
    };
    let theirs = call.args[output] as *mut usize;
    (call.args[blocking], call.args[output]) = (0, 0);
    let Some(event) = forward_for_event(call, forward).map(Arc::new) else { return Ok(()) };
    after_end(queue_of(call), event.clone(), |_| drop(keep));
    poll(&[event.object()], limit)?;
    match wait_for(call.below(), &event) {
        Err(error) => call.answer(Err(error)),
        // SAFETY: it is the program's own output.
        Ok(_) if !theirs.is_null() => unsafe {
            theirs.write_unaligned(Held::clone(&event).into_handle() as usize)
        },
        Ok(_) => {}
    }
    Ok(())
}

/// A command that has ended needs this too: to the specification, only a wait makes its results
/// visible.
pub fn wait_for(below: Below, event: &Held) -> Result<u64, i32> {
    let list = [event.handle() as usize];
    // SAFETY: the event is held.
    unsafe { below.call(id::clWaitForEvents, &[1, list.as_ptr() as u64]) }
}
