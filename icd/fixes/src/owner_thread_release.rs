//! Makes a shared surface's last release on the thread that wrapped it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use cltap_api::cl::CL_MEM_REFERENCE_COUNT;
use cltap_api::{Function, Role, arg, calls, id};
use cltap_config::Description;
use cltap_core::call::{Alarm, AtExit, Call, Link, PerProcess, Postponed, Release, Wrapper, lock};
use cltap_core::state::objects::Tag;

use crate::Fix;
use crate::support::did;

const NAME: &str = "owner-thread-release";

pub const FIX: Fix = Fix {
    description: Description {
        name: NAME,
        summary: "Holds a shared surface's last release until the thread that wrapped it next calls OpenCL.",
        explanation: "\
For drivers that crash when a memory object made from a GL, Direct3D or other graphics surface is
destroyed on another thread. The program's own call returns at once.

Until the release is made, the driver still holds the surface. If the creating thread has ended
or makes no more calls, it is never made, and cltap says at exit how many objects that left.",
        changes_code: false,
        section: None,
    },
    needs: &[],
    start: |_| Link::wrapper(OwnerThreadRelease),
};

struct Surface {
    /// The thread that wrapped it.
    owner: u64,
    /// The program's references that reach this workaround. The driver sees just one, so that no
    /// other release can turn out to be the last. The table's count will not do: two threads'
    /// releases may arrive here in another order than there.
    references: AtomicU32,
}

static SURFACE: Tag<Arc<Surface>> = Tag::new();
/// Last releases, by the thread that has to make them.
static POSTPONED: PerProcess<Mutex<BTreeMap<u64, Vec<Postponed>>>> = PerProcess::new();

static HAS_SURFACES: Alarm = Alarm::new();
static HAS_POSTPONED: Alarm = Alarm::new();

/// Unlike the system's id, it is never reused.
fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    thread_local!(static NUMBER: Cell<u64> = const { Cell::new(0) });
    if NUMBER.get() == 0 {
        NUMBER.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }
    NUMBER.get()
}

fn concerns_references(function: &Function) -> bool {
    [id::clRetainMemObject, id::clReleaseMemObject, id::clGetMemObjectInfo].contains(&function.id)
}

struct OwnerThreadRelease;

impl Wrapper for OwnerThreadRelease {
    fn wants(&self, function: &Function) -> bool {
        function.role != Role::Callback
    }

    fn sleeps_until(&self, function: &Function) -> Option<&'static Alarm> {
        match function.role {
            Role::Wrap => None,
            _ if concerns_references(function) => Some(&HAS_SURFACES),
            _ => Some(&HAS_POSTPONED),
        }
    }

    fn around(&self, call: &mut Call<'_>) {
        if HAS_POSTPONED.is_raised() {
            make_own_releases();
        }
        let mem = call.get(arg::memobj);
        let may_be_surface = concerns_references(call.function()) && HAS_SURFACES.is_raised();
        if call.role() == Role::Wrap {
            wrap(call);
        } else if may_be_surface && let Some(surface) = SURFACE.get(mem) {
            match call.role() {
                Role::Retain => {
                    surface.references.fetch_add(1, Ordering::Relaxed);
                    call.answer(Ok(()));
                }
                Role::Release => release(call, &surface),
                _ => forward_with_whole_count(call, &surface),
            }
        } else {
            call.forward();
        }
    }
}

fn wrap(call: &mut Call<'_>) {
    call.forward();
    let Some(surface) = call.made() else { return };
    if let Some(known) = SURFACE.get(surface.handle()) {
        known.references.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the driver has handed out one object twice, and so has a reference too many.
        _ = unsafe { call.route().call(calls::clReleaseMemObject { memobj: surface.handle() }) };
    } else {
        let new = Surface { owner: this_thread(), references: AtomicU32::new(1) };
        SURFACE.put(surface, Arc::new(new));
        HAS_SURFACES.set(true);
    }
}

/// A query of the count gets the references that the driver has not seen too.
fn forward_with_whole_count(call: &mut Call<'_>, surface: &Surface) {
    call.forward();
    let unseen = surface.references.load(Ordering::Relaxed).saturating_sub(1);
    call.amend_answer(CL_MEM_REFERENCE_COUNT, |seen: u32| seen + unseen);
}

fn release(call: &mut Call<'_>, surface: &Surface) {
    static REPORTER: AtExit = AtExit::new(report);
    if surface.references.fetch_sub(1, Ordering::AcqRel) != 1 {
        return call.answer(Ok(()));
    }
    SURFACE.take(call.get(arg::memobj));
    call.release = Release::Last;
    if surface.owner == this_thread() {
        return call.forward();
    }
    // SAFETY: it is a release, and is answered below.
    let release = unsafe { call.postpone() };
    let mut postponed = lock(&POSTPONED);
    postponed.entry(surface.owner).or_default().push(release);
    HAS_POSTPONED.set(true);
    drop(postponed);
    REPORTER.register_once();
    did(call, NAME, "held for the thread that created it");
    call.answer(Ok(()));
}

fn make_own_releases() {
    let mut postponed = lock(&POSTPONED);
    let own = postponed.remove(&this_thread()).unwrap_or_default();
    HAS_POSTPONED.set(!postponed.is_empty());
    drop(postponed);
    own.into_iter().for_each(Postponed::make);
}

fn report() {
    let left: usize = lock(&POSTPONED).values().map(Vec::len).sum();
    if left > 0 {
        let left = cltap_hazards::plural(left as u64, "shared surface");
        tracing::warn!(
            "cltap: {NAME} never released {left}: the creating thread made no more calls"
        );
    }
}
