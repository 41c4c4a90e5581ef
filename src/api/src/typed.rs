//! What the generated modules [`crate::arg`] and [`crate::calls`] are made of.

use std::marker::PhantomData;

use crate::{FUNCTIONS, Function};

/// A parameter's name, such as [`crate::arg::size`], with the type of its values.
#[derive(Clone, Copy)]
pub struct Arg<T> {
    /// Its position in each function, or `u8::MAX`.
    positions: &'static [u8; FUNCTIONS],
    value: PhantomData<T>,
}

impl<T> Arg<T> {
    pub(crate) const fn new(positions: &'static [u8; FUNCTIONS]) -> Arg<T> {
        Arg { positions, value: PhantomData }
    }

    /// `function` must be of this build's description, not of a trace's.
    #[inline]
    pub fn position_in(&self, function: &Function) -> Option<usize> {
        let position = self.positions[function.id];
        (position != u8::MAX).then_some(position.into())
    }
}

impl Function {
    /// For a function of this build's description.
    #[inline]
    pub fn has<T>(&self, name: Arg<T>) -> bool {
        name.position_in(self).is_some()
    }
}

/// A struct of [`crate::calls`]: the arguments of one function.
pub trait Signature {
    const ID: usize;
    /// Puts the arguments into `words`, in their order.
    fn store(self, words: &mut [u64]);
}

/// The arguments that a call leaves out: `clFlush { ..nulls() }`.
pub fn nulls<T: Signature + Default>() -> T {
    T::default()
}
