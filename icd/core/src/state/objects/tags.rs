//! What a hook remembers of an object. A tag lasts until another object gets the address; an
//! event's, until the program's last release.

use std::any::Any;
use std::marker::PhantomData;

use super::{change, change_or_add, read};
use crate::call::Object;

pub(super) struct Value {
    owner: usize,
    value: Box<dyn Any + Send + Sync>,
}

/// One kind of tag. Its address tells it from the others, so it must not be of size zero.
pub struct Tag<T>(u8, PhantomData<fn() -> T>);

impl<T: Clone + Send + Sync + 'static> Tag<T> {
    #[allow(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Tag(0, PhantomData)
    }

    fn key(&'static self) -> usize {
        (&raw const self.0).addr()
    }

    /// Gives the value that it replaces.
    pub fn put(&'static self, object: Object<'_>, value: T) -> Option<T> {
        change_or_add(object, |entry| {
            let old = self.take_from(&mut entry.tags);
            entry.tags.push(Value { owner: self.key(), value: Box::new(value) });
            old
        })
    }

    /// The object's value, which is `new` if it had none.
    pub fn get_or_put(&'static self, object: Object<'_>, new: &T) -> T {
        change_or_add(object, |entry| {
            self.find_in(&entry.tags).unwrap_or_else(|| {
                entry.tags.push(Value { owner: self.key(), value: Box::new(new.clone()) });
                new.clone()
            })
        })
    }

    pub fn get(&'static self, handle: u64) -> Option<T> {
        read(handle, |entry| self.find_in(&entry.tags))?
    }

    pub fn take(&'static self, handle: u64) -> Option<T> {
        change(handle, |entry| self.take_from(&mut entry.tags))?
    }

    fn find_in(&'static self, tags: &[Value]) -> Option<T> {
        tags.iter().find(|tag| tag.owner == self.key())?.value.downcast_ref().cloned()
    }

    fn take_from(&'static self, tags: &mut Vec<Value>) -> Option<T> {
        let position = tags.iter().position(|tag| tag.owner == self.key())?;
        tags.swap_remove(position).value.downcast().ok().map(|value| *value)
    }
}

/// For an event that was to go to the program, and does not after all.
pub fn forget_tags(event: u64) {
    let tags = change(event, |entry| std::mem::take(&mut entry.tags));
    drop(tags);
}
