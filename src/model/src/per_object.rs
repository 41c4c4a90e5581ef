//! Data on objects, found without hashing. An entry goes when its slot is used again.

use crate::ObjectId;

#[derive(Clone)]
pub struct PerObject<T>(Vec<Option<(ObjectId, T)>>);

impl<T> Default for PerObject<T> {
    fn default() -> Self {
        PerObject(Vec::new())
    }
}

impl<T> PerObject<T> {
    /// Whether it has never had an entry.
    pub fn is_unused(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn get(&self, id: ObjectId) -> Option<&T> {
        let (owner, entry) = self.0.get(id.slot())?.as_ref()?;
        (*owner == id).then_some(entry)
    }

    #[inline]
    pub fn get_mut(&mut self, id: ObjectId) -> Option<&mut T> {
        let (owner, entry) = self.0.get_mut(id.slot())?.as_mut()?;
        (*owner == id).then_some(entry)
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten().map(|(_, entry)| entry)
    }

    /// Without what its entries point to.
    pub(crate) fn footprint(&self) -> usize {
        size_of_val(&self.0[..])
    }

    pub fn iter(&self) -> impl Iterator<Item = (ObjectId, &T)> {
        self.0.iter().flatten().map(|(id, entry)| (*id, entry))
    }

    #[inline]
    pub fn remove(&mut self, id: ObjectId) -> Option<T> {
        self.0.get_mut(id.slot())?.take_if(|entry| entry.0 == id).map(|entry| entry.1)
    }

    /// Takes out the entry that an earlier object has left in this one's slot.
    pub(crate) fn evict_for(&mut self, id: ObjectId) -> Option<T> {
        self.0.get_mut(id.slot())?.take_if(|entry| entry.0 != id).map(|entry| entry.1)
    }

    /// The object's entry, which starts as the default.
    #[inline]
    pub fn entry(&mut self, id: ObjectId) -> &mut T
    where
        T: Default,
    {
        if id.slot() >= self.0.len() {
            self.0.resize_with(id.slot() + 1, || None);
        }
        let slot = &mut self.0[id.slot()];
        slot.take_if(|entry| entry.0 != id);
        &mut slot.get_or_insert_with(|| (id, T::default())).1
    }
}
