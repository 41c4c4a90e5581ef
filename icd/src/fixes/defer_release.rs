//! Keeps objects and SVM memory until the commands that use them have ended.
//!
//! A program may release a buffer, kernel, sampler, event or queue that a pending command uses, but
//! some drivers then free it too early. SVM and USM memory has no such protection on any driver.
//! This holds each such release, or free, and makes it when the last of those commands ends.
//!
//! A kernel can reach any SVM memory through pointers, so a free waits for every earlier command
//! that runs a kernel or takes an address. Every command gets an event and a callback. Objects that
//! a command buffer uses are left to the driver.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use cltap_api::{Blocks, Function, Kind, Role, id};
use rustc_hash::FxHashMap;

use super::support::handles::{self, Bound};
use super::support::{self, Held, Postponed, lock};
use crate::hook::{Call, Hook};

const NAME: &str = "defer-release";
const KEPT: [Kind; 5] = [Kind::Mem, Kind::Kernel, Kind::Sampler, Kind::Event, Kind::Queue];

#[derive(Default)]
struct Used {
    commands: u32,
    releases: Vec<(Held, Postponed)>,
}

#[derive(Default)]
struct State {
    /// By handle, or by the value of a kernel argument that may be one.
    used: FxHashMap<u64, Used>,
    tickets: u64,
    /// The pending commands that may use SVM.
    svm_users: BTreeSet<u64>,
    /// Each with the last ticket before it, and its context.
    frees: VecDeque<(u64, Postponed, Held)>,
}

#[derive(Default)]
pub struct DeferRelease {
    state: Arc<Mutex<State>>,
    arguments: Bound<u64>,
}

impl Hook for DeferRelease {
    fn wants(&self, function: &Function) -> bool {
        match function.role {
            Role::Release => KEPT.iter().any(|&kind| handles::takes(function, kind)),
            Role::Free => function.blocks == Blocks::Never,
            _ => function.enqueues || self.arguments.wants(function),
        }
    }

    fn around(&self, call: &mut Call<'_>) {
        if call.function.enqueues {
            self.enqueue(call);
        } else if matches!(call.function.role, Role::Release | Role::Free) {
            if self.hold(call) {
                support::did(call, NAME, "held until the commands that use it have ended");
                call.answer(Ok(0));
            } else {
                call.forward();
            }
        } else {
            call.forward();
            if call.succeeded() {
                self.arguments.follow(call, Some);
            }
        }
    }
}

impl DeferRelease {
    fn enqueue(&self, call: &mut Call<'_>) {
        if call.blocks() {
            return call.forward();
        }
        let mut used = self.arguments.launched(call);
        used.extend(
            handles::named(call).filter(|named| KEPT.contains(&named.0)).map(|named| named.1),
        );
        let function = call.function;
        let may_use_svm = function.role == Role::Launch
            || function.param("ptr").is_some()
            || [id::clEnqueueNativeKernel, id::clEnqueueCommandBufferKHR].contains(&function.id)
            || handles::takes(function, Kind::Svm);
        let Some(event) = support::forward_for_event(call, Call::forward) else { return };
        let mut state = lock(&self.state);
        used.iter().for_each(|&handle| state.used.entry(handle).or_default().commands += 1);
        state.tickets += 1;
        let ticket = state.tickets;
        state.svm_users.extend(may_use_svm.then_some(ticket));
        drop(state);
        let state = self.state.clone();
        support::when_ended(event, move |_| ended(&state, ticket, &used));
    }

    /// Gives whether the release or free has to wait, and is now ours to make.
    fn hold(&self, call: &Call<'_>) -> bool {
        let Some((kind, handle)) = handles::named(call).next() else { return false };
        let is_needed = |state: &State| match call.function.role {
            Role::Free => kind == Kind::Context && !state.svm_users.is_empty(),
            _ => state.used.contains_key(&handle),
        };
        if !is_needed(&lock(&self.state)) {
            return false;
        }
        // A callback may be late for a command that the program knows to be complete.
        support::reap_ended();
        // SAFETY: the program vouches for the object, and gives up one reference in a release.
        unsafe {
            if kind == Kind::Queue {
                // A release flushes.
                _ = call.below().call(id::clFlush, &[handle]);
            }
            let context = (call.function.role == Role::Free).then(|| Held::retain(kind, handle));
            let mut state = lock(&self.state);
            let (needed, ticket) = (is_needed(&state), state.tickets);
            if needed && let Some(context) = context {
                state.frees.push_back((ticket, call.postpone(), context));
            } else if needed && let Some(used) = state.used.get_mut(&handle) {
                used.releases.push((Held::adopt(kind, handle), call.postpone()));
            }
            drop(state);
            needed
        }
    }
}

fn ended(state: &Mutex<State>, ticket: u64, handles: &[u64]) {
    let (mut state, mut releases) = (lock(state), Vec::new());
    for handle in handles {
        let Some(used) = state.used.get_mut(handle) else { continue };
        used.commands -= 1;
        if used.commands == 0 {
            releases.append(&mut used.releases);
            state.used.remove(handle);
        }
    }
    state.svm_users.remove(&ticket);
    let oldest = state.svm_users.first().copied().unwrap_or(u64::MAX);
    let due = state.frees.iter().take_while(|free| free.0 < oldest).count();
    let frees: Vec<_> = state.frees.drain(..due).collect();
    drop(state);
    // SAFETY: each call's object has been kept alive for it.
    unsafe {
        frees.into_iter().for_each(|(_, free, _context)| free.make());
        for (held, release) in releases {
            held.into_handle();
            release.make();
        }
    }
}
