//! What the checks keep for each context. Its objects would keep the context alive, and would show
//! in its count of references, so they go before either could be seen.

use std::sync::{Arc, Mutex};

use cltap_api::cl::CL_CONTEXT_REFERENCE_COUNT;
use cltap_api::{Function, Kind, Role, id};
use cltap_core::call::{Call, Hook, PerProcess, Release, lock};
use cltap_core::state::{Reference, objects};
use rustc_hash::FxHashMap;

use super::{cells, pages, programs, shadows, twins, unset};

#[derive(Default)]
pub struct Context {
    /// By program and device.
    pub twins: Mutex<FxHashMap<(u64, u64), Arc<twins::Twins>>>,
    /// Blank ones that no launch uses.
    pub reports: Mutex<Vec<Reference>>,
    pub pages: pages::Pool,
    pub shadows: shadows::Shadows,
    pub cells: cells::Pool,
    /// By buffer.
    pub blanks: Mutex<FxHashMap<u64, Arc<unset::Blank>>>,
}

static CONTEXTS: PerProcess<Mutex<FxHashMap<u64, Arc<Context>>>> = PerProcess::new();

pub fn get_or_add(context: u64) -> Arc<Context> {
    lock(&CONTEXTS).entry(context).or_default().clone()
}

pub fn get(context: u64) -> Option<Arc<Context>> {
    lock(&CONTEXTS).get(&context).cloned()
}

pub fn forget_program(context: u64, program: u64) {
    if let Some(context) = get(context) {
        let removed: Vec<_> = lock(&context.twins).extract_if(|key, _| key.0 == program).collect();
        drop(removed);
    }
}

fn forget(context: u64) {
    let Some(removed) = lock(&CONTEXTS).remove(&context) else { return };
    lock(&removed.blanks).values().for_each(|blank| blank.lose_sight());
}

pub struct Ends;

impl Hook for Ends {
    type Kept = ();

    fn wants(&self, function: &Function) -> bool {
        let kinds =
            [Kind::Context, Kind::Queue, Kind::Mem, Kind::Program, Kind::Kernel, Kind::Sampler];
        function.id == id::clGetContextInfo
            || (function.role == Role::Release
                && kinds.into_iter().any(|kind| function.takes(kind)))
    }

    fn before(&self, call: &mut Call<'_>) {
        let handle = call.at(0);
        if call.asks_for(CL_CONTEXT_REFERENCE_COUNT) {
            return forget(handle);
        } else if call.release != Release::Last {
            return;
        }
        for handle in std::iter::once(handle).chain(objects::ancestors(handle)) {
            let Some(known) = objects::get(handle).filter(objects::Known::is_dead) else { return };
            match known.kind {
                Kind::Context => forget(handle),
                Kind::Mem => unset::forget(handle),
                Kind::Program => {
                    forget_program(known.parent, handle);
                    programs::forget(handle);
                }
                _ => {}
            }
        }
    }
}
