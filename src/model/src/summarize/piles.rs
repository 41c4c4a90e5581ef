//! Counts unreleased objects by the call site that made them.

use std::cmp::Reverse;

use cltap_api::Kind;
use cltap_trace::earlier::Pile;
use rustc_hash::FxHashMap;

use crate::{Model, Object};

impl Model {
    /// All that the program has not released, with what a checkpoint `left_out`. Largest first.
    pub fn piles(&self, left_out: Vec<Pile>) -> Vec<Pile> {
        merge(self.objects.iter().filter_map(pile_of_one).chain(left_out))
    }
}

pub(super) fn of(objects: Vec<&Object>) -> Vec<Pile> {
    merge(objects.into_iter().filter_map(pile_of_one))
}

fn pile_of_one(object: &Object) -> Option<Pile> {
    // A command buffer owns its commands' handles.
    if object.references == 0 || object.id.kind == Kind::MutableCommand {
        return None;
    }
    let created = object.created?;
    let size = object.mem().filter(|_| object.parent.is_none()).and_then(|mem| mem.size);
    Some(Pile {
        first: super::name(object.id),
        first_call: created.into(),
        last_call: created.seq,
        objects: 1,
        bytes: size.unwrap_or(0),
        bytes_each: Some(size.unwrap_or(0)),
        is_retained: object.references > 1,
        is_lower_bound: false,
    })
}

fn merge(parts: impl Iterator<Item = Pile>) -> Vec<Pile> {
    let mut piles = FxHashMap::<_, Pile>::default();
    for part in parts {
        let site = (part.first_call.caller, part.first_call.function, part.first.0);
        let Some(pile) = piles.get_mut(&site) else {
            piles.insert(site, part);
            continue;
        };
        if part.first_call.seq < pile.first_call.seq {
            pile.first = part.first;
            pile.first_call = part.first_call;
        }
        pile.last_call = pile.last_call.max(part.last_call);
        pile.objects = pile.objects.saturating_add(part.objects);
        pile.bytes = pile.bytes.saturating_add(part.bytes);
        pile.bytes_each = pile.bytes_each.filter(|_| pile.bytes_each == part.bytes_each);
        pile.is_retained |= part.is_retained;
        pile.is_lower_bound |= part.is_lower_bound;
    }
    let mut piles: Vec<_> = piles.into_values().collect();
    piles.sort_unstable_by_key(|pile| (Reverse(pile.objects), pile.first_call.seq));
    piles
}
