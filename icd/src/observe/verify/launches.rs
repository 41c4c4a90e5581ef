//! Reads each buffer's guard after a launch, and each read-only buffer before and after it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cltap_api::{Function, Role};
use cltap_trace::Note;
use cltap_trace::note::Stray;

use super::buffers::{Buffer, Buffers, Tally};
use super::guards::GUARD;
use super::reading::{Reader, Reading};
use crate::driver::Alive;
use crate::fixes::support::handles::Bound;
use crate::fixes::support::waits::is_out_of_order;
use crate::fixes::support::{forward_for_event, lock, valid_wait_list};
use crate::hook::{Call, Hook};
use crate::observe::transfers::new_ticket;

pub struct Launches {
    buffers: &'static Buffers,
    /// Each index, with the handle of its buffer.
    arguments: Bound<(u32, u64)>,
}

/// A read-only buffer as it is ahead of a launch.
struct Before {
    reading: Reading,
    calls: Tally,
    unordered_writes: Tally,
}

impl Hook for Launches {
    fn wants(&self, function: &Function) -> bool {
        (function.role == Role::Launch && function.enqueues) || self.arguments.wants(function)
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.role == Role::Launch {
            return self.launch(call);
        }
        call.forward();
        if call.succeeded() {
            self.arguments
                .follow(call, |mem| self.buffers.get(mem).map(|_| (call.args[1] as u32, mem)));
        }
    }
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

impl Launches {
    pub fn new(buffers: &'static Buffers) -> Launches {
        Launches { buffers, arguments: Bound::default() }
    }

    fn launch(&self, call: &mut Call<'_>) {
        let mut buffers = Vec::<(u32, Arc<Buffer>)>::new();
        for (index, mem) in self.arguments.launched(call) {
            let is_new =
                |buffer: &Arc<Buffer>| buffers.iter().all(|other| other.1.mem != buffer.mem);
            buffers.extend(self.buffers.get(mem).filter(is_new).map(|buffer| (index, buffer)));
        }
        let waits = valid_wait_list(call).filter(|_| !buffers.is_empty() && call.args[0] != 0);
        let Some((list, waits)) = call.function.wait_list.zip(waits) else { return call.forward() };
        let mut waits: Vec<_> = waits.into_iter().map(|event| event as usize).collect();
        // SAFETY: the program vouches for its queue.
        let queue = unsafe { Alive::new(call.args[0]) };
        let in_order = (!is_out_of_order(queue)).then(|| queue.handle());

        let look = |buffer: &Buffer| {
            let writes = lock(buffer.writes.as_ref()?);
            let (calls, unordered_writes) = (writes.calls, writes.apart_from(in_order));
            drop(writes);
            let reader = (calls.is_idle() && unordered_writes.is_idle())
                .then_some(Reader { queue, after: &waits })?;
            Some(Before {
                reading: reader.buffer(buffer.mem, 0..buffer.size)?,
                calls,
                unordered_writes,
            })
        };
        let befores: Vec<_> = buffers.iter().map(|(_, buffer)| look(buffer)).collect();
        waits.extend(befores.iter().flatten().map(|before| before.reading.event()));
        if !waits.is_empty() {
            (call.args[list - 1], call.args[list]) = (waits.len() as u64, waits.as_ptr() as u64);
        }
        let Some(launch) = forward_for_event(call, Call::forward).map(Arc::new) else { return };

        let (ticket, reader) = (new_ticket(), Reader { queue, after: &[launch.handle() as usize] });
        call.note(&Note::Probed { ticket });
        for ((index, buffer), before) in buffers.into_iter().zip(befores) {
            let (mem, size) = (buffer.mem, buffer.size);
            if buffer.guard != 0
                && !buffer.is_overrun.load(Ordering::Relaxed)
                && let Some(reading) = reader.buffer(mem, size..size + buffer.guard)
            {
                let buffer = buffer.clone();
                reading.then(Some(launch.clone()), move |thread, guard| {
                    let stray = stray(ticket, index, size, guard, &GUARD);
                    if let Some(stray) =
                        stray.filter(|_| !buffer.is_overrun.swap(true, Ordering::Relaxed))
                    {
                        thread.note(&Note::Overrun(stray));
                    }
                });
            }
            // Another thread's write may have slipped into the queue between the two reads.
            if let Some(before) = before
                && let Some(reading) = reader.buffer(mem, 0..size)
                && buffer.writes.as_ref().is_some_and(|writes| lock(writes).calls == before.calls)
            {
                reading.then(Some(launch.clone()), move |thread, after| {
                    let is_undisturbed = buffer.writes.as_ref().map(lock).is_some_and(|writes| {
                        writes.apart_from(in_order) == before.unordered_writes
                    });
                    let before =
                        before.reading.bytes().filter(|&bytes| is_undisturbed && bytes != after);
                    if let Some(stray) =
                        before.and_then(|bytes| stray(ticket, index, size, after, bytes))
                    {
                        thread.note(&Note::ReadOnlyWritten(stray));
                    }
                });
            }
        }
    }
}
