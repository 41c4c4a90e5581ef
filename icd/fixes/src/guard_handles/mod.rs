//! Keeps dead handles away from the driver, and their addresses from being reused.

mod kept;

use std::sync::Mutex;
use std::sync::atomic::Ordering;

use cltap_api::cl::*;
use cltap_api::{Function, Kind, Role, arg};
use cltap_config::Description;
use cltap_core::call::{
    Call, Link, Object, Postponed, Release, Wrapper, asks_for_count, in_callback, lock,
};
use cltap_core::state::objects::{self, Argument};
use cltap_core::state::{MAY_HAVE_UNKNOWN_OBJECTS, Need, value_arguments};

use self::kept::{Kept, KeptObjects};
use crate::Fix;
use crate::support::did;

const NAME: &str = "guard-handles";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Keeps dead handles away from the driver, and their addresses from being reused.",
        explanation: "\
A call that names an object after its last release gets that kind's `CL_INVALID_*` error, and so
does a launch with such a kernel argument. A surplus release succeeds and does nothing. An object
is not dead while another keeps it, as a kernel keeps its program.

Drivers reuse an address at once, which would make a dead handle look alive. So the last 4,096
released objects, 256 MiB at most, are kept, and let go early if the driver runs out of memory.
Contexts, shared surfaces, objects in the program's memory and those with callbacks are released
at once, so their handles are guarded only until their addresses are reused.

It does not guard devices or SVM addresses. A program that gets by with a dead handle today now
gets an error. So does a number that equals a dead handle, as a kernel argument whose type
neither the driver nor the source tells.",
        changes_code: false,
        section: None,
    },
    needs: &[Need::DeadObjects, Need::KernelArguments, Need::Callbacks],
    start: |_| Link::wrapper(GuardHandles::default()),
};

/// The kinds that are guarded, and their errors.
const ERRORS: [(Kind, i32); 10] = [
    (Kind::Context, CL_INVALID_CONTEXT),
    (Kind::Queue, CL_INVALID_COMMAND_QUEUE),
    (Kind::Mem, CL_INVALID_MEM_OBJECT),
    (Kind::Sampler, CL_INVALID_SAMPLER),
    (Kind::Program, CL_INVALID_PROGRAM),
    (Kind::Kernel, CL_INVALID_KERNEL),
    (Kind::Event, CL_INVALID_EVENT),
    (Kind::Semaphore, CL_INVALID_SEMAPHORE_KHR),
    (Kind::CommandBuffer, CL_INVALID_COMMAND_BUFFER_KHR),
    (Kind::Accelerator, CL_INVALID_ACCELERATOR_INTEL),
];
/// The kinds that a kernel can take as arguments.
const ARGUMENT_KINDS: [Kind; 3] = [Kind::Mem, Kind::Sampler, Kind::Queue];

fn error_for(kind: Kind) -> Option<i32> {
    ERRORS.iter().find(|&&(guarded, _)| guarded == kind).map(|&(_, error)| error)
}

fn is_guarded(object: &Object<'_>) -> bool {
    error_for(object.kind()).is_some()
}

#[derive(Default)]
struct GuardHandles {
    kept: Mutex<KeptObjects<Postponed>>,
}

impl Wrapper for GuardHandles {
    fn wants(&self, function: &Function) -> bool {
        let involves = |&(kind, _): &(Kind, i32)| function.takes(kind) || function.makes(kind);
        function.role != Role::Callback && ERRORS.iter().any(involves)
    }

    fn around(&self, call: &mut Call<'_>) {
        let subject = call.subject().filter(is_guarded);
        if let Some(object) = subject
            && call.role() == Role::Release
        {
            return self.release(call, object);
        }
        if let Some(kind) = self.dead_input(call) {
            did(call, NAME, format_args!("refused: it names a dead {}", kind.name()));
            if kind == Kind::Event && call.get(arg::event_wait_list) != 0 {
                return call.answer(Err(CL_INVALID_EVENT_WAIT_LIST));
            }
            return call.answer(Err(error_for(kind).unwrap_or(CL_INVALID_VALUE)));
        }
        // A kept kernel would stop its program from being rebuilt, and shows in its count.
        if let Some(object) = subject
            && (call.role() == Role::Build || asks_for_count(call))
        {
            self.let_go_of_descendants(object);
        }
        call.forward();
        if lacks_memory(call) && !lock(&self.kept).is_empty() {
            self.let_go(|_| true);
            call.forward();
        }
    }
}

impl GuardHandles {
    /// With `only_if_kept`, just an object whose address no other can have counts as dead.
    fn is_dead(&self, kind: Kind, handle: u64, only_if_kept: bool) -> bool {
        let counted = objects::get(handle).filter(|known| known.references.is_some());
        match counted {
            Some(known) if known.kind == kind && !known.is_dead() => false,
            // It is dead, or an object of another kind has its address.
            Some(_) if !only_if_kept => true,
            _ => lock(&self.kept).contains(handle),
        }
    }

