//! Keeps count of the live objects that a checkpoint had no room for, as later calls release them.

use cltap_api::{Kind, Role};
use cltap_model::Model;
use cltap_trace::Call;
use cltap_trace::earlier::{self, Pile};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct LeftOut {
    piles: Vec<Pile>,
    /// The references that later calls have added to objects that the model lacks.
    retained: FxHashMap<(Kind, u64), u64>,
    /// By kind: the releases of references from before the checkpoint.
    releases: FxHashMap<Kind, u64>,
}

impl LeftOut {
    pub fn new(piles: Vec<Pile>) -> LeftOut {
        LeftOut { piles, ..LeftOut::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.piles.is_empty()
    }

    /// Whether any were made at this call's site.
    pub fn has_some_from(&self, call: earlier::Call) -> bool {
        let site = |call: earlier::Call| (call.caller, call.function);
        self.piles.iter().any(|pile| site(pile.first_call) == site(call))
    }

    /// The current call has retained, released or freed something.
    pub fn count(&mut self, model: &Model, call: &Call) {
        if !call.succeeded() || call.seq <= model.program.dropped_through {
            return;
        }
        for handle in &model.frame().all {
            // A query may have shown the model an object, though not its count.
            let is_counted = handle.object.is_some_and(|id| {
                model.objects.get(id).is_none_or(|object| object.created.is_some())
            });
            if is_counted {
                continue;
            }
            let key = (handle.kind, handle.address);
            match (call.function.role, self.retained.get_mut(&key)) {
                (Role::Retain, _) => *self.retained.entry(key).or_default() += 1,
                (_, Some(1)) => _ = self.retained.remove(&key),
                (_, Some(added)) => *added -= 1,
                (_, None) => *self.releases.entry(handle.kind).or_default() += 1,
            }
        }
    }

    /// What is left of the piles.
    pub fn piles(&self) -> Vec<Pile> {
        // By kind: how many piles there are, and how many objects in them.
        let mut totals = FxHashMap::<Kind, (u64, u64)>::default();
        for pile in &self.piles {
            let (piles, objects) = totals.entry(pile.first.0).or_default();
            *piles += 1;
            *objects = objects.saturating_add(pile.objects);
        }
        let mut piles = self.piles.clone();
        for pile in &mut piles {
            let Some(&releases) = self.releases.get(&pile.first.0) else { continue };
            let (piles_of_kind, objects_of_kind) = totals[&pile.first.0];
            // A release does not tell which pile its object is in, or how large that is.
            let are_ours = piles_of_kind == 1 || releases >= objects_of_kind;
            pile.objects = pile.objects.saturating_sub(releases);
            pile.bytes = pile.objects.saturating_mul(pile.bytes_each.unwrap_or(0));
            let is_size_known = pile.bytes_each.is_some() || pile.objects == 0;
            pile.is_lower_bound |= !are_ours || pile.is_retained || !is_size_known;
        }
        piles.retain(|pile| pile.objects > 0 || pile.is_lower_bound);
        piles
    }
}
