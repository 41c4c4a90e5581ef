//! Calls any function through a raw pointer, with its arguments as plain words.

use std::cell::Cell;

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

impl Word for i32 {
    fn from_word(word: u64) -> i32 {
        word as i32
    }
    fn into_word(self) -> u64 {
        u64::from(self as u32)
    }
}

impl Word for bool {
    fn from_word(word: u64) -> bool {
        word != 0
    }
    fn into_word(self) -> u64 {
        self.into()
    }
}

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
    // SAFETY: the caller vouches that `target` is the function `id`, and for its arguments.
    with_mark(true, || unsafe { INVOKERS[id](target, args) })
}

/// 32-bit Windows has no unwind tables, so there the stack cannot tell whether a call that comes out
/// of a loader is one that [`invoke`] made. A mark on the thread does.
pub const MARKS_CALLS: bool = cfg!(all(windows, target_arch = "x86"));

// The stack address of the innermost `invoke`, or 0 once that has called the program back.
thread_local!(static MARK: Cell<usize> = const { Cell::new(0) });

#[inline(always)]
fn with_mark<T>(is_invoking: bool, work: impl FnOnce() -> T) -> T {
    if !MARKS_CALLS {
        return work();
    }
    let outer = MARK.get();
    MARK.set(if is_invoking { &raw const outer as usize } else { 0 });
    let result = work();
    MARK.set(outer);
    result
}

/// Runs code of the program's, whose calls are its own.
#[inline(always)]
pub fn outside_invoke<T>(work: impl FnOnce() -> T) -> T {
    with_mark(false, work)
}

/// Whether the frame that holds `local` lies inside an [`invoke`]. The mark of one that the program
/// has jumped out of is deeper than that.
#[inline(always)]
pub fn is_inside_invoke(local: usize) -> bool {
    MARKS_CALLS && local < MARK.get()
}
