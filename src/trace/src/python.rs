//! Places in a Python program.
//!
//! Each line is noted once, under a number. A caller has that number above its return address, so
//! two lines are two call sites, and the address is still there if the note is lost.

use serde::{Deserialize, Serialize};

/// Past this many lines, a call from a new one has only its return address.
pub const MAX_LINES: u16 = (1 << 15) - 1;
const ADDRESS_BITS: u32 = 48;

/// A line of Python.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Python {
    /// From 1 to [`MAX_LINES`].
    pub number: u16,
    /// As the interpreter has it: a path, or a name such as `<stdin>`.
    pub file: String,
    pub line: u32,
    /// Empty at a module's top level.
    pub function: String,
}

impl Python {
    /// What `cltap strip` keeps of it.
    pub fn stripped(&self) -> Python {
        let Python { number, ref file, line, function: _ } = *self;
        let file = file.rsplit(['/', '\\']).next().unwrap_or_default().into();
        Python { number, file, line, function: String::new() }
    }
}

/// The caller for a call that returns to `address`, from the line with this number. In a stack, a
/// Python frame has the address 0.
#[inline]
pub fn caller(address: u64, number: u16) -> u64 {
    if address >> ADDRESS_BITS != 0 {
        return address;
    }
    address | u64::from(number) << ADDRESS_BITS
}

/// The number of a caller's line, if it has one.
#[inline]
pub fn line_of(caller: u64) -> Option<u16> {
    let number = (caller >> ADDRESS_BITS) as u16;
    (1..=MAX_LINES).contains(&number).then_some(number)
}

/// A caller without its line.
#[inline]
pub fn address_of(caller: u64) -> u64 {
    if line_of(caller).is_some() { caller & ((1 << ADDRESS_BITS) - 1) } else { caller }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BY_CLTAP, STACK_MARK};

    #[test]
    fn a_caller_gives_back_its_address_and_its_line() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..1000 {
            let (address, number) = (random.u64(..1 << 48), random.u16(1..=MAX_LINES));
            let both = caller(address, number);
            assert_eq!((address_of(both), line_of(both)), (address, Some(number)));
            assert!(both < STACK_MARK);
        }
        for other in [0, 0x7fff_ffff_ffff, STACK_MARK | 7, BY_CLTAP] {
            assert_eq!((address_of(other), line_of(other)), (other, None));
        }
    }
}
