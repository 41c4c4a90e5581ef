//! Keeps objects and SVM memory until the commands that use them have ended.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Mutex;

use cltap_api::{Blocks, Function, Kind, Role, arg, id};
use cltap_config::Description;
use cltap_core::call::{Call, Link, Object, PerProcess, Postponed, Release, Wrapper, lock};
use cltap_core::state::commands::{self, Depth};
use cltap_core::state::{self, Need, Reference, objects};
use rustc_hash::FxHashMap;

use crate::Fix;
use crate::support::did;

const NAME: &str = "defer-release";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Keeps objects and SVM memory until the commands that use them have ended.",
        explanation: "\
A program may release a buffer, kernel, sampler, event or queue that a pending command uses, but
some drivers then free it too early. SVM and USM memory has no such protection on any driver.
This holds each such release, or free, and makes it when the last of those commands ends.

A kernel can reach any SVM memory through pointers, so a free waits for every earlier command
that runs a kernel or takes an address. Every command gets an event and a callback. Objects that
a command buffer uses are left to the driver.",
        changes_code: false,
        section: None,
    },
    needs: &[
        Need::Counts(Kind::Mem),
        Need::Counts(Kind::Kernel),
        Need::Counts(Kind::Sampler),
        Need::Counts(Kind::Queue),
        Need::KernelArguments,
        Need::Commands,
    ],
    start: |_| Link::wrapper(DeferRelease),
};

const POSTPONED: &str = "held until the commands that use it have ended";
const KEPT: [Kind; 5] = [Kind::Mem, Kind::Kernel, Kind::Sampler, Kind::Event, Kind::Queue];

/// The pending commands' uses of one object, and what waits for the last of them to end.
#[derive(Default)]
struct Uses {
    commands: u32,
    releases: Vec<Postponed>,
    /// Each stands in for a reference that the program has released.
    stand_ins: Vec<Reference>,
}

struct Free {
    /// The number of the last command before it.
    behind: u64,
    call: Postponed,
    _context: Reference,
}

#[derive(Default)]
struct Pending {
    /// By handle, or by the value of a kernel argument that may be one.
    uses: FxHashMap<u64, Uses>,
    /// Numbers the commands.
    last_command: u64,
    /// The numbers of those that may use SVM.
    svm_users: BTreeSet<u64>,
    /// Oldest first.
    frees: VecDeque<Free>,
}

static PENDING: PerProcess<Mutex<Pending>> = PerProcess::new();

struct DeferRelease;

impl Wrapper for DeferRelease {
    fn wants(&self, function: &Function) -> bool {
        match function.role {
            Role::Release => KEPT.iter().any(|&kind| function.takes(kind)),
            Role::Free => function.blocks == Blocks::Never,
            _ => function.enqueues,
        }
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function().enqueues {
            return enqueue(call);
        }
        match call.subject() {
            Some(context) if call.role() == Role::Free => free(call, context),
            Some(object) if call.release != Release::NotLast => release(call, object),
            _ => call.forward(),
        }
    }
}

fn enqueue(call: &mut Call<'_>) {
    if call.blocks() {
        return call.forward();
    }
    let named = call.named_objects().filter(|object| KEPT.contains(&object.kind()));
    let mut used: Vec<_> = named.map(Object::handle).collect();
    if call.role() == Role::Launch {
        let arguments = objects::kernel(call.get(arg::kernel), |kernel| {
            kernel.handles().map(|(_, handle)| handle).collect::<Vec<_>>()
        });
        used.extend(arguments.unwrap_or_default());
    }
    let Some(event) = state::forward_for_event(call, Call::forward) else { return };
    let mut pending = lock(&PENDING);
    for &handle in &used {
        pending.uses.entry(handle).or_default().commands += 1;
    }
    pending.last_command += 1;
    let number = pending.last_command;
    if may_use_svm(call.function()) {
        pending.svm_users.insert(number);
    }
    drop(pending);
    commands::when_ended(event, move |_| command_ended(number, &used));
}

fn may_use_svm(function: &Function) -> bool {
    function.role == Role::Launch
        || function.has(arg::ptr)
        || [id::clEnqueueNativeKernel, id::clEnqueueCommandBufferKHR].contains(&function.id)
        || function.takes(Kind::Svm)
}

fn release(call: &mut Call<'_>, object: Object<'_>) {
    if !lock(&PENDING).uses.contains_key(&object.handle()) {
        return call.forward();
    }
    // A callback may be late for a command that the program knows to be complete.
    commands::collect(Depth::Oldest);
    if object.kind() == Kind::Queue {
        // A release flushes.
        _ = object.flush(call.route());
    }
    // An uncounted release may not be the last, and postponing it would show in the count. So it is
    // forwarded, and a hidden reference keeps the object.
    let stand_in = (call.release == Release::Unknown).then(|| Reference::retain(object));
    let mut pending = lock(&PENDING);
    let Some(uses) = pending.uses.get_mut(&object.handle()) else {
        drop(pending);
        drop(stand_in);
        return call.forward();
    };
    if let Some(stand_in) = stand_in {
        uses.stand_ins.push(stand_in);
        drop(pending);
        call.forward();
    } else {
        // SAFETY: it is a release, and is answered here.
        uses.releases.push(unsafe { call.postpone() });
        drop(pending);
        call.answer(Ok(()));
    }
    did(call, NAME, POSTPONED);
}

fn free(call: &mut Call<'_>, context: Object<'_>) {
    if context.kind() != Kind::Context || lock(&PENDING).svm_users.is_empty() {
        return call.forward();
    }
    commands::collect(Depth::Oldest);
    let context = Reference::retain(context);
    let mut pending = lock(&PENDING);
    if pending.svm_users.is_empty() {
        drop(pending);
        return call.forward();
    }
    // SAFETY: it is a free that is answered here, and its context is kept with it.
    let postponed = unsafe { call.postpone() };
    let behind = pending.last_command;
    pending.frees.push_back(Free { behind, call: postponed, _context: context });
    drop(pending);
    did(call, NAME, POSTPONED);
    call.answer(Ok(()));
}

fn command_ended(number: u64, used: &[u64]) {
    let mut pending = lock(&PENDING);
    let mut unused = Vec::new();
    for handle in used {
        let Some(uses) = pending.uses.get_mut(handle) else { continue };
        uses.commands -= 1;
        if uses.commands == 0 {
            unused.extend(pending.uses.remove(handle));
        }
    }
    pending.svm_users.remove(&number);
    let oldest_user = pending.svm_users.first().copied().unwrap_or(u64::MAX);
    let due = pending.frees.iter().take_while(|free| free.behind < oldest_user).count();
    let frees: Vec<_> = pending.frees.drain(..due).collect();
    drop(pending);
    for free in frees {
        free.call.make();
    }
    for uses in unused {
        uses.releases.into_iter().for_each(Postponed::make);
    }
}
