//! Keeps dead handles away from the driver, and their addresses from being reused.
//!
//! A call that names an object after its last release gets that kind's `CL_INVALID_*` error, and so
//! does a launch with such a kernel argument. A surplus release succeeds and does nothing. An object
//! is not dead while another keeps it, as a kernel keeps its program.
//!
//! Drivers reuse an address at once, which would make a dead handle look alive. So the last 4,096
//! released objects, 256 MiB at most, are kept, and let go early if the driver runs out of memory.
//! Contexts, shared surfaces, objects in the program's memory and those with callbacks are released
//! at once, so their handles are guarded only until their addresses are reused.
//!
//! It does not guard devices or SVM addresses. A program that gets by with a dead handle today now
//! gets an error. So does a number that equals a dead handle, as a kernel argument whose type
//! neither the driver nor the source tells.

mod table;

use std::sync::Mutex;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, id};

use self::table::{Release, Table};
use super::support::handles::{self, Bound, Handle};
use super::support::{self, Postponed, lock};
use crate::driver::Alive;
use crate::hook::{Call, Hook};
use crate::observe::{may_have_called_unknown_function, value_arguments};

const NAME: &str = "guard-handles";

/// The kinds that are guarded, and their errors.
const ERRORS: [(Kind, i32); 10] = [
    (Kind::Context, CL_INVALID_CONTEXT),
    (Kind::Queue, CL_INVALID_COMMAND_QUEUE),
    (Kind::Mem, CL_INVALID_MEM_OBJECT),
    (Kind::Sampler, CL_INVALID_SAMPLER),
    (Kind::Program, CL_INVALID_PROGRAM),
    (Kind::Kernel, CL_INVALID_KERNEL),
    (Kind::Event, CL_INVALID_EVENT),
    (Kind::Semaphore, -1142),
    (Kind::CommandBuffer, -1138),
    (Kind::Accelerator, -1094),
];

fn error_for(kind: Kind) -> Option<i32> {
    ERRORS.iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
}

fn is_guarded(handle: &Handle) -> bool {
    error_for(handle.0).is_some()
}

#[derive(Default)]
pub struct GuardHandles {
    table: Mutex<Table<Postponed>>,
    arguments: Bound<Argument>,
}

/// A kernel argument whose value equals a handle.
#[derive(Clone, Copy)]
struct Argument {
    index: u64,
    object: Handle,
    /// Of the object that had the handle then.
    serial: u64,
}

impl Argument {
    /// Whether its type lets it be that object. This asks the driver, so it is for before a refusal.
    fn is_handle(&self, kernel: u64) -> bool {
        // SAFETY: the kernel is not dead.
        let values = value_arguments(unsafe { Alive::new(kernel) });
        let value = values.iter().find(|value| u64::from(value.index) == self.index);
        value.is_none_or(|value| value.may_be(self.object.0))
    }
}

impl Hook for GuardHandles {
    fn wants(&self, function: &Function) -> bool {
        let involves = |kind| handles::takes(function, kind) || handles::makes(function, kind);
        function.role != Role::Callback && ERRORS.iter().any(|entry| involves(entry.0))
    }

    fn around(&self, call: &mut Call<'_>) {
        let subject = handles::named(call).next().filter(is_guarded);
        if let (Role::Release, Some(object)) = (call.function.role, subject) {
            return self.release(call, object);
        }
        if let Some(kind) = self.dead_input(call) {
            support::did(call, NAME, format_args!("refused: it names a dead {}", kind.name()));
            let in_wait_list = kind == Kind::Event && call.get("event_wait_list") != 0;
            let error =
                if in_wait_list { Some(CL_INVALID_EVENT_WAIT_LIST) } else { error_for(kind) };
            return call.answer(Err(error.unwrap_or(CL_INVALID_VALUE)));
        }
        if let Some(object) = subject {
            self.prepare(call, object);
        }
        call.forward();
        if self.makes_room_after(call) {
            call.forward();
        }
        self.take_outputs(call, subject);
    }
}

fn let_go(kept: Vec<Postponed>) {
    // SAFETY: each has the last reference to its object.
    kept.into_iter().for_each(|release| unsafe { release.make() });
}

impl GuardHandles {
    /// The argument that the call sets to this value.
    fn argument(&self, call: &Call<'_>, word: u64) -> Option<Argument> {
        let (object, serial) = lock(&self.table).argument(word)?;
        Some(Argument { index: call.args[1], object, serial })
    }