    /// The kind of a dead object that the call names, sets as an argument, or launches a kernel with.
    fn dead_input(&self, call: &Call<'_>) -> Option<Kind> {
        // A dead object's address may be that of one that a callback is about, or that an unknown
        // function has made.
        let only_if_kept = in_callback() || MAY_HAVE_UNKNOWN_OBJECTS.load(Ordering::Relaxed);
        let mut named = call.named_objects().filter(is_guarded);
        if let Some(dead) = named.find(|one| self.is_dead(one.kind(), one.handle(), only_if_kept)) {
            return Some(dead.kind());
        }
        let kernel = call.object(arg::kernel)?;
        if let Some(word) = call.argument_word() {
            let kind = objects::get(word)?.kind;
            let is_dead = ARGUMENT_KINDS.contains(&kind) && self.is_dead(kind, word, only_if_kept);
            return (is_dead && may_take(kernel, call.get(arg::arg_index), kind)).then_some(kind);
        }
        if call.role() != Role::Launch {
            return None;
        }
        let arguments = objects::kernel(kernel.handle(), |kernel| kernel.arguments.clone())?;
        (0..).zip(&arguments).find_map(|(index, argument)| {
            gone_object(argument).filter(|&kind| may_take(kernel, index, kind))
        })
    }

    fn release(&self, call: &mut Call<'_>, object: Object<'_>) {
        if call.release == Release::Last {
            return self.release_last(call, object);
        }
        let known = objects::get(object.handle());
        let is_surplus = match call.release {
            Release::NotLast | Release::Last => false,
            Release::Unknown => lock(&self.kept).contains(object.handle()),
            // An object that is neither kept nor alive may have given its address to an unknown one.
            Release::Surplus => {
                !MAY_HAVE_UNKNOWN_OBJECTS.load(Ordering::Relaxed)
                    || known.is_some_and(|known| !known.is_dead())
                    || lock(&self.kept).contains(object.handle())
            }
        };
        if !is_surplus {
            return call.forward();
        }
        did(call, NAME, "dropped a surplus release");
        call.answer(Ok(()));
    }

    /// Keeps the object, unless the program could tell.
    fn release_last(&self, call: &mut Call<'_>, object: Object<'_>) {
        let Some(known) = objects::get(object.handle()) else { return call.forward() };
        if known.end_shows {
            self.let_go_of_descendants(object);
            if object.kind() == Kind::Mem {
                // Some drivers' events and kernels hold the memory that they used.
                self.let_go(|kept| matches!(kept.kind, Kind::Event | Kind::Kernel));
            }
            return call.forward();
        }
        let mut ancestors = [0; 4];
        for (place, ancestor) in ancestors.iter_mut().zip(objects::ancestors(object.handle())) {
            *place = ancestor;
        }
        let end_is_awaited = |&ancestor: &u64| {
            objects::get(ancestor).is_some_and(|one| one.end_shows && one.references == Some(0))
        };
        if known.children > 0 || ancestors.iter().any(end_is_awaited) {
            return call.forward();
        }
        if object.kind() == Kind::Queue {
            // A release flushes.
            _ = object.flush(call.route());
        }
        let kept = Kept {
            kind: object.kind(),
            handle: object.handle(),
            ancestors,
            bytes: weight(object),
            // SAFETY: it is a release, and is answered below.
            release: unsafe { call.postpone() },
        };
        let over_budget = lock(&self.kept).keep(kept);
        over_budget.into_iter().for_each(Postponed::make);
        call.answer(Ok(()));
    }

    fn let_go_of_descendants(&self, object: Object<'_>) {
        if object.kind() != Kind::Event {
            self.let_go(|kept| kept.ancestors.contains(&object.handle()));
        }
    }

    fn let_go(&self, goes: impl Fn(&Kept<Postponed>) -> bool) {
        let releases = lock(&self.kept).evict(goes);
        releases.into_iter().for_each(Postponed::make);
    }
}

/// The kind of the object that the argument's value named when it was set, if that is now dead,
/// whatever has its address.
fn gone_object(argument: &Argument) -> Option<Kind> {
    let kind = argument.kind.filter(|kind| ARGUMENT_KINDS.contains(kind))?;
    let known = objects::get(argument.handle?);
    let is_alive =
        known.is_some_and(|known| known.serial < argument.set_before && !known.is_dead());
    (!is_alive).then_some(kind)
}

/// Whether the argument's type lets it be such an object, and not a number that equals its handle.
/// This asks the driver, so it is for just before a refusal.
fn may_take(kernel: Object<'_>, index: u32, kind: Kind) -> bool {
    let values = value_arguments(kernel);
    values.iter().find(|value| value.index == index).is_none_or(|value| value.may_be(kind))
}

/// Whether the call has failed for want of memory, and can be made again.
fn lacks_memory(call: &Call<'_>) -> bool {
    match call.status() {
        CL_MEM_OBJECT_ALLOCATION_FAILURE => true,
        CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY => {
            !call.function().enqueues && call.function().errcode.is_some()
        }
        _ => call.role() == Role::Allocate && call.returned() == 0,
    }
}

/// The bytes that a kept object counts as.
fn weight(object: Object<'_>) -> u64 {
    match object.kind() {
        Kind::Mem => object.size().unwrap_or(0),
        Kind::Queue => 8 << 20,
        Kind::Program | Kind::Kernel => 256 << 10,
        _ => 0,
    }
}
