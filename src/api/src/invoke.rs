//! Calls any function through a raw pointer, with its arguments as plain words.

use crate::FUNCTIONS;

/// The C types of signatures, as words. A 32-bit value is zero-extended.
pub trait Word {
    fn from_word(word: u64) -> Self;
    fn into_word(self) -> u64;
}

macro_rules! integer_words {
    ($($integer:ty)*) => {$(
        impl Word for $integer {
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                word as Self
            }
            #[inline(always)]
            fn into_word(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_words!(u32 u64 usize);

impl Word for () {
    fn from_word(_: u64) {}
    fn into_word(self) -> u64 {
        0
    }
}

type Invoker = unsafe fn(target: usize, args: &[u64]) -> u64;

macro_rules! invokers {
    ($([$id:literal $name:ident $hot:literal ($($index:tt $param:ident: $ty:ty,)*) -> $returns:ty $(, $export:literal)?])*) => {
        [$(|target, _args| {
            // The "unwind" ABI lets `pthread_cancel` and C++ exceptions pass, as C code would.
            type Signature = unsafe extern "system-unwind" fn($($ty),*) -> $returns;
            // SAFETY: the caller of `invoke` vouches for the target and its arguments.
            let returned = unsafe {
                std::mem::transmute::<usize, Signature>(target)($(Word::from_word(_args[$index])),*)
            };
            Word::into_word(returned)
        }),*]
    };
}

const INVOKERS: &[Invoker; FUNCTIONS] = &with_signatures!(invokers);

/// Calls `target` as the function `id` of this build's description.
///
/// # Safety
/// `target` must have that function's signature, and `args` must be valid for it.
#[inline(always)]
pub unsafe fn invoke(id: usize, target: usize, args: &[u64]) -> u64 {
    // SAFETY: passed on to the caller.
    unsafe { INVOKERS[id](target, args) }
}
