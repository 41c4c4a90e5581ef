//! The functions that stand in for the driver's, generated from the description.
//!
//! Each function has several stand-ins, and each of those forwards to one real function: a loader's,
//! a layer's or a driver's. So a stand-in needs no lookup to know where to go.

use std::sync::atomic::{AtomicUsize, Ordering};

use cltap_api::{FUNCTIONS, Word, builtin};
use cltap_core::call::{Bypass, FirstFrame};

use super::intercept;

/// For each function. The exported symbol is the first, and [`wrap`] hands out the others.
const STAND_INS: usize = 9;

pub struct StandIn {
    pub target: AtomicUsize,
    pub first_frame: FirstFrame,
    pub bypass: Bypass,
}

pub static ALL: [[StandIn; STAND_INS]; FUNCTIONS] = [const {
    [const {
        StandIn {
            target: AtomicUsize::new(0),
            first_frame: FirstFrame::unknown(),
            bypass: Bypass::closed(),
        }
    }; STAND_INS]
}; FUNCTIONS];

macro_rules! body {
    ($id:literal $hot:tt $number:tt $($param:ident)*) => {{
        // One more, so that the array is on the stack even with no arguments.
        let args = &mut [$(Word::into_word($param),)* 0];
        let stand_in = &ALL[$id][$number];
        let _starting = match $id {
            cltap_api::id::clGetDeviceIDs => super::start_up::Starting::devices_of(args[0]),
            _ => None,
        };
        // SAFETY: the arguments are the program's own, for the function that this stands in for.
        Word::from_word(unsafe { intercept!($hot $id stand_in args) })
    }};
}

macro_rules! intercept {
    (true $id:literal $stand_in:ident $args:ident) => {
        intercept::hot::<$id>($stand_in, $args)
    };
    (false $id:literal $stand_in:ident $args:ident) => {
        intercept::any($id, $stand_in, $args)
    };
}

macro_rules! export {
    ($id:literal $name:ident $hot:tt ($($param:ident: $ty:ty,)*) $returns:ty) => {};
    ($id:literal $name:ident $hot:tt ($($param:ident: $ty:ty,)*) $returns:ty, $version:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "system-unwind" fn $name($($param: $ty),*) -> $returns {
            if ALL[$id][0].target.load(Ordering::Acquire) == 0 || $id == cltap_api::id::clGetExtensionFunctionAddress {
                let args = &[$(Word::into_word($param)),*];
                // SAFETY: the arguments are the caller's own.
                if let Some(answer) = unsafe { super::exports::prepare($id, &ALL[$id][0], args) } {
                    return Word::from_word(answer);
                }
            }
            body!($id $hot 0 $($param)*)
        }
        #[cfg(all(symbol_versions, not(test)))]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ", ", stringify!($name), "@@@", $version));
    };
}

struct Address(*const ());
// SAFETY: it points to code.
unsafe impl Sync for Address {}

macro_rules! stand_ins {
    ($([$id:literal $name:ident $hot:tt ($($index:tt $param:ident: $ty:ty,)*) -> $returns:ty $(, $version:literal)?])*) => {
        $(export!($id $name $hot ($($param: $ty,)*) $returns $(, $version)?);)*

        /// Each function's stand-ins but the exported one.
        static ADDRESSES: [[Address; STAND_INS - 1]; FUNCTIONS] = [$({
            unsafe extern "system-unwind" fn $name<const NUMBER: usize>($($param: $ty),*) -> $returns {
                body!($id $hot NUMBER $($param)*)
            }
            addresses!($name 1 2 3 4 5 6 7 8)
        }),*];
    };
}

macro_rules! addresses {
    ($name:ident $($number:literal)*) => { [$(Address($name::<$number> as *const ())),*] };
}

cltap_api::with_signatures!(stand_ins);

/// A stand-in that forwards to `target`, which must be the function `id`.
pub fn wrap(id: usize, target: usize) -> usize {
    if target == 0 || ADDRESSES[id].iter().any(|address| address.0 as usize == target) {
        return target;
    }
    for (stand_in, address) in ALL[id][1..].iter().zip(&ADDRESSES[id]) {
        let taken =
            stand_in.target.compare_exchange(0, target, Ordering::AcqRel, Ordering::Acquire);
        if taken.is_ok() || taken == Err(target) {
            return address.0 as usize;
        }
    }
    static SAID: std::sync::Once = std::sync::Once::new();
    let name = &builtin().functions[id].name;
    SAID.call_once(|| {
        tracing::warn!(
            "cltap: more than {} drivers have {name}; the rest go unrecorded",
            STAND_INS - 1
        )
    });
    target
}
