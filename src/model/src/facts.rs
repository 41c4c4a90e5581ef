//! Carries what is mapped and shared over a checkpoint.

use cltap_api::Use;
use cltap_trace::Reader;
use cltap_trace::earlier::Fact;
use rustc_hash::FxHashMap;

use crate::{Access, CallRef, Map, Model, Object, Pairing};

impl Model {
    /// What a checkpoint keeps of [`Model::maps`] and [`Model::sharing`].
    pub fn facts(&self) -> Vec<Fact> {
        let mut maps: Vec<_> = self.maps.all(Pairing::LeavingLeast).collect();
        maps.sort_by_key(|map| map.call.seq);
        let mut facts: Vec<_> = maps.into_iter().filter_map(|map| self.fact_of(map)).collect();
        for shared in self.sharing.all() {
            if let Some(object) = self.objects.get(shared.id) {
                let changed_by = shared.changed_by.into();
                facts.push(Fact::Shared { mem: object.address, changed_by });
            }
        }
        facts
    }

    fn fact_of(&self, map: &Map) -> Option<Fact> {
        let object = self.mapped_object(map)?;
        // The host may use fine-grained SVM whether it is mapped or not.
        if object.mem()?.is_fine_grained() {
            return None;
        }
        Some(Fact::Mapped {
            object: (object.id.kind, object.address),
            call: map.call.into(),
            extent: map.access.extent,
            pointer: map.pointer,
            is_writable: map.is_writable,
        })
    }

    /// The object that a checkpoint's fact is about.
    pub fn object_of(&self, fact: &Fact) -> Option<&Object> {
        let (kind, address) = fact.object()?;
        self.objects.get(self.objects.find(kind, address)?)
    }

    #[cold]
    pub(crate) fn inherit_facts(&mut self, facts: &[Fact], reader: &Reader) {
        let api = reader.trace().api();
        reader.spend(16 * self.commands.most_pending());
        let pending: FxHashMap<_, _> =
            self.commands.pending().map(|command| (command.id.seq, command.id)).collect();
        for fact in facts {
            let Some(id) = self.object_of(fact).map(|object| object.id) else { continue };
            let Some(object) = self.objects.get(id) else { continue };
            match *fact {
                Fact::Mapped { call, extent, pointer, is_writable, .. } => {
                    let Some(call) = CallRef::from_earlier(call, api) else { continue };
                    let Some(whole) = self.objects.access(object, None, Use::Maps, None) else {
                        continue;
                    };
                    let mut map = Map::new(call, Access { extent, ..whole }, pointer, is_writable);
                    map.command = pending.get(&call.seq).copied();
                    self.maps.add(map);
                }
                Fact::Shared { changed_by, .. } => {
                    if let Some(changed_by) = CallRef::from_earlier(changed_by, api) {
                        self.sharing.add(object, changed_by);
                    }
                }
                _ => {}
            }
        }
    }
}
