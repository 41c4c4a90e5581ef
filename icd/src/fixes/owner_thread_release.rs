//! Holds a shared surface's last release until the thread that wrapped it next calls OpenCL.
//!
//! For drivers that crash when a memory object made from a GL, Direct3D or other graphics surface is
//! destroyed on another thread. The program's own call returns at once.
//!
//! Until the release is made, the driver still holds the surface. If the creating thread has ended
//! or makes no more calls, it is never made, and cltap says at exit how many objects that left.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use cltap_api::cl::CL_MEM_REFERENCE_COUNT;
use cltap_api::{Function, Role, id};

use super::support::{self, Postponed, lock, queries};
use crate::bypass::Alarm;
use crate::hook::{Call, Hook};

const NAME: &str = "owner-thread-release";

struct Surface {
    owner: u64,
    /// The program's. The driver sees just one, so that no other release can turn out to be the last.
    references: u32,
}

struct State {
    surfaces: BTreeMap<u64, Surface>,
    /// By the thread that has to make them.
    held: BTreeMap<u64, Vec<Postponed>>,
}

static STATE: Mutex<State> = Mutex::new(State { surfaces: BTreeMap::new(), held: BTreeMap::new() });

/// Unlike the system's id, it is never reused.
fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    NUMBER.get()
}

fn counts_references(function: &Function) -> bool {
    [id::clRetainMemObject, id::clReleaseMemObject, id::clGetMemObjectInfo].contains(&function.id)
}

pub struct OwnerThreadRelease;

impl Hook for OwnerThreadRelease {
    fn wants(&self, function: &Function) -> bool {
        function.role != Role::Callback
    }

    fn sleeps_until(&self, function: &Function) -> Option<Alarm> {
        match function.role {
            Role::Wrap => None,
            _ if counts_references(function) => Some(Alarm::SharedSurface),
            _ => Some(Alarm::HeldRelease),
        }
    }

    fn around(&self, call: &mut Call<'_>) {
        if Alarm::HeldRelease.is_raised() {
            release_own();
        }
        if counts_references(call.function) && Alarm::SharedSurface.is_raised() {
            return count(call);
        }
        call.forward();
        if call.function.role == Role::Wrap && call.succeeded() {
            let mut state = lock(&STATE);
            // A driver that hands out one object twice has counted it twice.
            if state.surfaces.remove(&call.returned).is_none() {
                state
                    .surfaces
                    .insert(call.returned, Surface { owner: this_thread(), references: 1 });
            }
            Alarm::SharedSurface.set(true);
        }
    }
}

fn release_own() {
    let mut state = lock(&STATE);
    let own = state.held.remove(&this_thread());
    Alarm::HeldRelease.set(!state.held.is_empty());
    drop(state);
    // SAFETY: each has the last reference to its object.
    own.into_iter().flatten().for_each(|release| unsafe { release.make() });
}

fn count(call: &mut Call<'_>) {
    let mut state = lock(&STATE);
    let Some(surface) = state.surfaces.get_mut(&call.args[0]) else {
        drop(state);
        return call.forward();
    };
    match (call.function.role, surface.references, surface.owner) {
        (Role::Retain, ..) => surface.references += 1,
        (Role::Release, 2.., _) => surface.references -= 1,
        (Role::Release, _, owner) => {
            state.surfaces.remove(&call.args[0]);
            if owner == this_thread() {
                drop(state);
                return call.forward();
            }
            state.held.entry(owner).or_default().push(call.postpone());
            Alarm::HeldRelease.set(true);
            drop(state);
            static REPORTER: support::AtExit = support::AtExit::new(report);
            REPORTER.register_once();
            support::did(call, NAME, "held for the thread that created it");
        }
        (_, references, _) => {
            drop(state);
            call.forward();
            return queries::amend(call, CL_MEM_REFERENCE_COUNT, |seen: u32| seen + references - 1);
        }
    }
    call.answer(Ok(0));
}

fn report() {
    let left: usize = lock(&STATE).held.values().map(Vec::len).sum();
    if left > 0 {
        let left = cltap_hazards::plural(left as u64, "shared surface");
        tracing::warn!(
            "cltap: {NAME} never released {left}: the creating thread made no more calls"
        );
    }
}
