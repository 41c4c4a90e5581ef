//! The memory objects that are shared with another API, and which of them are acquired.

use cltap_api::{Function, Role, names, properties};
use cltap_trace::Call;
use rustc_hash::FxHashMap;

use crate::{CallRef, Frame, Object, ObjectId, Objects, Surface};

#[derive(Clone, Copy, Debug)]
pub struct Shared {
    pub id: ObjectId,
    /// As in [`Surface::api`], or [`Shared::EXTERNAL`].
    pub api: &'static str,
    /// Its creation, or its latest acquire or release.
    pub changed_by: CallRef,
}

impl Shared {
    /// The `api` of memory that `cl_khr_external_memory` imports.
    pub const EXTERNAL: &str = "external";

    pub fn is_acquired(&self) -> bool {
        self.changed_by.function.role == Role::Acquire
    }
}

/// An object is here from the return of its creation to the program's last release.
#[derive(Clone, Default)]
pub struct Sharing {
    objects: FxHashMap<ObjectId, Shared>,
    /// By context and surface.
    wrappers: FxHashMap<(Option<ObjectId>, Surface), ObjectId>,
}

fn surface(object: &Object) -> Option<Surface> {
    object.mem()?.surface.as_deref().copied()
}

fn imports(call: &Call) -> bool {
    let list = call.arg("properties");
    let mut keys = properties::walk(|index| list.item(index).number()).map(|property| property.key);
    keys.any(|key| {
        names::token(key).is_some_and(|token| token.name.starts_with("CL_EXTERNAL_MEMORY_HANDLE_"))
    })
}

impl Sharing {
    /// Whether what this function makes may be shared.
    #[inline]
    pub fn may_begin_in(function: &Function) -> bool {
        function.role == Role::Wrap
            || matches!(
                function.name.as_str(),
                "clCreateBufferWithProperties" | "clCreateImageWithProperties"
            )
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// In no particular order.
    pub fn all(&self) -> impl Iterator<Item = &Shared> {
        self.objects.values()
    }

    pub fn get(&self, id: ObjectId) -> Option<Shared> {
        self.objects.get(&id).copied()
    }

    /// The shared object that `id` is, or is a part of.
    #[inline]
    pub fn around(&self, id: ObjectId, objects: &Objects) -> Option<Shared> {
        self.get(id).or_else(|| self.get(objects.get(id)?.parent?))
    }

    /// The object that wraps this surface in this context.
    pub fn wrapper(&self, context: Option<ObjectId>, surface: Surface) -> Option<Shared> {
        self.get(*self.wrappers.get(&(context, surface))?)
    }

    pub(crate) fn footprint(&self) -> usize {
        (self.objects.len() + self.wrappers.len()) * 128
    }

    /// Takes in what a call has made for which [`Sharing::may_begin_in`] holds.
    pub(crate) fn created(&mut self, call: &Call, object: &Object) {
        if surface(object).is_some() || (call.function.role != Role::Wrap && imports(call)) {
            self.add(object, call.into());
        }
    }

    pub(crate) fn add(&mut self, object: &Object, changed_by: CallRef) {
        let mut api = Shared::EXTERNAL;
        if let Some(surface) = surface(object) {
            api = surface.api;
            self.wrappers.insert((object.context, surface), object.id);
        }
        self.objects.insert(object.id, Shared { id: object.id, api, changed_by });
    }

    /// Takes in a call that has acquired its objects, or has handed them back.
    #[inline(never)]
    pub(crate) fn handed_over(&mut self, call: &Call, frame: &Frame, objects: &Objects) {
        for id in frame.all.iter().filter_map(|handle| handle.object) {
            if let Some(shared) = self.around(id, objects) {
                self.objects.insert(shared.id, Shared { changed_by: call.into(), ..shared });
            }
        }
    }

    #[inline(never)]
    pub(crate) fn released(&mut self, object: &Object) {
        self.objects.remove(&object.id);
        if let Some(surface) = surface(object)
            && self.wrappers.get(&(object.context, surface)) == Some(&object.id)
        {
            self.wrappers.remove(&(object.context, surface));
        }
    }
}
