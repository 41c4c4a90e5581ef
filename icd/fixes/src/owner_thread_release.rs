//! Makes a shared surface's last release on the thread that wrapped it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use cltap_api::cl::CL_MEM_REFERENCE_COUNT;
use cltap_api::{Function, Kind, Role, arg, calls, id};
use cltap_config::Description;
use cltap_core::call::{Alarm, AtExit, Call, Link, PerProcess, Postponed, Release, Wrapper, lock};
use cltap_core::state::Need;
use cltap_core::state::objects::{self, Tag};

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
    needs: &[Need::Counts(Kind::Mem)],
    start: |_| Link::wrapper(OwnerThreadRelease),
};

/// The thread that wrapped a surface, until the program's last release. The driver sees just one of
/// the program's references to it, so that no other release can turn out to be the last.
static OWNER: Tag<u64> = Tag::new();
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
        } else if may_be_surface && let Some(owner) = OWNER.get(mem) {
            match (call.role(), call.release) {
                (Role::Retain, _) | (Role::Release, Release::NotLast) => call.answer(Ok(())),
                (Role::Release, Release::Last) => release_last(call, owner),
                _ => forward_with_whole_count(call),
            }
        } else {
            call.forward();
        }
    }
}

fn wrap(call: &mut Call<'_>) {
    call.forward();
    let Some(surface) = call.made() else { return };
    if OWNER.get(surface.handle()).is_some() {
        // SAFETY: the driver has handed out one object twice, and so has a reference too many.
        _ = unsafe { call.route().call(calls::clReleaseMemObject { memobj: surface.handle() }) };
    } else {
        OWNER.put(surface, this_thread());
        HAS_SURFACES.set(true);
    }
}

/// A query of the count gets the references that the driver has not seen too.
fn forward_with_whole_count(call: &mut Call<'_>) {
    call.forward();
    let references = objects::get(call.get(arg::memobj)).and_then(|known| known.references);
    let unseen = references.unwrap_or(0).saturating_sub(1);
    call.amend_answer(CL_MEM_REFERENCE_COUNT, |seen: u32| seen + unseen);
}

fn release_last(call: &mut Call<'_>, owner: u64) {
    static REPORTER: AtExit = AtExit::new(report);
    OWNER.take(call.get(arg::memobj));
    if owner == this_thread() {
        return call.forward();
    }
    // SAFETY: it is a release, and is answered below.
    let release = unsafe { call.postpone() };
    let mut postponed = lock(&POSTPONED);
    postponed.entry(owner).or_default().push(release);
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