    fn dead_input(&self, call: &Call<'_>) -> Option<Kind> {
        // A dead object's address may be that of one that a callback is about, or that an unknown
        // function has made.
        let lenient = support::in_callback() || may_have_called_unknown_function();
        let set = handles::argument_word(call).and_then(|word| self.argument(call, word));
        let (mut suspects, table) = (self.arguments.launched(call), lock(&self.table));
        if let Some((kind, _)) = handles::named(call).find(|&named| table.is_dead(named, lenient)) {
            return Some(kind);
        }
        suspects.retain(|bound| table.is_gone(bound.object, bound.serial));
        suspects.extend(set.filter(|set| table.is_dead(set.object, lenient)));
        drop(table);
        let is_dead =
            |suspect: &&Argument| call.get("kernel") != 0 && suspect.is_handle(call.get("kernel"));
        suspects.iter().find(is_dead).map(|suspect| suspect.object.0)
    }

    fn prepare(&self, call: &Call<'_>, object: Handle) {
        // A kept kernel would stop its program from being rebuilt, and shows in its count.
        if call.function.role == Role::Build || support::asks_for_count(call) {
            let kept = lock(&self.table).evict_below(object);
            let_go(kept);
        }
        if call.function.role == Role::Retain {
            lock(&self.table).retain(object);
        } else if call.get("pfn_notify") != 0 {
            lock(&self.table).never_keep(object);
        }
    }

    /// Gives whether the call failed for want of memory, and some has now been freed.
    fn makes_room_after(&self, call: &Call<'_>) -> bool {
        let is_short = match call.status() {
            CL_MEM_OBJECT_ALLOCATION_FAILURE => true,
            CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY => {
                !call.function.enqueues && call.function.errcode.is_some()
            }
            _ => call.function.role == Role::Allocate && call.returned == 0,
        };
        let kept = if is_short { lock(&self.table).evict(|_| true) } else { Vec::new() };
        let freed = !kept.is_empty();
        let_go(kept);
        freed
    }

    fn take_outputs(&self, call: &Call<'_>, subject: Option<Handle>) {
        if call.succeeded() {
            self.arguments.follow(call, |word| self.argument(call, word));
        }
        for made in handles::made(call).filter(is_guarded) {
            let mut table = lock(&self.table);
            if !call.succeeded() && made.1 != call.returned {
                // Only the driver knows whether it wrote this output.
                table.doubt(made);
                continue;
            }
            let parent = match (call.function.id, subject) {
                (id::clCloneKernel, Some(source)) => table.parent(source),
                _ => handles::image_source(call).or(subject),
            };
            table.create(made, parent);
            if made.0 == Kind::Context
                || call.function.role == Role::Wrap
                || call.get("pfn_notify") != 0
                || (made.0 == Kind::Mem && call.get("flags") & CL_MEM_USE_HOST_PTR != 0)
                || (made.0 == Kind::Mem && (call.get("properties") | call.get("memory")) != 0)
            {
                table.never_keep(made);
            }
        }
    }

    fn release(&self, call: &mut Call<'_>, object: Handle) {
        let unseen = may_have_called_unknown_function();
        let verdict = lock(&self.table).release(object, unseen);
        match verdict {
            Release::Forward(below) => {
                let_go(below);
                return call.forward();
            }
            Release::Surplus => support::did(call, NAME, "dropped a surplus release"),
            Release::Keep => {
                // SAFETY: the last reference is now ours.
                let weight = weigh(call, object.0, unsafe { Alive::new(object.1) });
                let oldest = lock(&self.table).keep(object, weight, call.postpone());
                let_go(oldest);
            }
        }
        call.answer(Ok(0));
    }
}

/// Readies an object for keeping, and gives the bytes that it counts as.
fn weigh(call: &Call<'_>, kind: Kind, object: Alive) -> u64 {
    match kind {
        Kind::Mem => {
            object.ask(id::clGetMemObjectInfo, CL_MEM_SIZE).value::<usize>().unwrap_or(0) as u64
        }
        Kind::Queue => {
            // SAFETY: it is alive. A release flushes.
            _ = unsafe { call.below().call(id::clFlush, &[object.handle()]) };
            8 << 20
        }
        Kind::Program | Kind::Kernel => 256 << 10,
        _ => 0,
    }
}
