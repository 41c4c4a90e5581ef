//! Reads each buffer's guard after a launch, and each read-only buffer before and after it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cltap_api::{Function, Role, arg};
use cltap_core::call::{Call, Hook, WaitList, lock};
use cltap_core::state::commands::Ahead;
use cltap_core::state::{EventRequest, Reference, new_ticket, objects};
use cltap_trace::Note;
use cltap_trace::note::Stray;

use super::buffers::{self, Buffer, Tally};
use super::guards::GUARD;
use super::reading::{Reader, Reading};
use crate::observe::note;

pub struct Launches;

pub struct Launch {
    arguments: Vec<Argument>,
    request: EventRequest,
    /// The program's wait list, and the reads that must come first.
    _wait_list: Vec<usize>,
}

struct Argument {
    index: u32,
    buffer: Arc<Buffer>,
    /// Keeps the buffer alive during the call.
    mem: Reference,
    before: Option<Before>,
}

/// A read-only buffer as it is ahead of a launch.
struct Before {
    reading: Reading,
    /// The launch's queue, if that is in order.
    ordered_queue: Option<u64>,
    calls: Tally,
    unordered_writes: Tally,
}

impl Hook for Launches {
    type Kept = Option<Launch>;

    fn wants(&self, function: &Function) -> bool {
        function.role == Role::Launch && function.enqueues
    }

    fn before(&self, call: &mut Call<'_>) -> Option<Launch> {
        let queue = call.queue()?;
        let mut wait_list = call.valid_wait_list()?;
        let mut arguments = buffers_of(call.get(arg::kernel))?;
        let reader = Reader { queue, after: &wait_list };
        let ordered_queue = (!queue.is_out_of_order()).then(|| queue.handle());
        for argument in &mut arguments {
            argument.before = read_before(reader, ordered_queue, argument);
        }
        let befores = arguments.iter().filter_map(|argument| argument.before.as_ref());
        wait_list.extend(befores.map(|before| before.reading.event.handle() as usize));
        // SAFETY: the list and the added events are kept until the hook is done.
        unsafe { call.set_wait_list(WaitList::of(&wait_list)) };
        Some(Launch { arguments, request: EventRequest::new(call), _wait_list: wait_list })
    }

    fn after(&self, call: &mut Call<'_>, launch: Option<Launch>) {
        let Some(launch) = launch else { return };
        let Some((event, queue)) = launch.request.take(call).zip(call.queue()) else { return };
        let reader = Reader { queue, after: &[event.handle() as usize] };
        let ticket = new_ticket();
        call.note(&Note::Probed { ticket });
        for argument in launch.arguments {
            check_guard(reader, &event, ticket, &argument);
            check_contents(reader, &event, ticket, argument);
        }
    }
}

/// Each buffer once. `None` if there is none.
fn buffers_of(kernel: u64) -> Option<Vec<Argument>> {
    let handles = objects::kernel(kernel, |kernel| kernel.handles().collect::<Vec<_>>())?;
    let mut arguments = Vec::<Argument>::new();
    for (index, handle) in handles {
        if let Some((buffer, mem)) = buffers::hold(handle)
            && arguments.iter().all(|other| !Arc::ptr_eq(&other.buffer, &buffer))
        {
            arguments.push(Argument { index, buffer, mem, before: None });
        }
    }
    (!arguments.is_empty()).then_some(arguments)
}

fn read_before(
    reader: Reader<'_>,
    ordered_queue: Option<u64>,
    argument: &Argument,
) -> Option<Before> {
    let writes = lock(argument.buffer.writes.as_ref()?);
    let calls = writes.calls;
    let unordered_writes = writes.apart_from(ordered_queue);
    drop(writes);
    if !calls.is_idle() || !unordered_writes.is_idle() {
        return None;
    }
    let reading = reader.buffer(argument.mem.object(), 0..argument.buffer.size)?;
    Some(Before { reading, ordered_queue, calls, unordered_writes })
}

fn check_guard(reader: Reader<'_>, launch: &Reference, ticket: u64, argument: &Argument) {
    let (index, buffer) = (argument.index, argument.buffer.clone());
    if buffer.guard == 0 || buffer.is_overrun.load(Ordering::Relaxed) {
        return;
    }
    let guard = buffer.size..buffer.size + buffer.guard;
    let Some(reading) = reader.buffer(argument.mem.object(), guard) else { return };
    reading.then(Ahead::Command(launch.clone()), move |found| {
        if let Some(stray) = stray(ticket, index, buffer.size, found, &GUARD)
            && !buffer.is_overrun.swap(true, Ordering::Relaxed)
        {
            note(&Note::Overrun(stray));
        }
    });
}

fn check_contents(
    reader: Reader<'_>,
    launch: &Reference,
    ticket: u64,
    argument: Argument,
) -> Option<()> {
    let Argument { index, buffer, mem, before } = argument;
    let before = before?;
    let reading = reader.buffer(mem.object(), 0..buffer.size)?;
    // Another thread's write may have slipped into the queue between the two reads.
    if lock(buffer.writes.as_ref()?).calls != before.calls {
        return None;
    }
    reading.then(Ahead::Command(launch.clone()), move |after| {
        let unordered_writes =
            buffer.writes.as_ref().map(|all| lock(all).apart_from(before.ordered_queue));
        if unordered_writes == Some(before.unordered_writes)
            && let Some(before) = before.reading.bytes().filter(|&bytes| bytes != after)
            && let Some(stray) = stray(ticket, index, buffer.size, after, before)
        {
            note(&Note::ReadOnlyWritten(stray));
        }
    });
    Some(())
}

/// Where `found` differs from `expected`.
fn stray(
    ticket: u64,
    argument: u32,
    size: u64,
    found: &[u8],
    expected: &[u8],
) -> Option<Box<Stray>> {
    let mut changed =
        (0..).zip(found.iter().zip(expected)).filter(|(_, (a, b))| a != b).map(|(at, _)| at);
    let first = changed.next()?;
    Some(Box::new(Stray { ticket, argument, size, first, last: changed.last().unwrap_or(first) }))
}
